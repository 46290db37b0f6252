"""When a schedule is next due, and whether anything is there to run it."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from planloop_contracts.base import PlanloopError
from planloop_contracts.fleet import Heartbeat
from planloop_contracts.triggers import Schedule, Trigger
from planloop_runtime.node_names import is_this_node
from planloop_runtime.settings import Settings


def next_run(schedule: Schedule) -> datetime:
    """In the schedule's time zone. After downtime this lies in the past, and stands for all the runs missed."""
    try:
        zone = ZoneInfo(schedule.timezone)
    except (KeyError, ValueError, OSError):
        raise PlanloopError("bad_input", f"{schedule.timezone!r} is not a time zone such as Europe/Paris") from None
    try:
        return next(CronSim(schedule.cron, schedule.since.astimezone(zone)))
    except (CronSimError, StopIteration) as error:
        cause = str(error) or "it never matches"
        raise PlanloopError("bad_input", f"{schedule.cron!r} is not cron such as '0 7 * * MON': {cause}") from None


def last_due(schedule: Schedule, now: datetime) -> datetime:
    """The latest time at which a schedule that is overdue should have run."""
    first = next_run(schedule)
    return max(first, next(CronSim(schedule.cron, now.astimezone(first.tzinfo), reverse=True), first))


def lacks_host(trigger: Trigger, members: Iterable[Heartbeat], settings: Settings) -> str | None:
    """What to tell the user if a schedule or a watch is another node's, and no host runs there."""
    node = trigger.folder.node
    if is_this_node(node, settings) or any((beat.service, beat.node) == ("host", node) for beat in members):
        return None
    return (
        f"it cannot run: its folder is on the node {node}, where no host is running. Run `planloop serve host` there; "
        f"or if the folder is on this machine, add the line {node} to the file `node` in the home"
    )
