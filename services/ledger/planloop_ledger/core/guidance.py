"""A task's rules and skills are kept from its workspace, and go to the jobs that follow them."""

from planloop_contracts.files import Changes, Manifest
from planloop_contracts.guidance import RULES_FILE, SKILL_TOOLS
from planloop_contracts.references import texts_in
from planloop_ledger.core.context import Context
from planloop_ledger.core.protection import protected_paths
from planloop_ledger.core.state import StepState, TaskState


def hidden_rules(state: TaskState, step: StepState | None) -> Changes:
    """The files of rules are no data, unless the goal or the step names them."""
    if not state.rules_files:
        return {}
    goal, folder = state.goal, state.origin.folder
    said = [goal.goal, state.restated or "", *goal.constraints, *state.comments, *(folder.include if folder else ())]
    said += texts_in([goal.inputs, *([step.step.args, step.step.for_each, step.item] if step else ())])
    is_named = any(RULES_FILE.casefold() in text.casefold() for text in said)
    return {} if is_named else dict.fromkeys(state.rules_files)


def guidance_files(state: TaskState, context: Context, tool: str | None = None) -> Manifest:
    """For the planner, or for a step of that tool. They are as the task got them, and none is protected."""
    paths = state.skill_files if tool in (None, *SKILL_TOOLS) else []
    if tool is None or ((spec := context.fleet.tools.get(tool)) and spec.uses_model):
        paths = [*state.rules_files, *paths]
    protected, snapshot = protected_paths(state, context) if paths else {}, state.origin.snapshot
    return {path: snapshot[path] for path in paths if path not in protected and not snapshot[path].listed}
