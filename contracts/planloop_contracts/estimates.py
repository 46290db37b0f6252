"""What a plan is likely to take, from the stored history, and whether it can run."""

from collections.abc import Collection
from graphlib import TopologicalSorter

from planloop_contracts.base import Id, Message, Problem
from planloop_contracts.endpoints import Endpoint, Nothing
from planloop_contracts.files import Manifest, matching
from planloop_contracts.goal import Goal
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import references_in
from planloop_contracts.team_tools import runs_as_child
from planloop_contracts.tools import ToolSpec


class Typical(Message):
    """One run of a tool: the median time, and the mean use of models, over its latest `runs`."""

    runs: int = 0
    seconds: float
    tokens: float = 0.0
    money: float = 0.0


_GUESS_WITH_MODEL = Typical(seconds=15, tokens=800)
_GUESS_IN_SANDBOX = Typical(seconds=1)
_GUESS = Typical(seconds=0.1)
_GUESS_FOR_CHILD = Typical(seconds=30, tokens=2500)


class History(Message):
    tools: dict[str, Typical] = {}
    children: Typical | None = None

    def of(self, step: Step, spec: ToolSpec | None) -> Typical:
        """A rough guess, with no runs behind it, for a tool that has not run yet."""
        if runs_as_child(step):
            return self.children or _GUESS_FOR_CHILD
        if step.tool in self.tools:
            return self.tools[step.tool]
        if spec and spec.uses_model:
            return _GUESS_WITH_MODEL
        return _GUESS_IN_SANDBOX if spec and spec.sandboxed else _GUESS


class StepEstimate(Typical):
    """For all items of a `for_each` together."""

    id: str
    tool: str | None
    items: int | None = 1
    """None where it is not known yet, and one is counted."""


class Estimate(Message):
    """For the steps that have not finished."""

    seconds: float
    """Of work, added up."""
    shortest_seconds: float
    """If all that can run side by side does."""
    tokens: int
    money: float
    runs: int
    """How many earlier steps it rests on."""
    partial: bool
    """The plan is not final, or a `for_each` has an unknown number of items."""
    steps: list[StepEstimate]


class Assessment(Message):
    feasible: bool
    problems: list[Problem]
    warnings: list[str] = []
    """What may stand in the way, going by the estimate."""
    estimate: Estimate | None
    """None for a plan that is not valid."""


class AssessQuery(Message):
    """About a task, or else a goal that brings its plan."""

    task_id: Id | None = None
    goal: Goal | None = None
    snapshot: Manifest = {}


def estimate_step(step: Step, spec: ToolSpec | None, history: History, files: Collection[str]) -> StepEstimate:
    items: int | None = 1
    if isinstance(step.for_each, list):
        items = len(step.for_each)
    elif step.for_each is not None:
        items = None if any(references_in(step.for_each)) else len(matching(step.for_each, files)) or None
    one, count = history.of(step, spec), 1 if items is None else items
    seconds = one.seconds * count if one.runs or step.expected_seconds is None else step.expected_seconds
    costs = {"seconds": seconds, "tokens": one.tokens * count, "money": one.money * count}
    return StepEstimate(id=step.id, tool=step.tool, items=items, runs=one.runs, **costs)


def add_up(plan: Plan, final: bool, steps: list[StepEstimate]) -> Estimate:
    each = {step.id: step.seconds / (step.items or 1) for step in steps}
    needs = plan.dependencies()
    ends: dict[str, float] = {}
    for step_id in TopologicalSorter(needs).static_order():
        ends[step_id] = each.get(step_id, 0) + max((ends[need] for need in needs[step_id]), default=0)
    return Estimate(
        seconds=sum(step.seconds for step in steps),
        shortest_seconds=max(ends.values()),
        tokens=round(sum(step.tokens for step in steps)),
        money=sum(step.money for step in steps),
        runs=sum({step.tool: step.runs for step in steps}.values()),
        partial=not final or any(step.items is None for step in steps),
        steps=steps,
    )


GET_HISTORY = Endpoint("query.history", Nothing, History)
ASSESS = Endpoint("query.assess", AssessQuery, Assessment)
