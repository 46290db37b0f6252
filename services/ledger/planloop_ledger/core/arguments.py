"""A step's arguments with their references filled in, as far as the ledger can see them."""

import json

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import Content
from planloop_contracts.files import digest_of
from planloop_contracts.plan import Step
from planloop_contracts.references import INPUTS, ITEM, RUN, Reference, fill, look_up, parse, roots_in
from planloop_contracts.run_dates import run_dates
from planloop_contracts.schemas import shallow
from planloop_ledger.core.state import StepState, TaskState


def results_read_by(state: TaskState, step: StepState) -> dict[str, Content]:
    outputs = {step_id: state.steps[step_id].output for step_id in step.step.steps_read()}
    return {step_id: output.result for step_id, output in outputs.items() if output}


def given_to(state: TaskState, step: StepState) -> dict[str, JsonValue]:
    given: dict[str, JsonValue] = {INPUTS: state.inputs}
    if step.is_item:
        given[ITEM] = step.item
    if any(root.startswith(RUN) for root in roots_in([step.step.args, step.step.objective, step.step.for_each])):
        given.update(run_dates(state.as_of))
    return given


def reads_large_result(state: TaskState, step: StepState) -> bool:
    return any(content.ref for content in results_read_by(state, step).values())


def preview(state: TaskState, step: StepState, template: JsonValue) -> JsonValue:
    """A large result shows its start, and a reference that cannot be read yet stays as it is."""
    values: dict[str, JsonValue] = {
        step_id: f"{content.text}… ({content.ref.size:,} bytes in all)" if content.ref else content.text
        for step_id, content in results_read_by(state, step).items()
    }
    values |= given_to(state, step)

    def lookup(reference: Reference) -> JsonValue:
        try:
            return _storable(look_up(reference, values))
        except (KeyError, PlanloopError):
            return str(reference)

    return fill(template, lookup)


def preview_arguments(state: TaskState, step: StepState) -> dict[str, JsonValue]:
    written = (
        step.step.args if step.step.tool else step.step.model_dump(include={"objective", "agent"}, exclude_none=True)
    )
    return {name: preview(state, step, value) for name, value in written.items()}


def is_spelled_out(step: Step) -> bool:
    """Whether the plan and the task's inputs alone fix each call that the step makes."""
    is_glob = isinstance(step.for_each, str) and [type(part) for part in parse(step.for_each)] != [Reference]
    return not is_glob and not step.steps_read()


def call_of(state: TaskState, step: StepState) -> str:
    """Equal for two steps that call one tool with the same arguments."""
    large = sorted(content.ref.digest for content in results_read_by(state, step).values() if content.ref)
    return digest_of(json.dumps([step.step.tool, preview_arguments(state, step), large], sort_keys=True).encode())


def _storable(value: JsonValue) -> JsonValue:
    """A result's JSON can hold what an event cannot: half a character, NaN, or endless nesting."""
    try:
        json.dumps(shallow(value), ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return json.dumps(value)
    return value
