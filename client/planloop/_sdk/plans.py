"""Saved plans, their standing approvals and their schedules."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import JsonValue

from planloop._sdk.schedules import Schedules
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import GrantPlan, Named, Nothing, SavePlan
from planloop_contracts.plan import Plan
from planloop_contracts.policy import Grant, SavedPlan
from planloop_contracts.references import text_of

if TYPE_CHECKING:
    from planloop._sdk.recipes.repairing import Repair

Inputs = Mapping[str, JsonValue]


class Plans(Schedules):
    async def save(
        self,
        name: str,
        plan: Plan,
        goal: str | None = None,
        inputs: Inputs | None = None,
        *,
        project: str | None = None,
    ) -> SavedPlan:
        """Saves the name's next version, unless nothing changed. `inputs` are defaults.

        A plan that has a `goal` of its own is offered in `project`, or else where its last version was, unless it has
        other defaults for the same goal.
        """
        if project and not plan.goal:
            raise PlanloopError("bad_input", "only a plan with a `goal` can be offered in a project")
        if not project and plan.goal and (last := next((each for each in await self.all() if each.name == name), None)):
            old, new = last.plan.defaults, plan.defaults
            is_outdated = last.plan.goal == plan.goal and any(old[key] != new[key] for key in old.keys() & new)
            project = None if is_outdated else last.project
        return await self._save(name, plan, goal, inputs or {}, project, [])

    async def save_from(
        self, name: str, task_id: str, inputs: Inputs | None = None, *, questions: bool = False
    ) -> SavedPlan:
        """Saves a task as a recipe: what ran, with its values as inputs. With `questions`, a model is asked each time.

        Where a text among `inputs` stands in the plan, that place becomes the input.
        """
        from planloop._sdk.recipes.inputs import with_given
        from planloop._sdk.recipes.runs import run_of
        from planloop._sdk.recipes.trials import guarded_recipe

        run = await run_of(self._link, task_id)
        task = run.task
        new = {key: value for key, value in (inputs or {}).items() if key not in task.inputs}
        recipe = await guarded_recipe(self._link, run, questions=questions, varying=[*map(text_of, new.values())])
        is_confirmed = recipe.plan.goal and task.outcome == "done" and not (task.rating and not task.rating.good)
        # An offer shows its values to a model, which may not be a local one.
        project = task.project if is_confirmed and not run.is_protected else None
        plan = with_given(recipe.plan, new)
        return await self._save(name, plan, None if plan.goal else task.goal, inputs or {}, project, recipe.notes)

    async def _save(
        self, name: str, plan: Plan, goal: str | None, given: Inputs, project: str | None, notes: list[str]
    ) -> SavedPlan:
        defaults = plan.typed_inputs(given)
        changed = {key: each for key, each in plan.inputs.items() if defaults.get(key) != plan.defaults.get(key)}
        if changed:
            from planloop._sdk.recipes.inputs import goal_for

            declared = {key: each.model_copy(update={"default": defaults[key]}) for key, each in changed.items()}
            # Offers and repairs go by its goal. Nobody has checked the job with these values.
            plan = plan.model_copy(update={"inputs": plan.inputs | declared, "goal": goal_for(plan, defaults)})
            project = None
        goal = goal or plan.goal or f"Run the plan {name}"
        request = SavePlan(name=name, plan=plan, goal=goal, inputs=defaults, project=project, notes=notes)
        return await self._link.ask(endpoints.SAVE_PLAN, request)

    async def propose_repair(self, task_id: str) -> "Repair":
        """For a run that changed data stopped: a new version, which a model wrote on that data. It is not yet saved."""
        from planloop._sdk.recipes.repairing import propose_repair

        return await propose_repair(self._link, task_id)

    async def accept_repair(self, repair: "Repair") -> SavedPlan | None:
        """Saves it as the next version, if the recipe is a saved plan. For one in a file, write `repair.new` there."""
        saved = None
        if old := repair.saved:
            if (newest := await self.get(old.name)).version != old.version:
                raise PlanloopError("stale_request", f"the plan {old.name} is now at version {newest.version}")
            kept = {key: value for key, value in old.inputs.items() if key not in old.plan.inputs}
            project = None if repair.is_protected else old.project
            saved = await self._save(old.name, repair.new, repair.new.goal or old.goal, kept, project, repair.notes)
        await self.discard_repair(repair)
        return saved

    async def discard_repair(self, repair: "Repair") -> None:
        """Deletes its trial, so that the next proposal is worked out afresh."""
        from planloop._sdk.recipes.trials import discard

        await discard(self._link, repair.trial.id)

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
