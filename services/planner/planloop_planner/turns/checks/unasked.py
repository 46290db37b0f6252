"""Doubts steps that would change more, or other things, than the goal asks for."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from planloop_contracts.plan import Step
from planloop_contracts.task import Deliverable
from planloop_contracts.tools import ToolSpec
from planloop_contracts.words import mentions, spells
from planloop_planner.job import PlanJob
from planloop_planner.turns.checks.closed import file_to_change
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import editing, guide_of, table_editors
from planloop_planner.turns.steps import paths_in
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.formats import is_table_only

_MOST_RIVALS = 4


def check_unlisted_changes(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """Steps that change files in a way that the model's own list does not call for."""
    kinds = {each.kind for each in turn.wanted or job.request.wanted}
    for place, step in enumerate(turn.steps) if kinds and "change" not in kinds else ():
        if not (spec := job.tools.get(step.tool or "")) or spec.guide.listing == "ranked":
            continue
        edited = paths_in(step, spec.guide.edits)
        own = [path for path in edited if path in job.files.manifest and path not in job.changed]
        if own and Deliverable(kind="make", what=own[0]) in turn.wanted:
            # That is for `check_change_as_new`.
            continue
        if own and not _splits(turn, spec):
            hint = f"{own[0]} is to stay as it is, so get a result with another tool than {spec.name}"
            warning = f"The plan may change {own[0]}, which the goal does not seem to ask for."
            yield Narrowing(hint, warning, spec.name)
        # Code may be run just to work something out, and a chart may be listed as one more thing to tell.
        elif kinds == {"tell"} and spec.effects == "workspace" and not spec.sandboxed:
            if len(turn.wanted) > 1 and step.steps_read() and spec.guide.makes:
                continue
            warning = "The plan changes files, though the goal seems to ask only for an answer."
            yield Narrowing(f"step {step.id} changes files, and nothing wanted says so", warning, spec.name)
        elif (
            place
            and spec.effects == "workspace"
            and spec.guide.request
            and not (spec.guide.writes or step.steps_read())
        ):
            warning = "The plan may move or change files, though the goal seems to ask only for new ones."
            yield Narrowing(f"{spec.name} cannot save a result", warning, spec.name)


def _splits(turn: Turn, spec: ToolSpec) -> bool:
    """Whether just a new folder is wanted, of a tool for tables that is given the request."""
    is_for_a_folder = len(turn.wanted) == len(turn.steps) == 1 and turn.wanted[0].what.endswith("/")
    return (
        is_for_a_folder and turn.wanted[0].kind == "make" and bool(spec.guide.request) and "tables" in spec.guide.needs
    )


async def check_changed_file(turn: Turn, job: PlanJob) -> AsyncIterator[Narrowing]:
    """Told to change one file, a small model also changes one that looks like it, or that the change comes from."""
    edits = {path: step for path, step in _edits(turn, job).items() if path in job.files.manifest}
    if job.finished or job.request.comments or not (edits and job.model.profile.has("checklist")):
        return
    listed = [each.what for each in turn.wanted if each.kind == "change" and each.what in job.files.manifest]
    meant = await _meant(list(edits), listed, job)
    if meant and (others := [path for path in edits if path != meant]):
        rest = [each for each in turn.wanted if each.kind != "change"]
        yield Narrowing(
            f"change {meant}, and leave {others[0]} as it is",
            f"The model first meant to change {others[0]}, so check which files are changed.",
            fewest_steps=1,
            begins=editing(meant, edits.get(meant, edits[others[0]]).tool or "", job),
            wants=(Deliverable(kind="change", what=meant), *rest) if rest else "a change",
            lingers=listed != [meant],
        )


async def _meant(edited: list[str], listed: list[str], job: PlanJob) -> str | None:
    """The file to change, if the goal wants just one changed. It may be a table that the plan has passed over."""
    planned = [*edited, *listed]
    tables = filter(is_table_only, job.files.manifest if all(map(is_table_only, planned)) else ())
    named = (path for path in tables if spells(job.goal, PurePosixPath(path).stem))
    rivals = sorted({*planned, *named})
    mentioned = [path for path in rivals if mentions(job.goal, path)]
    if len(mentioned) == 1 and mentioned[0] in (listed or edited):
        return mentioned[0]
    if len(rivals) > _MOST_RIVALS:
        rivals = sorted(set(planned))
    return await file_to_change(job, rivals) if 1 < len(rivals) <= _MOST_RIVALS else None


def _edits(turn: Turn, job: PlanJob) -> dict[str, Step]:
    return {path: step for step in turn.steps for path in paths_in(step, guide_of(step, job).edits)}


def check_change_as_new(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """A file that is there is listed as one to make, though a step changes it or the goal only speaks of it."""
    edits, editors, is_all = _edits(turn, job), table_editors(job), len(turn.wanted) == 1
    made = (each.what for each in turn.wanted if each.kind == "make")
    for path in (each for each in made if each in job.files.manifest and each not in job.changed):
        is_spoken_of = is_all and is_table_only(path) and path not in job.goal and mentions(job.goal, path)
        if tool := edits[path].tool if path in edits else editors[0] if editors and is_spoken_of else None:
            hint, warning = f"{path} exists already, so list it under change", f"The plan lists {path} as a new file."
            narrowing = Narrowing(hint, warning, fewest_steps=1)
            yield replace(narrowing, begins=editing(path, tool, job), wants="a change") if is_all else narrowing
