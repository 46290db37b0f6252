"""Accepting a goal, or a fork of a task."""

import json
from collections.abc import Collection
from itertools import chain
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Fork
from planloop_contracts.disabled import refusal_of
from planloop_contracts.events import Origin, TaskCreated
from planloop_contracts.files import check_workspace, digest_of
from planloop_contracts.goal import Goal
from planloop_contracts.jobs import StepOutput
from planloop_contracts.plan import Engine, Plan
from planloop_contracts.references import INPUTS
from planloop_contracts.schemas import shallow
from planloop_contracts.task import StepStatus
from planloop_contracts.team_tools import MANAGE_TEAM
from planloop_contracts.validation import validate_plan
from planloop_ledger.core import graph, protection
from planloop_ledger.core.context import Context
from planloop_ledger.core.mandates import with_agent
from planloop_ledger.core.messages import Create
from planloop_ledger.core.registry import absent
from planloop_ledger.core.rows_only import without_saving
from planloop_ledger.core.state import StepState, TaskState

_USUAL_ALTERNATIVES = 3


def fingerprint_of(goal: Goal) -> str:
    """Equal for two sendings of one goal event."""
    fields = goal.model_dump(mode="json", exclude={"id", "reply_to"}, exclude_defaults=True)
    return digest_of(json.dumps(fields, sort_keys=True).encode())


def capped_autonomy(asked: int, context: Context) -> tuple[int, list[str]]:
    cap = context.rules.max_autonomy
    return (
        (asked, []) if asked <= cap else (cap, [f"autonomy {asked} was lowered to {cap} by the setting max_autonomy"])
    )


def accept(create: Create, context: Context) -> TaskCreated:
    goal, origin, left_out = with_agent(create, context.policy.registry)
    if protection.inherits_privacy(origin, context):
        origin = origin.model_copy(update={"stays_local": True})
    context.rules.enforce("max_goal_bytes", len(goal.goal.encode()), "the goal")
    check_workspace(origin.snapshot, context.rules)
    if refusal := refusal_of(Engine.named(goal.engine).backend, context.rules.disabled):
        raise PlanloopError("bad_input", f"engine: {refusal}")
    if isinstance(goal.plan, str):
        if (saved := context.policy.plans.get(goal.plan)) is None:
            raise PlanloopError("invalid_plan", f"plan: there is no saved plan named {goal.plan!r}")
        chosen = without_saving(saved.plan) if origin.rows_only else saved.plan
        goal = goal.model_copy(update={"plan": chosen, "inputs": saved.inputs | goal.inputs})
        origin = origin.model_copy(update={"saved_plan": (saved.name, saved.version)})
    if goal.choose or (goal.alternatives or 1) > 1:
        count, chooser = goal.alternatives or _USUAL_ALTERNATIVES, goal.choose or context.rules.choose_plan
        goal = goal.model_copy(update={"alternatives": count, "choose": chooser})
    if isinstance(goal.plan, Plan):
        if (plan := goal.plan).inputs:
            goal = goal.model_copy(update={"inputs": plan.typed_inputs(goal.inputs)})
        check_plan(plan, goal.inputs, context)
    autonomy, warnings = capped_autonomy(goal.autonomy, context)
    if not create.parent:
        warnings += protection.notices(origin.snapshot, context)
    return TaskCreated(
        goal=goal.goal,
        project=goal.project,
        autonomy=autonomy,
        created_by=create.created_by,
        parent=create.parent,
        warnings=[*create.warnings, *left_out, *warnings],
        fingerprint=fingerprint_of(create.goal),
        request=goal.model_copy(update={"files": {}}),
        origin=origin,
    )


def require_tools(context: Context) -> None:
    if not context.fleet.has_met_tools:
        raise PlanloopError("unavailable", "no tools executor has ever announced itself, so no tool can be checked")


def check_plan(plan: Plan, inputs: Collection[str], context: Context) -> None:
    require_tools(context)
    validate_plan(plan, context.fleet.tools, inputs, context.rules)
    if all(step.tool != MANAGE_TEAM for step in plan.all_steps):
        for step in plan.all_steps:
            if step.agent and step.agent not in (agents := context.policy.registry.agents):
                fault = absent("agent", step.agent, agents).message
                raise PlanloopError("invalid_plan", f"step {step.id}: agent: {fault}")


def agent_terms_of(source: TaskState) -> dict[str, Any]:
    """The fields of an origin that a task keeps when it goes over another's ground again."""
    kept = {name: getattr(source.origin, name) for name in ("mandate", "folders", "earlier")}
    return kept | {"stays_local": source.stays_local}


def fork_of(source: TaskState, fork: Fork, traceparent: str, context: Context) -> Create:
    """A new task that keeps each result of `source` that the fork's changes leave valid."""
    plan = fork.plan or (source.versions[-1].plan if source.versions else source.goal.plan)
    try:
        inputs = shallow(source.goal.inputs | fork.inputs)
    except ValueError as error:
        raise PlanloopError("bad_input", f"inputs: {error}") from None
    kept: list[StepState] = []
    if isinstance(plan, Plan):
        inputs |= {name: value for name, value in plan.typed_inputs(fork.inputs).items() if name in fork.inputs}
        check_plan(plan, inputs, context)
        changed = {name for name, value in fork.inputs.items() if source.inputs.get(name) != value}
        stale = [
            step.id
            for step in plan.all_steps
            if any(ref.root == INPUTS and changed & set(ref.fields[:1] or changed) for _, ref in step.references())
        ]
        kept = [source.steps[step_id] for step_id in graph.reusable_steps(source, plan, stale)]
    items = {step.id: [source.steps[item] for item in step.items] for step in kept if step.items is not None}
    in_order = sorted(chain(kept, *items.values()), key=lambda step: _place_among_writers(source, step))
    carried = {
        step.id: _with_changes_of_calls(source, step, step.output)
        for step in in_order
        if step.output and step.status == StepStatus.COMPLETED
    }
    acts = [step.id for step in source.steps.values() if step.acted and not step.caller]
    changes = {
        "id": fork.new_id,
        "plan": plan,
        "inputs": inputs,
        "engine": fork.engine or source.goal.engine,
        "autonomy": source.autonomy if fork.autonomy is None else fork.autonomy,
        "reply_to": None,
        "draft": False,
        "team": source.team,
        "conversation": None,
    }
    folder = source.origin.folder
    version = source.versions[-1] if source.versions and fork.plan is None else None
    origin = Origin(
        snapshot=source.origin.snapshot,
        folder=folder and folder.model_copy(update={"write_back": False}),
        forked_from=(source.id, source.sequence),
        carried=carried,
        carried_acts=[step_id for step_id in acts if step_id in carried],
        carried_items={step_id: [step.item for step in steps] for step_id, steps in items.items()},
        planned=fork.plan is None and plan is not None and (source.generated or source.origin.planned),
        final=version is None or version.final,
        strategy=version and version.strategy,
        wanted=version.wanted if version else [],
        left=version.left if version else [],
        tools=source.origin.tools,
        given=source.origin.given,
        as_of=source.as_of,
        submitter=fork.submitter,
        approver=fork.approver,
        **agent_terms_of(source),
    )
    warnings = tuple(
        f"step {step_id} may have taken effect in task {source.id}, and this fork does not keep its result"
        for step_id in acts
        if step_id not in carried
    )
    return Create(source.goal.model_copy(update=changes), origin, traceparent, warnings=warnings)


def _place_among_writers(state: TaskState, step: StepState) -> int:
    return max(state.writers.get(step_id, -1) for step_id in (step.id, *(step.calls or ())))


def _with_changes_of_calls(state: TaskState, step: StepState, output: StepOutput) -> StepOutput:
    outputs = [*filter(None, (state.steps[call].output for call in step.calls or ())), output]
    merged = {
        "changes": {path: entry for each in outputs for path, entry in each.changes.items()},
        "losses": {path: lost for each in outputs for path, lost in each.losses.items()},
        "unseen": [path for each in outputs for path in each.unseen],
    }
    return output.model_copy(update=merged)
