"""Doubts steps that would change more, or other things, than the goal asks for."""

from collections.abc import Iterator

from planloop_contracts.plan import Step
from planloop_contracts.task import Deliverable
from planloop_contracts.tools import ToolSpec
from planloop_planner.job import PlanJob
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.paths import mentions
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import guide_of, table_editors
from planloop_planner.turns.steps import paths_in
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.formats import is_table_only


def check_unlisted_changes(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """Steps that change files in a way that the model's own list does not call for."""
    kinds = {each.kind for each in turn.wanted or job.request.wanted}
    for place, step in enumerate(turn.steps) if kinds and "change" not in kinds else ():
        if not (spec := job.tools.get(step.tool or "")) or spec.guide.listing == "ranked":
            continue
        edited = paths_in(step, spec.guide.edits)
        own = [path for path in edited if path in job.files.manifest and path not in job.changed]
        if own and Deliverable(kind="make", what=own[0]) in turn.wanted:
            hint = f"{own[0]} exists already, so list it under change"
            warning = f"The plan changes {own[0]}, which it lists as a new file."
            yield Narrowing(hint, warning, fewest_steps=1, wants="a change" if len(turn.wanted) == 1 else None)
        elif own and not _splits(turn, spec):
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


def check_unnamed_changes(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """Told to change one file, a small model also changes another that looks like it."""
    if job.finished or job.request.comments or not job.model.profile.has("checklist"):
        return
    edits = {path: step for step in turn.steps for path in paths_in(step, guide_of(step, job).edits)}
    listed = [each.what for each in turn.wanted if each.kind == "change" and each.what in job.files.manifest]
    named = [path for path in dict.fromkeys([*edits, *listed]) if mentions(job.goal, path)]
    others = [path for path in edits if path in job.files.manifest and not mentions(job.goal, path)]
    if len(named) == 1 and others:
        step = edits.get(named[0], edits[others[0]])
        yield Narrowing(
            f"the goal names {named[0]}, so leave {others[0]} as it is",
            f"The model first meant to change {others[0]}, so check which files are changed.",
            fewest_steps=1,
            begins=Step(id=step.id, tool=step.tool, args={min(guide_of(step, job).edits): named[0]}),
            wants="a change" if all(each.kind == "change" for each in turn.wanted) else None,
            lingers=True,
        )


def check_listed_file(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """The list has one file to change, while the first step edits only the file that the change comes from."""
    listed, first = [each.what for each in turn.wanted if each.kind == "change"], turn.steps[0]
    edits = guide_of(first, job).edits
    edited = {path for step in turn.steps for path in paths_in(step, guide_of(step, job).edits)}
    if len(listed) == len(edited) == 1 and edits and listed[0] in job.files.manifest.keys() - edited:
        hint, warning = f"change {listed[0]}", f"The plan lists {listed[0]} to change, but changes {min(edited)}."
        begins = Step(id=first.id, tool=first.tool, args={min(edits): listed[0]})
        yield Narrowing(hint, warning, fewest_steps=1, begins=begins, wants=tuple(turn.wanted))


def check_change_as_new(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """All that is listed is a table to make, which is there already. The goal speaks of it, but gives no such name."""
    editors = table_editors(job)
    if job.finished or not (editors and len(turn.wanted) == 1 and turn.wanted[0].kind == "make"):
        return
    path = turn.wanted[0].what
    if path in job.files.manifest and is_table_only(path) and path not in job.goal and mentions(job.goal, path):
        begins = Step(id="a", tool=editors[0], args={min(job.tools[editors[0]].guide.edits): path})
        hint, warning = f"{path} exists already, so list it under change", f"The plan makes {path} anew."
        yield Narrowing(hint, warning, fewest_steps=1, begins=begins, wants="a change")
