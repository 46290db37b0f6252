"""Follows a task to its end, asks what it needs to ask, and prints how it went."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import typer

from planloop._cli import asking
from planloop._cli.output import print_bytes, print_json, say
from planloop._cli.progress import Progress
from planloop._cli.render import evidence_lines
from planloop._sdk import folders
from planloop._sdk.client import Client
from planloop._sdk.listed_files import standing_in
from planloop._sdk.pulling import remedy
from planloop_contracts.base import PlanloopError
from planloop_contracts.references import text_of
from planloop_contracts.task import Status, StepStatus, Task
from planloop_contracts.wording import in_words, shortfall
from planloop_runtime.bus.connection import TRY_AGAIN
from planloop_workspace.write_back import FileOutcome

FAILED, NEEDS_PERSON, STILL_RUNNING, UNFINISHED = 1, 3, 4, 5
_PATIENCE_WITH_MODELS_SECONDS = 3


async def start(client: Client, make_task: Callable[[], Awaitable[Task]], detach: bool, json: bool) -> None:
    """Ctrl-C cancels the task, even one that was being accepted just then."""
    making = asyncio.ensure_future(make_task())
    try:
        task = await asyncio.shield(making)
        if not detach:
            await follow(client, task.id, json)
        elif json:
            print_json(task)
        else:
            print_bytes(task.id.encode(), as_line=True)
    except asyncio.CancelledError:
        say("Cancelling. Press Ctrl-C again to leave without that.")
        task = await making
        with suppress(PlanloopError):
            await client.cancel(task.id)
        await _conclude(client, await client.get(task.id), json)


async def follow(client: Client, task_id: str, json: bool, seconds: float | None = None) -> None:
    task = await client.get(task_id)
    with Progress().shown() as progress, suppress(TimeoutError, asking.NobodyThere):
        async with client.model_progress() as models, standing_in(client._link), asyncio.timeout(seconds):
            await progress.listen(client._link.bus, task_id, models)
            stuck_since = time.monotonic()
            async for task in client.watch(task_id):
                progress.show(task)
                if not task.needs_person:
                    stuck_since = time.monotonic()
                if task.status == Status.DRAFT or not await _attend(client, task, progress, stuck_since):
                    break
    await _conclude(client, task, json)


async def _attend(client: Client, task: Task, progress: Progress, stuck_since: float) -> bool:
    """Does what the task needs a person for, and tells whether it is worth following on."""
    unknown = [step.id for step in task.steps if step.status == StepStatus.UNKNOWN and task.needs_person]
    if not (asking.has_terminal() and (task.requests or unknown or task.awaits_install)):
        # A model server that is restarting, or a worker's late report, may clear a hold in a moment.
        patient = not task.requests and time.monotonic() - stuck_since < _PATIENCE_WITH_MODELS_SECONDS
        if task.needs_person and not patient:
            for request in task.requests[:10]:
                await asking.show_request(client, request, progress)
        return patient or not task.needs_person
    progress.stop()
    try:
        if task.requests:
            await client.models.warm_up(task)
            await asking.show_request(client, task.requests[0], progress)
            await asking.answer(client, task.requests[0])
        elif task.awaits_install:
            await asking.allow_install(client, task)
        else:
            await asking.settle(client, task.id, unknown[0])
    except PlanloopError as refusal:
        if refusal.code in TRY_AGAIN:
            raise
        say(refusal.message, "red")
    return True


def report_files(outcomes: list[FileOutcome]) -> None:
    verbs = {"written": "Saved", "deleted": "Deleted", "unchanged": "Already up to date:"}
    moved = {outcome.source for outcome in outcomes}
    for outcome in outcomes:
        if outcome.source:
            say(f"Moved {outcome.source} to {outcome.path}")
        if outcome.message:
            say(outcome.message, "yellow")
        elif not (outcome.source or (outcome.action == "deleted" and outcome.path in moved)):
            say(f"{verbs[outcome.action]} {outcome.path}")


async def _conclude(client: Client, task: Task, json: bool) -> None:
    outcomes: list[FileOutcome] = []
    if folders.is_due_here(task, client._link.settings):
        try:
            outcomes = await client.pull(task.id)
        except PlanloopError as error:
            outcomes = [FileOutcome(path=".", action="failed", message=error.message)]
        report_files(outcomes)
        notes = [outcome.message for outcome in outcomes if outcome.message]
        task = (await client.get(task.id)).model_copy(update={"warnings": [*task.warnings, *notes]})
    if task.conversation and task.status.ended:
        await client.models.warm_up(task)
    status, closing = _ending(task)
    if any(outcome.fell_short for outcome in outcomes):
        status = FAILED
    if closing:
        say(closing, "red" if status == FAILED else None)
    if json:
        print_json(task)
    elif task.status == Status.COMPLETED:
        answer = await client.result(task) if task.output is None else text_of(task.output).encode()
        print_bytes(answer, as_line=task.answer_ref is None)
        if task.evidence:
            say("\n".join(evidence_lines(task.evidence)), "dim")
    if task.status.ended and (short := shortfall(task.outcome, task.left)):
        say(short, "yellow")
    if status:
        raise typer.Exit(status)


def _is_unfinished(task: Task) -> bool:
    """That the files do not say is an answer, and a supplied plan's author chose `on_error: continue`."""
    if task.outcome == "not_in_files":
        return any(each.kind != "tell" for each in task.wanted) if task.wanted else bool(task.left)
    went_on = not task.generated and any(step.error for step in task.steps)
    return task.outcome != "done" and not went_on


def _ending(task: Task) -> tuple[int, str | None]:
    if task.partial:
        return FAILED, remedy(task.id)
    if task.status == Status.COMPLETED:
        unpulled = f"Its changes are not in a folder yet: planloop pull {task.id}" if task.unpulled else None
        return UNFINISHED if _is_unfinished(task) else 0, unpulled
    if task.status.ended:
        return FAILED, f"Task {task.id} {task.status}" + (f": {task.error.message}" if task.error else ".")
    if task.held:
        return 0, f"Task {task.id} is a draft. To run it: planloop resume {task.id} && planloop wait {task.id}"
    if task.status == Status.DRAFT:
        return 0, f"Task {task.id} is a draft, and has changed nothing. To go on: planloop autonomy {task.id} 2"
    if task.requests and task.requests[0].kind == "question":
        return NEEDS_PERSON, f"Task {task.id} has a question: planloop answer {task.id} TEXT && planloop wait {task.id}"
    if task.requests or task.awaits_install:
        return NEEDS_PERSON, f"Task {task.id} waits. To go on: planloop approve {task.id} && planloop wait {task.id}"
    if task.needs_person:
        return NEEDS_PERSON, f"Task {task.id} is on hold. Once that clears it goes on: planloop wait {task.id}"
    return STILL_RUNNING, f"Task {task.id} is still {in_words(task.status)}."
