"""Refuses plans and inputs that would take the ledger too long, or too much memory, to decide on.

These are no validators of the messages, since a stored event must stay readable whatever the limits are today.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

from pydantic import JsonValue

from planloop_contracts.base import Message, PlanloopError
from planloop_contracts.content import INLINE_BYTES
from planloop_contracts.goal import Goal
from planloop_contracts.limits import KIB, MIB, Limits
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import INPUTS, ITEM, Reference, look_up, parse

MAX_SIZE = 32 * MIB
_VALUE_SIZE = 100
"""A value counts as this many characters beside its text, which is about what it takes in memory."""
_MAX_FILLED_SIZE = 8 * MAX_SIZE
"""Of the arguments of all steps and items together, with their inputs filled in."""
_SHORT_STEP = 8 * KIB
"""It has no room for enough references to matter."""
_USUAL_REPEATS = 10
"""A result that one argument names more often than this counts as large."""
_WRITTEN_LISTS, _LISTS_IN_A_TASK = 2, 5
"""In lists of the longest length. The ledger goes through those that a plan spells out in one decision."""


def check_sizes(message: Message, limits: Limits | None = None) -> None:
    """Checks the goal, plan and inputs of any message that has them. With no limits, only what no setting changes."""
    message = inner if isinstance(inner := vars(message).get("goal"), Goal) else message
    goal, plan, inputs = map(vars(message).get, ("goal", "plan", "inputs"))
    if limits and isinstance(goal, str):
        limits.enforce("max_goal_bytes", len(goal.encode(errors="replace")), "the goal")
    if inputs:
        size_of(inputs, "the inputs are")
    if isinstance(message, Goal):
        size_of([message.constraints, message.read_only], "the constraints and read-only paths are")
    if isinstance(plan, Plan) and limits:
        check_plan_size(plan, inputs or {}, limits)
    elif isinstance(plan, Plan):
        size_of([_contents(step) for step in plan.all_steps], "the plan is")


def check_plan_size(plan: Plan, inputs: Mapping[str, JsonValue], limits: Limits) -> None:
    limits.enforce("max_plan_steps", len(plan.steps), "the plan")
    lists = [(step, _items_of(step, inputs)) for step in plan.all_steps]
    for step, items in lists:
        limits.enforce("max_for_each_items", len(items), f"step {step.id}: for_each")
    _check_total("the plan's", sum(len(items) for _, items in lists), _WRITTEN_LISTS, limits)
    written = filled = 0
    for step, items in lists:
        if (written := written + (own := size_of(_contents(step), "the plan is"))) > MAX_SIZE:
            raise _too_large("the plan is")
        for size in _filled_sizes(step, items, inputs) if items or inputs or own > _SHORT_STEP else ():
            if (filled := filled + size) > _MAX_FILLED_SIZE:
                raise _too_large(f"step {step.id}: the arguments of the plan's steps and items together are")


def check_task_items(count: int, limits: Limits) -> None:
    _check_total("the task's", count, _LISTS_IN_A_TASK, limits)


def size_of(value: object, what_is: str) -> int:
    """Raises as soon as it has counted past MAX_SIZE, so it is quick for a value of any size."""
    size, pending = _VALUE_SIZE, [value]
    while pending and size <= MAX_SIZE:
        if isinstance(node := pending.pop(), str):
            size += len(node)
        elif isinstance(node, dict | list) and (size := size + _VALUE_SIZE * len(node)) <= MAX_SIZE:
            pending += [*node, *node.values()] if isinstance(node, dict) else node
    if size > MAX_SIZE:
        raise _too_large(what_is)
    return size


def _contents(step: Step) -> list[object]:
    return [*filter(None, (step.args, step.for_each, step.objective, step.title, step.needs, step.tools))]


def _items_of(step: Step, inputs: Mapping[str, JsonValue]) -> list[JsonValue]:
    """As far as the plan and its inputs tell."""
    items: JsonValue = step.for_each
    if isinstance(items, str) and len(parts := parse(items)) == 1 and isinstance(parts[0], Reference):
        items = _input_at(parts[0], inputs)
    return items if isinstance(items, list) else []


def _input_at(reference: Reference, inputs: Mapping[str, JsonValue]) -> JsonValue:
    with suppress(KeyError, PlanloopError):
        return look_up(reference, {INPUTS: dict(inputs)})
    return None


def _filled_sizes(step: Step, items: list[JsonValue], inputs: Mapping[str, JsonValue]) -> Iterator[int]:
    """The sizes of the step's arguments and of what their references stand for, over all its items."""
    runs = max(len(items), 1)
    yield runs * size_of([step.args, step.objective], "the plan is")
    for (field, reference), times in Counter(step.references()).items():
        if reference.root == INPUTS:
            yield times * (1 if field == "for_each" else runs) * size_of(_input_at(reference, inputs), "the inputs are")
        elif reference.root == ITEM:
            yield times * size_of(items, "the plan is")
        elif times > _USUAL_REPEATS:
            yield times * INLINE_BYTES


def _check_total(whose: str, count: int, lists: int, limits: Limits) -> None:
    if count > (limit := lists * limits.max_for_each_items):
        message = f"{whose} for_each lists have {count:,} items together, above the limit of {limit:,}"
        raise PlanloopError("limit_exceeded", f"{message} ({lists} times the setting max_for_each_items)")


def _too_large(what_is: str) -> PlanloopError:
    return PlanloopError("limit_exceeded", f"{what_is} too large for a task's record; pass large data as files")
