"""Whether a plan can run, given the tools and inputs that exist."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError
from itertools import islice

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.disabled import refusal_of
from planloop_contracts.limits import Limits
from planloop_contracts.plan import MERGE, Engine, Plan, Step, in_running_order
from planloop_contracts.references import INPUTS, ITEM, RUN, SECRETS, references_in
from planloop_contracts.run_dates import RUN_DATES
from planloop_contracts.schemas import violation
from planloop_contracts.sizes import check_plan_size
from planloop_contracts.tools import ToolSpec


def validate_plan(plan: Plan, tools: Mapping[str, ToolSpec], inputs: Collection[str], limits: Limits) -> None:
    limits.enforce("max_plan_steps", len(plan.steps), "the plan")
    # Every plan's size was checked as it arrived, but not with these inputs, nor under today's settings.
    if inputs or any(step.for_each for step in plan.all_steps):
        check_plan_size(plan, inputs if isinstance(inputs, Mapping) else {}, limits)
    if faults := list(islice(_faults(plan, tools, {*inputs, *plan.defaults}, limits), 10)):
        raise PlanloopError("invalid_plan", "; ".join(faults))


def _faults(plan: Plan, tools: Mapping[str, ToolSpec], inputs: Collection[str], limits: Limits) -> Iterator[str]:
    ids = {step.id for step in plan.steps}
    seen: set[str] = set()
    if plan.merge and plan.merge.id != MERGE:
        yield f"step {MERGE}: id: its id is always {MERGE}"
    for step in plan.all_steps:
        if step.id in seen:
            yield f"step {step.id}: id: two steps have this id"
        if step.id in (INPUTS, SECRETS):
            yield f"step {step.id}: id: this name is kept for the plan's {step.id}"
        seen.add(step.id)
        for fault in (*_tool_faults(step, tools, limits), *_reference_faults(step, ids, inputs, tools)):
            yield f"step {step.id}: {fault}"
    if len(seen) == len(plan.all_steps):
        yield from _cycle(plan)


def _tool_faults(step: Step, tools: Mapping[str, ToolSpec], limits: Limits) -> Iterator[str]:
    named = {"tool": [step.tool] if step.tool is not None else [], "tools": step.tools or []}
    if step.tool in tools and tools[step.tool or ""].makes_calls:
        # A list that came from a result would let a page or a file choose the tools.
        if isinstance(listed := step.args.get("tools", []), list):
            named["args.tools"] = list(map(str, listed))
        else:
            yield "args.tools: it must be a list of names, written out in the plan"
    for field, names in named.items():
        for name in names:
            if refusal := refusal_of(name, limits.disabled) or (name in tools and tools[name].refusal):
                yield f"{field}: {refusal}"
            elif name not in tools:
                # A model takes this list for a hint.
                usable = sorted(t.name for t in tools.values() if not t.refusal and t.guide.listing != "never")
                yield f"{field}: unknown tool {name!r} (there are: {', '.join(usable)})"
    if refusal := refusal_of(Engine.named(step.engine).backend, limits.disabled):
        yield f"engine: {refusal}"
    if step.tool and step.tool in tools:
        yield from _argument_faults(step.args, tools[step.tool])


def _argument_faults(args: Mapping[str, JsonValue], spec: ToolSpec) -> Iterator[str]:
    properties = spec.parameters.get("properties", {})
    for name in spec.parameters.get("required", []):
        if args.get(name) is None:
            yield f"args.{name}: {spec.name} needs this argument"
    for name, value in args.items():
        if name not in properties:
            yield f"args.{name}: {spec.name} has no such argument (it takes: {', '.join(properties) or 'none'})"
        elif properties[name].get("type") != "string" and not any(references_in(value)):
            schema = properties[name] | {"$defs": spec.parameters.get("$defs", {})}
            if fault := violation(value, schema):
                yield f"args.{name}: {fault}"


def _reference_faults(
    step: Step, ids: Collection[str], inputs: Collection[str], tools: Mapping[str, ToolSpec]
) -> Iterator[str]:
    for need in step.needs:
        if need not in ids:
            yield f"needs: there is no step {need!r}"
    for field, reference in step.references():
        if reference.root == INPUTS:
            if reference.fields and reference.fields[0] not in inputs:
                yield f"{field}: {reference} names an input that was not given"
        elif reference.root == SECRETS:
            spec = tools.get(step.tool or "")
            if len(reference.fields) != 1:
                yield f"{field}: {reference} must name one secret, as in {{{{secrets.NAME}}}}"
            elif not field.startswith("args.") or (spec and spec.effects != "outside"):
                yield f"{field}: {reference} can stand only in the arguments of a tool with outside effects"
        elif reference.root == ITEM and step.for_each is not None:
            if field == "for_each":
                yield f"for_each: {reference} cannot name its own items"
        elif reference.root.startswith(RUN):
            if reference.root not in RUN_DATES or reference.fields:
                known = ", ".join(name.removeprefix(RUN) for name in RUN_DATES)
                yield f"{field}: {reference} is not one of the run's dates (there are: {known})"
        elif reference.root not in ids:
            yield f"{field}: {reference} names no step (write \\{{{{ for literal braces)"


def _cycle(plan: Plan) -> Iterator[str]:
    try:
        in_running_order(plan.dependencies())
    except CycleError as error:
        cycle = error.args[1][::-1]
        step = next(step for step in plan.all_steps if step.id == cycle[0])
        field = next((field for field, reference in step.references() if reference.root == cycle[1]), "needs")
        yield f"step {step.id}: {field}: the steps wait for each other in a cycle: {' -> '.join(cycle)}"
