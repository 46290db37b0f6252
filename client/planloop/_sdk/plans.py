"""Saved plans, their standing approvals and their schedules."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from planloop._sdk.cron import lacks_host, next_run
from planloop._sdk.folders import folder_at
from planloop._sdk.link import Link
from planloop._sdk.standalone import standalone_plan
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import GrantPlan, Named, Nothing, SavePlan
from planloop_contracts.goal import DEFAULT_AUTONOMY
from planloop_contracts.plan import Plan
from planloop_contracts.policy import Grant, SavedPlan, Schedule
from planloop_contracts.schedule_names import SCHEDULE_NAMES
from planloop_runtime.fleet import roll_call
from planloop_runtime.node_names import is_this_node

_ROLL_CALL_SECONDS = 0.5
Inputs = Mapping[str, JsonValue]


class Plans:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def save(self, name: str, plan: Plan, goal: str | None = None, inputs: Inputs | None = None) -> SavedPlan:
        """Saves the name's next version, unless nothing changed. `inputs` are defaults."""
        request = SavePlan(name=name, plan=plan, goal=goal or f"Run the plan {name}", inputs=dict(inputs or {}))
        return await self._link.ask(endpoints.SAVE_PLAN, request)

    async def save_from(self, name: str, task_id: str, inputs: Inputs | None = None) -> SavedPlan:
        """Saves a task's plan. Where a text among `inputs` stands in the plan, that place becomes the input."""
        task = await self._link.task(task_id)
        plan = standalone_plan(task)
        new = {key: value for key, value in (inputs or {}).items() if key not in plan.input_names()}
        return await self.save(name, plan.with_inputs(new), task.goal, task.inputs | dict(inputs or {}))

    async def get(self, name: str, version: int | None = None) -> SavedPlan:
        return await self._link.ask(endpoints.GET_PLAN, Named(name=name, version=version))

    async def all(self) -> list[SavedPlan]:
        return (await self._link.ask(endpoints.GET_POLICY, Nothing())).plans

    async def delete(self, name: str) -> None:
        try:
            await self.get(name)
        except PlanloopError as error:
            if error.code != "damaged":
                raise
        await self._link.ask(endpoints.DELETE_PLAN, Named(name=name))

    async def approve(self, name: str, version: int, paths: Sequence[str] = (), hosts: Sequence[str] = ()) -> SavedPlan:
        """Runs of this version then ask nobody, as long as they write only `paths` and name only `hosts`."""
        grant = Grant(paths=list(paths), hosts=list(hosts), actor=self._link.actor)
        return await self._link.ask(endpoints.GRANT_PLAN, GrantPlan(name=name, version=version, grant=grant))

    async def revoke(self, name: str) -> SavedPlan:
        request = GrantPlan(name=name, version=(await self.get(name)).version, grant=None)
        return await self._link.ask(endpoints.GRANT_PLAN, request)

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
