"""The part of `client.plans` that runs saved plans by cron."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from planloop._sdk.cron import next_run
from planloop._sdk.folders import folder_at
from planloop._sdk.link import Link
from planloop._sdk.triggers import Triggers, put_trigger
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.goal import DEFAULT_AUTONOMY
from planloop_contracts.triggers import GET_TRIGGERS, NotifyOn, Schedule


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
        inputs: Mapping[str, JsonValue] | None = None,
        include: Sequence[str] = (),
        notify: Sequence[str] = (),
        notify_on: NotifyOn = "all",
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
            notify_on=notify_on,
            since=datetime.now(UTC),
        )
        next_run(schedule)
        return await put_trigger(self._link, schedule, notify)

    async def schedules(self) -> list[Schedule]:
        """For one that cannot run, `last_error` says why."""
        return [
            status.trigger.model_copy(update={"last_error": status.problem})
            for status in await Triggers(self._link).all()
            if isinstance(status.trigger, Schedule)
        ]

    async def unschedule(self, name: str) -> None:
        triggers = (await self._link.ask(GET_TRIGGERS, Nothing())).triggers
        if any((each.name, each.kind) == (name, "watch") for each in triggers):
            raise PlanloopError("not_found", f"{name} is a watch, and no schedule: planloop triggers remove {name}")
        await Triggers(self._link).remove(name)
