"""Runs this node's schedules: a fresh snapshot for each run, and its changes written back."""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from planloop._host.notify import notify
from planloop._sdk import folders, pulling, submission
from planloop._sdk.cron import lacks_host, next_run
from planloop._sdk.link import Link
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Named, Nothing
from planloop_contracts.events import Notification
from planloop_contracts.goal import Goal
from planloop_contracts.policy import Schedule
from planloop_contracts.task import Task
from planloop_runtime.bus.connection import TRY_AGAIN
from planloop_runtime.fleet import Fleet
from planloop_runtime.idling import next_beat
from planloop_runtime.node_names import is_this_node

log = logging.getLogger(__name__)
_LOOK_SECONDS = 1.0
_GRACE = timedelta(seconds=10)
_CLOCK_SLACK = timedelta(minutes=5)
"""A clock that is set back by less is waited for, so that no run comes twice."""
_LOOK_WITH_NO_SCHEDULE_SECONDS = 4.0


async def run_schedules_forever(link: Link, fleet: Fleet) -> None:
    runner, started = _Runner(link, fleet), time.monotonic()
    schedules: list[Schedule] = []
    while True:
        try:
            schedules = (await link.ask(endpoints.GET_POLICY, Nothing())).schedules
            for schedule in schedules:
                if is_this_node(schedule.folder.node, link.settings):
                    await runner.attend(schedule)
                elif time.monotonic() - started > _GRACE.total_seconds():
                    await runner.watch(schedule)
        except PlanloopError as error:
            log.warning("schedules wait: %s", error)
        await next_beat(_LOOK_SECONDS if schedules else _LOOK_WITH_NO_SCHEDULE_SECONDS)


class _Runner:
    def __init__(self, link: Link, fleet: Fleet) -> None:
        self._link = link
        self._fleet = fleet
        self._finished: dict[str, str | None] = {}
        """Each schedule's last run that needs no more attention."""

    async def attend(self, schedule: Schedule) -> None:
        if schedule.since > (now := datetime.now(UTC)) + _CLOCK_SLACK:
            log.warning("the clock was ahead, at %s: the schedule %s goes on from now", schedule.since, schedule.name)
            await self._note(schedule, since=now, rewinds=schedule.rewinds + 1)
            return
        try:
            due = next_run(schedule)
        except PlanloopError as error:
            # After a restore, this machine may not know the time zone.
            await self._say_once(schedule, error.message)
            return
        try:
            if self._finished.get(schedule.name) != schedule.last_task and not await self._finish_last_run(schedule):
                return
            if due <= now:
                await self._start(schedule, due)
        except Exception as error:
            if not isinstance(error, PlanloopError):
                log.exception("the schedule %s failed", schedule.name)
                error = PlanloopError("internal", f"{type(error).__name__}: {error}")
            if error.code in TRY_AGAIN:
                raise
            self._finished[schedule.name] = schedule.last_task
            await self._say(schedule, error.message, since=datetime.now(UTC))

    async def watch(self, schedule: Schedule) -> None:
        """Says so when another node's schedule is overdue, and that node is not there to run it."""
        with suppress(PlanloopError):
            is_overdue = next_run(schedule) + _GRACE < datetime.now(UTC)
            if is_overdue and (problem := lacks_host(schedule, self._fleet.members.values(), self._link.settings)):
                await self._say_once(schedule, problem)

    async def _say_once(self, schedule: Schedule, problem: str) -> None:
        if schedule.last_error != problem:
            await self._say(schedule, problem)

    async def _say(self, schedule: Schedule, problem: str, **progress: object) -> None:
        log.warning("the schedule %s: %s", schedule.name, problem)
        await self._note(schedule, last_error=problem, **progress)
        news = Notification(about="failed", goal=f"the schedule {schedule.name}", message=problem)
        await notify(self._link.settings, None, news)

    async def _finish_last_run(self, schedule: Schedule) -> bool:
        """Tells whether that run is over."""
        task = await self._find(schedule.last_task) if schedule.last_task else None
        if task and not task.status.ended:
            return False
        if task and folders.is_due_here(task, self._link.settings):
            for outcome in await pulling.pull(self._link, task, None):
                if outcome.fell_short:
                    raise PlanloopError("write_failed", f"task {task.id}: {outcome.message}")
        self._finished[schedule.name] = schedule.last_task
        return True

    async def _start(self, schedule: Schedule, due: datetime) -> None:
        # The id follows from the time, so a host that dies here starts no second run.
        task_id = f"{schedule.name[:40]}-{due.astimezone(UTC):%Y%m%d-%H%M%S}"
        # A clock that was ahead has used the ids of runs that are yet to come.
        task_id += f"-{schedule.rewinds}" if schedule.rewinds else ""
        if await self._find(task_id) is None:
            goal = Goal(
                id=task_id,
                goal=(await self._link.ask(endpoints.GET_PLAN, Named(name=schedule.plan))).goal,
                plan=schedule.plan,
                inputs=schedule.inputs,
                autonomy=schedule.autonomy,
                project=schedule.project,
            )
            await submission.submit(self._link, goal, schedule.folder, schedule=schedule.name)
        now = datetime.now(UTC)
        await self._note(schedule, since=now, last_task=task_id, last_run=now, last_error=None)

    async def _find(self, task_id: str) -> Task | None:
        try:
            return await self._link.task(task_id)
        except PlanloopError as error:
            if error.code != "not_found":
                raise
            return None

    async def _note(self, schedule: Schedule, **progress: object) -> None:
        await self._link.ask(endpoints.NOTE_SCHEDULE, schedule.model_copy(update=progress))
