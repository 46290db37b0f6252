"""Checks of a turn's steps. Each returns findings, and none changes a step."""

from collections.abc import Iterator
from difflib import get_close_matches

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import matching, workspace_path
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import text_of
from planloop_contracts.tools import Guide
from planloop_contracts.validation import validate_plan
from planloop_planner.job import PlanJob
from planloop_planner.turns.paths import covered_by
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.steps import (
    answers_the_goal,
    has_effects,
    kept_steps,
    paths_in,
    rests_on_nothing,
    result_of,
    same_action,
)
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.formats import format_of

_COMPARED_NAMES = 2000


def check_steps(turn: Turn, job: PlanJob) -> list[Finding]:
    """Raises `invalid_plan` for steps that the ledger would refuse, and `no_plan` for a goal that no plan can reach."""
    tools = {tool.name: tool for tool in job.request.tools}
    validate_plan(Plan(steps=[*kept_steps(job), *turn.steps]), tools, job.request.inputs, job.settings)
    on_files = (_missing_files, _forbidden_writes, _results_over_tables, _unread_overwrites, _unwanted_changes)
    return [
        finding for check in (_repeats, *on_files, _unused_results, _invented_tables) for finding in check(turn, job)
    ]


def _guide(step: Step, job: PlanJob) -> Guide:
    spec = job.tools.get(step.tool or "")
    return spec.guide if spec else Guide()


def _repeats(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    request, done = job.request, job.finished
    # Once files have changed, the same action may well give something new.
    last_change = max((place for place, step in enumerate(done) if request.changed.get(step.id)), default=0)
    for place, step in enumerate(turn.steps):
        if any(has_effects(each, job) and not same_action(each, step) for each in turn.steps[:place]):
            break
        if any(same_action(step, failure.step) for failure in request.failures) and request.reason == "failed":
            yield Finding(f"step {step.id} is what failed already; do it in another way")
        elif any(same_action(step, each) for each in done[last_change:]):
            yield Finding(f"step {step.id} was done already; use its result")
    for place, step in enumerate(turn.steps):
        if place and same_action(step, turn.steps[place - 1]) and has_effects(step, job):
            yield Finding(f"step {step.id} is there twice", f"The plan calls {step.tool} twice in the same way.")
    rejected = [step for step in request.plan.steps if step not in done] if request.plan else []
    if request.reason == "comment" and len(rejected) == len(turn.steps) and all(map(same_action, rejected, turn.steps)):
        yield Finding("this is the rejected plan again; change it as the user says")


def _missing_files(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    files = set(job.files.manifest)
    outputs = {path for step in turn.steps for path in _made(step, job)}
    outputs |= {each.what for each in turn.wanted if each.kind == "make"}
    for step in turn.steps:
        guide = _guide(step, job)
        for path in (path for path in paths_in(step, guide.reads) if not covered_by(path, files)):
            nearest = get_close_matches(path, sorted(files)[:_COMPARED_NAMES], n=1)
            suggestion = f"; did you mean {nearest[0]}?" if nearest else ""
            is_elsewhere = any(name.endswith(f"/{path}") for name in files)
            # Asked again, a model would take some other file for the one that the user named.
            if "." in path and path in job.goal and path not in outputs and not is_elsewhere:
                raise PlanloopError("no_plan", f"the goal names {path}, which is not in the workspace{suggestion}")
            yield Finding(f"step {step.id}: there is no file {path}{suggestion}")
        if has_effects(step, job) and not _made(step, job):
            # It may make any file.
            break
        files.update(_made(step, job))


def _made(step: Step, job: PlanJob) -> list[str]:
    guide = _guide(step, job)
    return [workspace_path(path) for path in paths_in(step, set(guide.writes) - set(guide.reads))]


def _forbidden_writes(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    for step in turn.steps:
        paths = [job.files.spelled(path) for path in paths_in(step, _guide(step, job).writes) if path.strip("./")]
        for path in (path for glob in job.request.read_only for path in matching(glob, paths)):
            yield Finding(f"step {step.id}: {path} is read-only")


def _results_over_tables(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """A model that is to add to a table may save just the new figures over it."""
    editors = [
        name
        for name, tool in job.tools.items()
        if tool.guide.needs == ("tables",) and set(tool.guide.reads) & set(tool.guide.writes)
    ]
    asked = {
        step.id for step in (*job.finished, *turn.steps) if getattr(job.tools.get(step.tool or ""), "uses_model", False)
    }
    for step in turn.steps:
        if editors and asked.intersection(step.steps_read()):
            for path in filter(_is_table, _overwritten(step, job)):
                hint = f"{path} exists already; to change it, list it under change and use only {' or '.join(editors)}"
                yield Finding(hint, f"The plan saves a result over the table {path}, so check that no rows are lost.")


def _overwritten(step: Step, job: PlanJob) -> list[str]:
    """The user's files that it writes over, without saying outright what becomes of them."""
    if any(step.args.get(name) for name in _guide(step, job).explicit):
        return []
    paths = map(job.files.spelled, _made(step, job))
    return [path for path in paths if path in job.files.manifest and path not in job.changed]


def _unread_overwrites(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """What is written over a file must derive from a reading of it, unless the step says outright what it does."""
    by_id = {step.id: step for step in turn.steps}
    for step in turn.steps:
        # The model has seen the finished steps' results, so it may write from them with no reference.
        sources, unvisited = list(job.finished), step.steps_read()
        while unvisited:
            if (source := by_id.get(unvisited.pop())) and source not in sources:
                sources.append(source)
                unvisited += source.steps_read()
        for path in _overwritten(step, job):
            if not any(_reads(source, path, job) for source in sources):
                yield Finding(
                    f"step {step.id} would overwrite {path} without reading it; read it first, or use a new name. "
                    "Set replace only if the goal asks for a new file of this very name"
                )


def _reads(step: Step, path: str, job: PlanJob) -> bool:
    spec = job.tools.get(step.tool or "")
    if spec and spec.sandboxed and not spec.guide.reads:
        return path.rpartition("/")[2] in text_of(step.args)
    return any(covered_by(named, [path]) for named in paths_in(step, _guide(step, job).reads))


def _unused_results(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """A step that has only its own words to go on, after a reading that nothing uses, would make things up."""
    used = {name for step in turn.steps for name in step.steps_read()}
    readings = [step for step in job.finished if _only_reads_files(step, job) and step.id not in used]
    unused = next((step.id for step in readings[-1:] if not job.request.results[step.id].nothing), None)
    # A large model may write from a result that it has seen, but a step that gets just the goal has not seen it.
    unused = unused if job.model.profile.terse or answers_the_goal(turn.steps[-1], job) else None
    for step in turn.steps:
        spec, guide = job.tools.get(step.tool or ""), _guide(step, job)
        if spec and unused and not step.steps_read() and (guide.prose or (_made(step, job) and not guide.reads)):
            warning = "A step was written without the result before it, so check that its text is not made up."
            yield Finding(f"step {step.id} does not see {result_of(unused)} unless it has it in its arguments", warning)
        if _only_reads_files(step, job) and step.id not in used:
            unused = step.id


def _invented_tables(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """Asked for a table with no file in view, a model makes its rows up."""
    steps = [*job.finished, *turn.steps]
    asked = {step.id for step in steps if (spec := job.tools.get(step.tool or "")) and spec.guide.prose}
    for step in turn.steps if rests_on_nothing(steps, job) else ():
        for path in filter(_is_table, _made(step, job) if asked.intersection(step.steps_read()) else ()):
            hint = (
                f"no step reads the folder's files, so the rows of {path} would be made up; use a tool that reads them"
            )
            yield Finding(hint, f"The rows of {path} come from the model, and from none of your files.")


def _is_table(path: str) -> bool:
    return bool(format_of(path)) and not path.endswith(".txt")


def _only_reads_files(step: Step, job: PlanJob) -> bool:
    spec = job.tools.get(step.tool or "")
    return bool(spec and spec.uses_files and spec.effects == "none")


def _unwanted_changes(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """Steps that change files in a way that the model's own list does not call for."""
    kinds = {each.kind for each in turn.wanted or job.request.wanted}
    for step in turn.steps if kinds and "change" not in kinds else ():
        if not (spec := job.tools.get(step.tool or "")) or spec.guide.listing != "standing":
            continue
        edited = paths_in(step, set(spec.guide.reads) & set(spec.guide.writes))
        if own := [path for path in edited if path in job.files.manifest and path not in job.changed]:
            hint = f"{own[0]} is to stay as it is, so get a result with another tool than {spec.name}"
            yield Finding(hint, f"The plan may change {own[0]}, which the goal does not seem to ask for.")
        # Code may be run just to work something out.
        elif kinds == {"tell"} and spec.effects == "workspace" and not spec.sandboxed:
            warning = "The plan changes files, though the goal seems to ask only for an answer."
            yield Finding(f"step {step.id} changes files, and nothing wanted says so", warning)
