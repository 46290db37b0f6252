"""The part of `client.plans` that runs saved plans by cron."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from planloop._sdk.cron import lacks_host, next_run
from planloop._sdk.folders import folder_at
from planloop._sdk.link import Link
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Named, Nothing
from planloop_contracts.goal import DEFAULT_AUTONOMY
from planloop_contracts.policy import Schedule
from planloop_contracts.schedule_names import SCHEDULE_NAMES
from planloop_runtime.fleet import roll_call
from planloop_runtime.node_names import is_this_node

_ROLL_CALL_SECONDS = 0.5
Inputs = Mapping[str, JsonValue]


class Schedules:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def schedule(
        self,
        plan: str,
        cron: str,
        timezone: str,
        workspace: str | Path,
        *,
        name: str | None = None,
        autonomy: int = DEFAULT_AUTONOMY,
        inputs: Inputs | None = None,
        include: Sequence[str] = (),
    ) -> Schedule:
        """Runs the plan's newest version on that folder. A schedule is named for its plan, unless given a name."""
        folder = folder_at(workspace, self._link.settings, include=include)
        schedule = Schedule(
            name=name or plan,
            plan=plan,
            cron=cron,
            timezone=timezone,
            folder=folder,
            project=folder.path,
            autonomy=autonomy,
            inputs=dict(inputs or {}),
            since=datetime.now(UTC),
        )
        next_run(schedule)
        await self._link.ask(endpoints.PUT_SCHEDULE, schedule)
        return schedule

    async def schedules(self) -> list[Schedule]:
        """For one that cannot run, `last_error` says why."""
        schedules, settings = (await self._link.ask(endpoints.GET_POLICY, Nothing())).schedules, self._link.settings
        if all(is_this_node(schedule.folder.node, settings) for schedule in schedules):
            return schedules
        members = await roll_call(self._link.bus, _ROLL_CALL_SECONDS)
        return [
            schedule.model_copy(update={"last_error": lacks_host(schedule, members, settings) or schedule.last_error})
            for schedule in schedules
        ]

    async def unschedule(self, name: str) -> None:
        if name not in (await self._link.ask(SCHEDULE_NAMES, Nothing())).names:
            raise PlanloopError("not_found", f"there is no schedule {name}")
        await self._link.ask(endpoints.DELETE_SCHEDULE, Named(name=name))
