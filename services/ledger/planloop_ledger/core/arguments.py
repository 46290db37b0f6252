"""A step's arguments with their references filled in, as far as the ledger can see them."""

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import Content
from planloop_contracts.references import INPUTS, ITEM, Reference, fill, look_up
from planloop_ledger.core.state import StepState, TaskState


def results_read_by(state: TaskState, step: StepState) -> dict[str, Content]:
    outputs = {step_id: state.steps[step_id].output for step_id in step.step.steps_read()}
    return {step_id: output.result for step_id, output in outputs.items() if output}


def given_to(state: TaskState, step: StepState) -> dict[str, JsonValue]:
    return {INPUTS: state.goal.inputs, ITEM: step.item} if step.is_item else {INPUTS: state.goal.inputs}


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
            return look_up(reference, values)
        except (KeyError, PlanloopError):
            return str(reference)

    return fill(template, lookup)


def preview_arguments(state: TaskState, step: StepState) -> dict[str, JsonValue]:
    written = step.step.args if step.step.tool else {"objective": step.step.objective}
    return {name: preview(state, step, value) for name, value in written.items()}
