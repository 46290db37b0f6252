"""Keeps what a step writes tied to what the task has found: no file from nothing, and none replaced unread."""

from planloop_contracts.base import Problem
from planloop_contracts.jobs import StepOutput
from planloop_contracts.references import roots_in
from planloop_contracts.team_tools import ASK_USER
from planloop_contracts.wording import Wording
from planloop_ledger.core.arguments import results_read_by
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import StepState, TaskState


def in_place_of_running(state: TaskState, step: StepState, context: Context) -> StepOutput | None:
    """The output of a step that must not run, since a step that it reads found nothing.

    One that changes files or goes outside needs every result that it reads. Any other needs something to go on.
    """
    empty = {name: result for name, result in results_read_by(state, step).items() if result.nothing}
    if not empty or step.step.tool == ASK_USER:
        return None
    written, spec = step.step, context.fleet.tools.get(step.step.tool or "")
    nothing = next(iter(empty.values()))
    if all(result.expected for result in results_read_by(state, step).values()):
        return StepOutput(result=nothing)
    if spec and spec.effects != "none":
        nothing = nothing.model_copy(update={"expected": False})
        return StepOutput(result=nothing, left=[Wording(state.versions[-1].plan, state.titles).name_of(written)])
    has_more = (spec and spec.uses_files) or any(reference.root not in empty for _, reference in written.references())
    return None if has_more and empty.keys().isdisjoint(roots_in([written.for_each])) else StepOutput(result=nothing)


def unread_overwrite(state: TaskState, step: StepState, replaced: list[str]) -> Problem | None:
    """Code that a model wrote for this task may replace a user's file only once some step has read that file."""
    is_rerun = state.origin.planned and step.version == 1
    if state.versions[step.version - 1].author != "planner" or is_rerun:
        return None
    read: set[str] = set()
    for output in filter(None, (each.output for each in state.steps.values())):
        read.update(output.read, (source.path for source in output.sources), *(each.files for each in output.evidence))
    if not (unread := [path for path in replaced if path in state.origin.snapshot and path not in read]):
        return None
    message = (
        f"the code overwrites {', '.join(unread[:10])} without reading it, so nothing was changed. Read the file and "
        "keep what it holds, or write to a new name. If the goal is to replace it, list it in the argument `replace`"
    )
    return Problem(code="unread_overwrite", message=message)
