"""Compares what the model listed as wanted with what the steps have changed."""

from planloop_contracts.task import Deliverable
from planloop_planner.job import PlanJob
from planloop_planner.turns.paths import covered_by
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import guide_of
from planloop_planner.turns.steps import acts, paths_in
from planloop_workspace.documents.formats import is_picture


def undelivered(job: PlanJob) -> list[str]:
    """Each file that is still to be made or changed, in words."""
    return [f"{each.kind} {each.what}" for each in _undelivered(job)]


def _undelivered(job: PlanJob) -> list[Deliverable]:
    wanted = [each for each in job.request.wanted if each.kind != "tell"]
    written = job.changed | _written(job)
    named = {path for each in wanted for path in covered_by(each.what, written)}
    # Where the goal names no file, the model may list one name and then save under another.
    others = written - named
    lacking = [each for each in wanted if not covered_by(each.what, written)]
    # A chart that is listed beside a report is in that report.
    has_report = any(guide_of(step, job).reports for step in job.finished)
    return [each for each in lacking if is_named(each, job) or not (others or (has_report and is_picture(each.what)))]


def file_owed(job: PlanJob) -> str | None:
    """A file that is still to be made, if the last turn found what it sought."""
    request = job.request
    if request.reason != "continue" or any(result.nothing for result in request.results.values()):
        return None
    return next((each.what for each in _undelivered(job) if each.kind == "make"), None)


def _written(job: PlanJob) -> set[str]:
    """The files that steps saved. One that held the same already is not among the changed."""
    found = (step for step in job.finished if step.tool in job.tools and not job.request.results[step.id].nothing)
    guides = ((step, job.tools[step.tool or ""].guide) for step in found)
    paths = (path for step, guide in guides for path in paths_in(step, guide.makes))
    return {name for path in paths for name in covered_by(path, job.files.manifest)}


def steps_lacking(turn: Turn, job: PlanJob) -> int:
    """How many steps a turn has too few for the list that it came with, as far as code can tell."""
    specs = [spec for step in turn.steps if (spec := job.tools.get(step.tool or ""))]
    if job.finished or len(specs) < len(turn.steps):
        return 0
    # Each thing that is wanted of the user's own tools takes a call. A later turn can save the files after the first.
    if all(spec.guide.listing == "ranked" for spec in specs):
        return max(len(turn.wanted) - len(specs), 0)
    if any(map(acts, specs)):
        return 0
    return sum(each.kind == "make" for each in turn.wanted)


def is_named(wanted: Deliverable, job: PlanJob) -> bool:
    """Whether the goal itself names it as a file to make. A folder to tidy, or a file to copy, need not change."""
    return wanted.kind == "make" and wanted.what in job.goal and "." in wanted.what
