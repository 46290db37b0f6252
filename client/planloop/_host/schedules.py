"""Starts a schedule's runs when they are due, each on a fresh snapshot."""

import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from planloop._host.runs import Runs
from planloop._sdk.cron import lacks_host, last_due, next_run
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Named
from planloop_contracts.triggers import Run, Schedule
from planloop_runtime.fleet import Fleet

log = logging.getLogger(__name__)
_GRACE = timedelta(seconds=10)
_CLOCK_SLACK = timedelta(minutes=5)
"""A clock that is set back by less is waited for, so that no run comes twice."""


async def attend_schedule(schedule: Schedule, runs: Runs) -> None:
    async def submit(run: Run) -> None:
        saved = await runs.link.ask(endpoints.GET_PLAN, Named(name=schedule.plan))
        await runs.submit(run, saved.goal, {}, {})

    if schedule.since > (now := datetime.now(UTC)) + _CLOCK_SLACK:
        log.warning("the clock was ahead, at %s: the schedule %s goes on from now", schedule.since, schedule.name)
        await runs.note(since=now, rewinds=schedule.rewinds + 1)
        return
    for run in runs.that_are("running"):
        await runs.follow(run)
    if not runs.that_are("queued", "running") and (due := next_run(schedule)) <= now:
        # A clock that was ahead has used the ids of runs that are yet to come.
        run_id = f"{schedule.name[:40]}-{due.astimezone(UTC):%Y%m%d-%H%M%S}"
        run_id += f"-{schedule.rewinds}" if schedule.rewinds else ""
        run = Run(id=run_id, trigger=schedule.name, as_of=last_due(schedule, now), started_at=now)
        await runs.note(run, since=now, problem="")
    if not runs.that_are("running") and (queued := runs.that_are("queued")):
        await runs.start(queued[0], submit)


async def report_if_overdue(schedule: Schedule, runs: Runs, fleet: Fleet) -> None:
    """For another node's schedule, whose host may not be there to run it."""
    with suppress(PlanloopError):
        is_overdue = next_run(schedule) + _GRACE < datetime.now(UTC)
        if is_overdue and (problem := lacks_host(schedule, fleet.members.values(), runs.link.settings)):
            await runs.report(problem)
