"""The runs of schedules and watches, as the host and their readers both need them."""

from datetime import UTC, datetime

from planloop._sdk.link import Link
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_contracts.task import Task
from planloop_contracts.triggers import FIND_RUNS, FileVersion, Run, RunQuery

MESSAGE_LENGTH = 1000


def new_run(trigger: str, key: str, as_of: datetime, file: FileVersion | None) -> Run:
    """Its id follows from the key, so that noting it twice makes one run."""
    run_id = f"{trigger[:40]}-{digest_of(f'{trigger} {key}'.encode())[:12]}"
    return Run(id=run_id, trigger=trigger, as_of=as_of, started_at=datetime.now(UTC), file=file)


async def find_runs(link: Link, query: RunQuery) -> list[Run]:
    return (await link.ask(FIND_RUNS, query)).runs


async def find_task(link: Link, task_id: str) -> Task | None:
    """None for one that was deleted, set aside or never made."""
    try:
        return await link.task(task_id)
    except PlanloopError as error:
        if error.code not in ("not_found", "damaged"):
            raise
        return None


async def with_answer(link: Link, run: Run) -> Run:
    """A run does not store its task's answer and warnings, which must go when the task is deleted."""
    if run.state != "done" or (task := await find_task(link, run.id)) is None:
        return run
    result = run.result or (task.answer or "")[:MESSAGE_LENGTH]
    # What its snapshot left out is the same each time, and no news of this run.
    standing = (await link.task(run.id, at=1)).warnings if task.warnings else []
    warnings = [warning for warning in task.warnings if warning not in standing]
    return run.model_copy(update={"result": result, "warnings": [*warnings, *run.warnings]})
