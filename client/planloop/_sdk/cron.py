"""When a schedule is next due."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from planloop_contracts.base import PlanloopError
from planloop_contracts.policy import Schedule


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
