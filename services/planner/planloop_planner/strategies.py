"""Which strategy answers a plan job, and the alternatives that it can be compared with."""

from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Alternatives, Answered, Planned, PlannerAnswer
from planloop_planner import auto, coordinator, escalation, hierarchical, react, reasoned
from planloop_planner.briefed import with_team_tools
from planloop_planner.case import STALLED, Case
from planloop_planner.follow_ups import leans_on_earlier, standing_alone

_INDISPENSABLE = (None, "ask", "echo", "write_file", reasoned.TOOL, auto.CODE_TOOL)


async def answer(case: Case) -> PlannerAnswer:
    # A remembered plan was written for the goal's words alone.
    known = None if case.request.mandate or leans_on_earlier(case.request) else case.known
    case = await standing_alone(replace(case, request=with_team_tools(case.request), known=known))
    request = case.request
    if coordinator.is_wanted(case):
        return await coordinator.coordinate(case)
    if request.reason == "failed":
        return await escalation.after_failure(case)
    if request.reason == "continue" or request.planned_by == react.NAME:
        return await react.next_action(case)
    first = await _by_name(case, request.strategy)
    if request.alternatives > 1 and request.plan is None and isinstance(first, Planned):
        return await _alternatives(case, first)
    return first


async def _by_name(case: Case, strategy: str) -> Planned | Answered:
    if strategy == react.NAME:
        return await react.next_action(case)
    # A part of a goal is not split again.
    if strategy == hierarchical.NAME and not case.request.depth:
        return await hierarchical.split(case)
    if strategy in reasoned.METHODS:
        return await reasoned.plan_to_reason(case, strategy)
    if strategy == "direct":
        return await case.planned_directly()
    return await auto.cheapest(case)


async def _alternatives(case: Case, first: Planned) -> Alternatives:
    """Plans differ if their tools do. A small model that is asked for another plan writes the same one."""
    options, wanted = {_tools_of(first): first}, case.request.alternatives
    async with aclosing(_other_ways(case, first)) as ways:
        async for option in ways:
            if isinstance(option, Planned):
                options.setdefault(_tools_of(option), option)
            if len(options) == wanted:
                break
    shortfall = [f"The planner found {len(options)} of {wanted} different plans."] * (len(options) < wanted)
    return Alternatives(options=list(options.values()), warnings=[*first.warnings, *shortfall])


async def _other_ways(case: Case, first: Planned) -> AsyncGenerator[Planned | Answered | None, None]:
    direct = first if first.strategy == "direct" else await _if_possible(_by_name(case, "direct"))
    yield direct
    if isinstance(direct, Planned):
        if main_tool := next((step.tool for step in direct.plan.steps if step.tool not in _INDISPENSABLE), None):
            yield await _if_possible(_by_name(case.without_tool(main_tool), "direct"))
        if case.has_tool(reasoned.TOOL) and (
            plan := reasoned.with_reasoning(direct.plan, await case.situation(), "cot")
        ):
            yield Planned(plan=plan, strategy="cot")
    yield await _if_possible(react.next_action(case))


async def _if_possible(planning: Awaitable[Planned | Answered]) -> Planned | Answered | None:
    try:
        return await planning
    except PlanloopError as error:
        if error.code not in ("no_plan", STALLED):
            raise
        return None


def _tools_of(option: Planned) -> tuple[object, ...]:
    return option.final, *(step.tool for step in option.plan.all_steps)
