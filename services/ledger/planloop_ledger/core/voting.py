"""Alternative plans, compared by code on time, approvals, risk and steps."""

from collections import OrderedDict
from dataclasses import replace
from typing import Literal

from planloop_contracts.events import PlanEvent
from planloop_contracts.jobs import Planned
from planloop_contracts.strategies import Chooser
from planloop_contracts.task import Alternative, Concern, PlanReason, PlanVersion
from planloop_ledger.core import approvals, graph
from planloop_ledger.core.arguments import is_spelled_out
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import EACH_STEP, NOTIFYING, PLAN_FIRST, READ_ONLY, ProtectedPaths, TaskState

_RISKS = ("low", "medium", "high")


def assess(state: TaskState, option: Planned, context: Context) -> Alternative:
    """For a task that has no plan yet."""
    version = PlanVersion(version=1, plan=option.plan, author="planner", reason="new")
    trial = replace(state, versions=[version], to_start=OrderedDict(), protected=ProtectedPaths())
    graph.adopt_plan(trial, option.plan, [])
    concerns = approvals.foreseen(trial, context)
    return Alternative(
        plan=option.plan,
        final=option.final,
        strategy=option.strategy,
        wanted=option.wanted,
        left=option.left,
        seconds=sum(step.expected_seconds or 0 for step in option.plan.all_steps),
        approvals=_approvals(option, concerns, state.autonomy),
        risk=_risk(option, concerns, context),
        steps=len(option.plan.all_steps),
        concerns=concerns,
    )


def best(alternatives: list[Alternative], chooser: Chooser | None) -> int:
    """Counted from 1. A person is recommended the safest."""

    def rank(each: Alternative) -> tuple[float, ...]:
        first = {"fastest": each.seconds, "simplest": each.steps}.get(chooser or "", 0)
        return first, _RISKS.index(each.risk), each.approvals

    return alternatives.index(min(alternatives, key=rank)) + 1


def version_of(
    state: TaskState, alternatives: list[Alternative], chosen: int, reason: PlanReason, seconds: float = 0.0
) -> PlanEvent:
    one = alternatives[chosen - 1]
    return PlanEvent(
        version=state.version + 1,
        plan=one.plan,
        author="planner",
        reason=reason,
        kept=graph.reusable_steps(state, one.plan),
        seconds=seconds,
        final=one.final,
        strategy=one.strategy,
        wanted=one.wanted,
        left=one.left,
        alternatives=alternatives,
        chosen=chosen,
    )


def _approvals(option: Planned, concerns: list[Concern], autonomy: int) -> int:
    """At the least: what code changes, and what later plans hold, cannot be foreseen."""
    steps = option.plan.all_steps
    asked = {step.id for step in steps if step.confirm or autonomy == EACH_STEP}
    if autonomy == NOTIFYING:
        asked |= {concern.step_id for concern in concerns}
    if autonomy != PLAN_FIRST:
        return len(asked) if autonomy != READ_ONLY else 0
    unclear = {step.id for step in steps if not is_spelled_out(step)}
    asked |= {concern.step_id for concern in concerns if concern.kind == "outside"} & unclear
    return 1 + len(asked)


def _risk(option: Planned, concerns: list[Concern], context: Context) -> Literal["low", "medium", "high"]:
    if any(concern.kind != "overwrite" for concern in concerns):
        return "high"
    specs = [context.fleet.tools.get(step.tool or "") for step in option.plan.all_steps]
    is_unclear = any(spec is None or (spec.sandboxed and spec.effects != "none") for spec in specs)
    return "medium" if concerns or is_unclear else "low"
