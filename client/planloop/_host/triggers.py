"""Attends to this node's schedules and watches, each apart from the others."""

import asyncio
import logging
import time

from planloop._host.runs import Runs
from planloop._host.schedules import attend_schedule, report_if_overdue
from planloop._host.watches import Watcher
from planloop._sdk.link import Link
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.triggers import GET_TRIGGERS, STALE_RUN, Overview, Schedule, Watch
from planloop_runtime.fleet import Fleet
from planloop_runtime.idling import next_beat
from planloop_runtime.node_names import is_this_node

log = logging.getLogger(__name__)
_LOOK_SECONDS = 1.0
_LOOK_WITH_NO_TRIGGER_SECONDS = 4.0
_MEET_THE_FLEET_SECONDS = 10


async def run_triggers_forever(link: Link, fleet: Fleet) -> None:
    """Each round starts from what the ledger has stored, so a host may be killed at any point."""
    rounds: dict[str, asyncio.Task[None]] = {}
    watchers: dict[tuple[object, ...], Watcher] = {}
    overview, started = Overview(triggers=[], names=[], open_runs=[]), time.monotonic()

    async def attend(trigger: Schedule | Watch, runs: Runs) -> None:
        if not is_this_node(trigger.folder.node, link.settings):
            if isinstance(trigger, Schedule) and time.monotonic() - started > _MEET_THE_FLEET_SECONDS:
                await report_if_overdue(trigger, runs, fleet)
            return
        try:
            if isinstance(trigger, Schedule):
                await attend_schedule(trigger, runs)
            else:
                await watchers.setdefault((trigger.name, trigger.since), Watcher(trigger)).attend(runs)
        except Exception as error:
            await runs.report(runs.reason_for(error))
        await runs.announce()

    async def one_round(trigger: Schedule | Watch, runs: Runs) -> None:
        try:
            await attend(trigger, runs)
        except PlanloopError as error:
            if error.code != STALE_RUN:
                log.warning("the %s %s waits: %s", trigger.kind, trigger.name, error)

    async with asyncio.TaskGroup() as group:
        while True:
            # What is read while a round is under way may be out of date when it ends.
            rounds = {name: task for name, task in rounds.items() if not task.done()}
            try:
                overview = await link.ask(GET_TRIGGERS, Nothing())
            except PlanloopError as error:
                log.warning("schedules and watches wait: %s", error)
            else:
                for gone in watchers.keys() - {(each.name, each.since) for each in overview.triggers}:
                    del watchers[gone]
                for trigger in (each for each in overview.triggers if each.name not in rounds):
                    runs = Runs(link, trigger, overview.open_runs)
                    rounds[trigger.name] = group.create_task(one_round(trigger, runs))
            await next_beat(_LOOK_SECONDS if overview.triggers else _LOOK_WITH_NO_TRIGGER_SECONDS)
