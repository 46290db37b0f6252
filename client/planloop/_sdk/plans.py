"""Saved plans, their standing approvals and their schedules."""

from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from planloop._sdk.schedules import Schedules
from planloop._sdk.standalone import standalone_plan
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import GrantPlan, Named, Nothing, SavePlan
from planloop_contracts.plan import Plan
from planloop_contracts.policy import Grant, SavedPlan

Inputs = Mapping[str, JsonValue]


class Plans(Schedules):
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
