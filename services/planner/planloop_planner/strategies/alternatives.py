"""Other plans for the same goal, for the ledger or a person to choose among."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Alternatives, Answered, Planned
from planloop_planner.job import PlanJob
from planloop_planner.loop import DIRECT, REACT, next_turn
from planloop_planner.strategies.reasoning import gather_and_reason


async def alternatives_to(first: Planned, job: PlanJob) -> Alternatives:
    """Plans differ if their tools do."""
    options, wanted = {_tools_of(first): first}, job.request.alternatives
    for way in _other_ways(first, job):
        if len(options) == wanted:
            break
        try:
            option = await way()
        except PlanloopError as error:
            if error.code != "no_plan":
                raise
        else:
            if isinstance(option, Planned):
                options.setdefault(_tools_of(option), option)
    shortfall = [f"The planner found {len(options)} of {wanted} different plans."] * (len(options) < wanted)
    return Alternatives(options=list(options.values()), warnings=[*first.warnings, *shortfall])


def _other_ways(first: Planned, job: PlanJob) -> Iterator[Callable[[], Awaitable[Planned | Answered]]]:
    """A small model that is only asked for another plan writes the same one, so each way changes its terms."""
    if first.strategy not in ("auto", DIRECT.strategy):
        yield partial(next_turn, job, DIRECT)
    specs = (job.tools[step.tool] for step in first.plan.steps if step.tool in job.tools)
    if main := next((spec for spec in specs if not (spec.guide.prose or spec.guide.writes)), None):
        yield partial(next_turn, job.without_tool(main.name), DIRECT)
    if first.strategy != "cot":
        yield partial(gather_and_reason, job, "cot")
    if first.strategy != REACT.strategy:
        yield partial(next_turn, job, REACT)


def _tools_of(option: Planned) -> tuple[str | None, ...]:
    return tuple(step.tool for step in option.plan.all_steps)
