"""What schedules and watches share: a run's task, its write-back, its record and its notifications."""

import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from posixpath import dirname
from typing import Any

from planloop._host.notify import notify, notify_own
from planloop._sdk import folders, pulling, submission
from planloop._sdk.disclosure import was_given_protected
from planloop._sdk.link import Link
from planloop._sdk.runs import MESSAGE_LENGTH, find_task, with_answer
from planloop_contracts.base import PlanloopError
from planloop_contracts.events import Notification
from planloop_contracts.files import Manifest
from planloop_contracts.goal import Goal
from planloop_contracts.task import Status, Task
from planloop_contracts.triggers import NOTE_PROGRESS, STALE_RUN, Progress, Run, RunState, Schedule, Watch
from planloop_contracts.wording import shortfall
from planloop_runtime.bus.connection import TRY_AGAIN

log = logging.getLogger(__name__)


class Runs:
    """One trigger's open runs. Each change is stored in the ledger before anything is done that rests on it."""

    def __init__(self, link: Link, trigger: Schedule | Watch, open_runs: Iterable[Run]) -> None:
        self.link = link
        self._trigger = trigger
        self._title = f"the {trigger.kind} {trigger.name}"
        self._runs = {run.id: run for run in open_runs if run.trigger == trigger.name}

    def that_are(self, *states: RunState) -> list[Run]:
        """Oldest first."""
        return [run for run in self._runs.values() if run.state in states]

    async def note(self, *runs: Run, **progress: Any) -> None:
        await self.link.ask(NOTE_PROGRESS, Progress(trigger=self._trigger.name, runs=list(runs), **progress))
        self._runs |= {run.id: run for run in runs}

    async def submit(self, run: Run, goal: str, inputs: dict[str, Any], files: Manifest) -> None:
        """The task has the run's id, so a host that dies here makes no second one."""
        trigger = self._trigger
        request = Goal(
            id=run.id,
            goal=goal,
            plan=trigger.plan,
            inputs=trigger.inputs | inputs,
            as_of=run.as_of,
            autonomy=trigger.autonomy,
            project=trigger.project,
        )
        await submission.submit(self.link, request, trigger.folder, trigger=trigger, stored_files=files)

    async def start(self, run: Run, submit: Callable[[Run], Awaitable[None]]) -> None:
        """`submit` makes the queued run's task, or else ends the run."""
        try:
            if await find_task(self.link, run.id) is None:
                await submit(run)
        except Exception as error:
            # A watch's file is not to blame for another that was saved just then, so it stays queued.
            if run.file and isinstance(error, PlanloopError) and error.code == "workspace_changed":
                raise
            await self.fail(self._runs[run.id], self.reason_for(error))
        if (run := self._runs[run.id]).state == "queued":
            await self.note(run.changed(state="running", has_task=True))

    async def follow(self, run: Run, until: float = 0.0) -> None:
        """Waits for a running run's task until that time on the monotonic clock, and deals with its end."""
        try:
            if (task := await self.await_task(run.id, until)) is None:
                await self.note(ended(run, "failed", "its task was deleted, or is damaged"))
            elif not task.status.ended:
                await self.note_waiting([run], task)
            else:
                await self._finish(run, task)
        except Exception as error:
            await self.fail(self._runs[run.id], self.reason_for(error))

    async def await_task(self, task_id: str, until: float) -> Task | None:
        task = await find_task(self.link, task_id)
        while task and not (task.status.ended or _wait_of(task)) and time.monotonic() < until:
            task = await self.link.task(task_id, after=task.sequence)
        return task

    async def with_privacy(self, runs: list[Run], task: Task) -> list[Run]:
        """Marks the runs if the task, which is their own or their delivery, may hold a protected file's text."""
        is_private = was_given_protected(await self.link.facts(task.id))
        return [run.model_copy(update={"is_private": run.is_private or is_private}) for run in runs]

    async def note_waiting(self, runs: list[Run], task: Task) -> None:
        if (waits := _wait_of(task)) != runs[0].waits:
            if waits:
                await self._tell("approval" if task.requests else "blocked", waits, runs[0], task.id)
            await self.note(*(run.changed(waits=waits) for run in runs))

    async def fail(self, run: Run, reason: str) -> None:
        """For a failure outside a task, which the ledger tells nobody of."""
        log.warning("%s: the run %s: %s", self._title, run.id, reason)
        await self.note(ended(run, "failed", reason), problem=None if run.file else reason)
        await notify(self.link.settings, None, Notification(about="failed", goal=self._title, message=reason))

    async def report(self, problem: str, about: Any = "failed") -> None:
        """Says once what keeps the trigger itself from going on. An empty one clears that."""
        if problem == (self._trigger.last_error or ""):
            return
        await self.note(problem=problem)
        if problem:
            log.warning("%s: %s", self._title, problem)
            await notify(self.link.settings, None, Notification(about=about, goal=self._title, message=problem))
            await self._tell(about, problem)

    async def announce(self) -> None:
        """Sends what has ended to the trigger's own targets. A kill here may repeat a notification, and loses none."""
        untold = [run for run in self._runs.values() if run.has_ended and not run.is_announced]
        if untold and not self._trigger.notify:
            await self.note(*(run.changed(is_announced=True) for run in untold))
            return
        for run in untold:
            shown, error = await with_answer(self.link, run), None
            if run.state != "done" or shown.warnings or self._trigger.notify_on == "all":
                about = "completed" if run.state == "done" else run.state
                error = await self._tell(
                    about, "\n".join([shown.result, *shown.warnings]), run, run.id if run.has_task else None
                )
            await self.note(run.changed(is_announced=True, notify_error=error))

    def reason_for(self, error: Exception) -> str:
        """Raises the error again if it is no fault of the run's, so that a later round goes on."""
        if isinstance(error, PlanloopError):
            if error.code in TRY_AGAIN or error.code == STALE_RUN:
                raise error
            return error.message
        if isinstance(error, OSError):
            return PlanloopError("bad_input", f"cannot use {error.filename}: {error.strerror}").message
        log.error("%s failed", self._title, exc_info=error)
        return PlanloopError("internal", f"{type(error).__name__}: {error}").message

    async def _finish(self, run: Run, task: Task) -> None:
        (noted,) = await self.with_privacy([self._with_outputs(run, task)], task)
        if noted != run:
            await self.note(run := noted.changed())
        if folders.is_due_here(task, self.link.settings):
            for outcome in await pulling.pull(self.link, task, None):
                if outcome.fell_short:
                    raise PlanloopError("write_failed", f"{outcome.message}. {pulling.remedy(task.id)}")
        if task.outcome != "done":
            await self.note(ended(run, "failed", why_not_done(task)))
        elif isinstance(self._trigger, Watch) and (self._trigger.append or self._trigger.move):
            await self.note(run.changed(state="saving", is_ready=True, waits=None))
        else:
            await self.note(ended(run, "done", ""))

    def _with_outputs(self, run: Run, task: Task) -> Run:
        """What the task writes into the watched folder must not start a run of its own."""
        if run.file is None or task.status != Status.COMPLETED:
            return run
        watched = self._trigger.folder.watched
        written = {c.path: c.after for c in task.files if c.after and (dirname(c.path) or ".") == watched}
        file = run.file
        if own := written.pop(file.path, None):
            file = file.model_copy(update={"digest": own.digest, "size": own.size})
        return run.model_copy(update={"file": file, "outputs": {path: each.digest for path, each in written.items()}})

    async def _tell(self, about: str, message: str, run: Run | None = None, task_id: str | None = None) -> str | None:
        fields = {"task": task_id or "", "about": about, "goal": self._title, "message": message[:MESSAGE_LENGTH]}
        fields |= {"trigger": self._trigger.name, "file": run.file.path if run and run.file else ""}
        return await notify_own(self.link.settings.home, self._trigger, fields, is_private=bool(run and run.is_private))


def ended(run: Run, state: RunState, result: str, **fields: object) -> Run:
    return run.changed(state=state, result=result[:MESSAGE_LENGTH], ended_at=datetime.now(UTC), waits=None, **fields)


def why_not_done(task: Task) -> str:
    if task.status == Status.COMPLETED:
        return " ".join(filter(None, [shortfall(task.outcome, task.left), task.answer]))
    return task.error.message if task.error else f"its task was {task.status}"


def _wait_of(task: Task) -> str | None:
    if task.needs_person and task.requests:
        return f"it waits for your answer: planloop show {task.id}"
    if task.needs_person and task.blocker:
        return task.blocker.message
    return (
        f"its task is {task.status}: planloop show {task.id}" if task.status in (Status.PAUSED, Status.DRAFT) else None
    )
