"""The names and the values that a person gives a recipe's inputs."""

from collections.abc import Mapping

from pydantic import JsonValue

from planloop._sdk.recipes.steps import FILE_TYPES
from planloop._sdk.recipes.templates import has_word, own_text, redirected, replaced, to_input
from planloop_contracts.base import PlanloopError
from planloop_contracts.inputs import Input
from planloop_contracts.plan import MERGE, Plan, parse_plan
from planloop_contracts.references import INPUTS, Reference, escape, text_of


def goal_for(plan: Plan, values: Mapping[str, JsonValue]) -> str | None:
    """The plan's goal, as it reads with these values in the place of its defaults."""
    if not plan.goal:
        return None
    old = {name: text_of(value) for name, value in plan.defaults.items()}
    swaps, unsaid = dict[str, str](), list[str]()
    for name, now in ((name, text_of(value)) for name, value in values.items() if text_of(value) != old.get(name)):
        before = old.get(name, "")
        is_unique = plan.goal.count(before) == [*old.values()].count(before) == 1
        if is_unique and replaced(escape(plan.goal), {before: ""}) != escape(plan.goal):
            swaps[before] = escape(now)
        else:
            unsaid.append(f"This time {name} is {now}.")
    return "\n".join([own_text(replaced(escape(plan.goal), swaps)), *unsaid])


def with_given(plan: Plan, given: Mapping[str, JsonValue]) -> Plan:
    """With inputs that a person names. Each renames the input that has its value, or else takes that value's places.

    One that the plan has already is left to be a new default, unless it may swap names with the input of that value.
    """
    for name, value in given.items():
        holders = [old for old, each in plan.defaults.items() if text_of(each) == text_of(value)]
        if holders := [old for old in holders if _may_rename(plan, old, name)]:
            plan = plan if name in holders else _renamed(plan, holders[0], name)
            continue
        if name in plan.input_names():
            continue
        if not (text := text_of(value)):
            raise PlanloopError("bad_input", f"the plan does not hold the value given for the input {name}")
        # A part of an input's default, such as the week in a file's name, can vary only once that is written out.
        wider = {
            old: each
            for old, each in plan.defaults.items()
            if has_word(text_of(each), text) and plan.inputs[old].type in FILE_TYPES
        }
        plan = _redirected(plan, {old: escape(text_of(each)) for old, each in wider.items()})
        inputs = {old: each for old, each in plan.inputs.items() if old not in wider}
        plan = plan.model_copy(update={"inputs": inputs}).with_inputs({name: value})
        plan = plan.model_copy(update={"inputs": inputs | {name: Input(default=value)}})
    return plan


def _may_rename(plan: Plan, old: str, new: str) -> bool:
    """A name that is in use passes only among files, or among one column's values. `limit` must stay the limit."""
    if new not in plan.inputs:
        return True
    are_files = plan.inputs[old].type in FILE_TYPES and plan.inputs[new].type in FILE_TYPES
    return are_files or old.rstrip("_0123456789") == new.rstrip("_0123456789")


def _renamed(plan: Plan, old: str, new: str) -> Plan:
    """An input that had the new name takes the old one."""
    names = {new: old, old: new}
    inputs = {names.get(name, name): each for name, each in plan.inputs.items()}
    return _redirected(plan, {name: to_input(other) for name, other in names.items()}).model_copy(
        update={"inputs": inputs}
    )


def _redirected(plan: Plan, templates: Mapping[str, str]) -> Plan:
    """With a piece of template in the place of each of these inputs."""
    written = plan.as_written()
    for step in (*written["steps"], written.get(MERGE, {})):
        for field in step.keys() & {"args", "asked", "objective", "for_each"}:
            step[field] = redirected(
                step[field], {Reference(INPUTS, (name,)): each for name, each in templates.items()}
            )
    return parse_plan(written)
