"""Changes that a model chose and nobody has seen. They stay in the task's copy until a person approves their diff."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from planloop_contracts.files import FileChange
from planloop_contracts.references import text_of
from planloop_contracts.task import Concern
from planloop_ledger.core.arguments import preview_arguments
from planloop_ledger.core.concerns import grant_for, verbs_for, written_path
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import PLAN_FIRST, UNATTENDED, StepState, TaskState

DEFERRED = ("overwrite", "loss")
"""In a generated plan, these concerns wait for the review of its changes."""


@dataclass(frozen=True)
class Unseen:
    change: FileChange
    """From the file as the user has it."""
    step_id: str


def to_review(state: TaskState, step: StepState, changes: list[FileChange], context: Context) -> list[str]:
    """The paths among a step's changes that its plan could not show. A child task reports its own."""
    if not (state.generated or step.caller) or step.child or not step.proposal:
        return []
    paths = (change.path for change in changes if not state.is_in_a_folder(change.path))
    if not state.generated:
        # A supplied plan's code agent was asked about each overwrite, and a saved plan's approval bounds its paths.
        made = () if grant_for(state, context) else (path for path in paths if path not in state.origin.snapshot)
        return [path for path in made if not _is_foreseen(state, step, path, context)]
    known, losses = state.origin.snapshot, step.proposal.losses
    return [path for path in paths if path in known or path in losses or not _is_foreseen(state, step, path, context)]


def _is_foreseen(state: TaskState, step: StepState, path: str, context: Context) -> bool:
    """Whether the goal or the plan fixes this new file's name, so that no text that a model read can have chosen it."""
    written = state.steps[step.step.id].step
    told = "\n".join([state.goal.goal, *map(text_of, written.args.values())])
    if path in told and re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w/-]|\.\w)", told):
        return True
    if step.caller or (spec := context.fleet.tools.get(step.step.tool or "")) is None:
        return False
    if not (spec.uses_model or written.steps_read()):
        return True
    naming = written.model_copy(update={"args": {"path": written.args.get("path")}})
    return not naming.steps_read() and written_path(spec, preview_arguments(state, step)) == path


def unseen_by(state: TaskState, step: StepState | None) -> list[Unseen]:
    """Among the files that a step sees, or with no step, among all. It does not depend on the task's autonomy."""
    inherited = {change.path: change for change in state.origin.unseen}
    authors = dict.fromkeys(inherited, step.id if step else "")
    for writer in state.writers:
        if (step is None or writer in step.upstream_writers) and (output := state.steps[writer].output):
            authors.update(dict.fromkeys(output.unseen, writer))
    found = []
    for path, author in sorted(authors.items()):
        before = inherited[path].before if path in inherited else state.origin.snapshot.get(path)
        change = FileChange(path=path, before=before, after=state.file_seen_by(step, path))
        if change.before != change.after and change not in state.reviewed:
            found.append(Unseen(change, author))
    return found


def due(state: TaskState, step: StepState | None) -> list[Unseen]:
    """Those that the task's autonomy asks about. Approving a model's plan lets it make new files."""
    if state.autonomy == UNATTENDED or not (state.writers or state.origin.unseen):
        return []
    asks_about_new = state.autonomy < PLAN_FIRST or (state.autonomy == PLAN_FIRST and not state.generated)
    return [each for each in unseen_by(state, step) if each.change.before or asks_about_new]


def losses_of(state: TaskState, paths: Iterable[str]) -> dict[str, list[str]]:
    found = {}
    for path in paths:
        outputs = (state.steps[writer].output for writer in state.writers_of.get(path, ()))
        if lost := [phrase for output in outputs if output for phrase in output.losses.get(path, ())]:
            found[path] = list(dict.fromkeys(lost))
    return found


def concerns_about(state: TaskState, unseen: list[Unseen], shown: list[FileChange]) -> Iterator[Concern]:
    verbs = verbs_for(shown)
    for each in unseen:
        path, step_id = each.change.path, each.step_id
        if verb := verbs.get(path):
            yield Concern(kind="overwrite", step_id=step_id, message=f"the task {verb} your file {path}", path=path)
        else:
            message = f"the task makes {path}, which its plan did not name"
            yield Concern(kind="create", step_id=step_id, message=message, path=path)
    for path, lost in losses_of(state, (change.path for change in shown)).items():
        yield Concern(
            kind="loss", step_id=state.writers_of[path][-1], message=f"{path} loses {'; '.join(lost)}", path=path
        )
