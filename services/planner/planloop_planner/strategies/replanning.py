"""Replaces the failed step of a supplied plan. The plan keeps its shape, and the step its id, check and options."""

import json
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Planned
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import ITEM, Reference
from planloop_contracts.validation import validate_plan
from planloop_planner.job import PlanJob
from planloop_planner.turns.asking import ask_for_turn
from planloop_planner.turns.checks.steps import check_steps
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.steps import brief, fresh_id, rewrite
from planloop_runtime.inference.checked import Finding

_KEPT_OPTIONS = ("id", "priority", "engine", "timeout", "retries", "check", "on_error", "confirm")


async def replace_failed_step(job: PlanJob) -> Planned:
    failure = job.request.failures[-1]
    remark = "Write only what takes the failed step's place. The steps after it will then run as they are."
    if check := failure.step.check:
        remark += f" Its result must pass: {brief(json.dumps(check.model_dump(exclude_none=True)), 300)}"
    turn = await ask_for_turn(job, {"steps", "cannot"}, remark=remark, check=_check)
    if not turn.steps:
        cause = f"step {failure.step.id} failed ({failure.error.message})"
        raise PlanloopError("no_plan", f"{cause}, and the model found no other way: {turn.text}")
    return with_replacement(job, turn.steps).model_copy(update={"warnings": turn.warnings})


def _check(turn: Turn, job: PlanJob) -> list[Finding]:
    old, failed = _plan_and_failed(job)
    later = [step for step in old.all_steps if step is not failed and step.id not in job.request.results]
    if repeated := [step for step in turn.steps if any(step.action == other.action for other in later)]:
        return [Finding(f"step {step.id} is in the plan already") for step in repeated]
    tools = {tool.name: tool for tool in job.request.tools}
    validate_plan(with_replacement(job, turn.steps).plan, tools, job.request.inputs, job.settings)
    # These checks see only the finished steps, which may not be all that the failed one's list comes from.
    steps = [step.model_copy(update={"for_each": []}) if ITEM in step.steps_read() else step for step in turn.steps]
    return check_steps(replace(turn, steps=steps), job)


def with_replacement(job: PlanJob, new: list[Step]) -> Planned:
    """The plan with these steps in the failed one's place. The last of them gives its result."""
    old, failed = _plan_and_failed(job)
    steps = old.all_steps
    ids: dict[str, str] = {}
    for step in new[:-1]:
        ids[step.id] = fresh_id(step.id, [*ids.values(), *(each.id for each in steps)])
    # A step sees the files of the steps that it needs, so its replacement must need them too.
    needs = [*failed.needs, *(name for name in failed.steps_read() if name in job.request.results)]
    *helpers, last = [_renamed(step, ids, needs, failed.confirm) for step in new]
    kept = {name: getattr(failed, name) for name in _KEPT_OPTIONS}
    kept["needs"] = list(dict.fromkeys([*last.needs, *ids.values()]))
    if last.tool == failed.tool and last.id == failed.id:
        kept |= {"retries": max(last.retries, failed.retries), "folders": failed.folders}
    if last.for_each is None and ITEM in last.steps_read():
        kept["for_each"] = failed.for_each
    place = steps.index(failed)
    steps = [*steps[:place], *helpers, last.model_copy(update=kept), *steps[place + 1 :]]
    plan = Plan(steps=steps[:-1], merge=steps[-1]) if old.merge else Plan(steps=steps)
    return Planned(plan=plan, strategy=job.request.planned_by)


def _plan_and_failed(job: PlanJob) -> tuple[Plan, Step]:
    """Where the goal's own check failed, the last step is the one to replace."""
    plan = job.request.plan
    assert plan
    failed_id = job.request.failures[-1].step.id
    return plan, next((step for step in plan.all_steps if step.id == failed_id), plan.all_steps[-1])


def _renamed(step: Step, ids: dict[str, str], needs: list[str], confirm: bool) -> Step:
    step = rewrite(step, lambda reference: str(Reference(ids.get(reference.root, reference.root), reference.fields)))
    needs = list(dict.fromkeys([*(ids.get(need, need) for need in step.needs), *needs]))
    return step.model_copy(update={"id": ids.get(step.id, step.id), "needs": needs, "confirm": confirm})
