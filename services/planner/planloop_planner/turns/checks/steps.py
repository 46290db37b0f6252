"""Checks of a turn's steps that need no more than the plan and the folder's listing."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import matching
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import text_of
from planloop_contracts.validation import validate_plan
from planloop_planner.job import PlanJob
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.checks.unasked import check_unlisted_changes
from planloop_planner.turns.checks.unused import check_unused_results
from planloop_planner.turns.paths import covered_by
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import check_written_files, files_made, guide_of
from planloop_planner.turns.steps import acts, has_effects, kept_steps, paths_in, result_of
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.formats import is_table_only

_COMPARED_NAMES = 2000
_MISSPELLING = 0.9


def check_steps(turn: Turn, job: PlanJob) -> list[Finding]:
    """Raises `invalid_plan` for steps that the ledger would refuse, and `no_plan` for a goal that no plan can reach."""
    if own := [step.id for step in turn.steps if step.id in step.steps_read()]:
        return [Finding(f"step {own[0]} uses its own result; use an earlier step's")]
    tools = {tool.name: tool for tool in job.request.tools}
    validate_plan(Plan(steps=[*kept_steps(job), *turn.steps]), tools, job.request.inputs, job.settings)
    checks = (
        _repeats,
        _changes_again,
        _missing_files,
        _results_as_requests,
        _answers_as_tables,
        _forbidden_writes,
        _wrong_formats,
        _misspelled_names,
        check_written_files,
        check_unlisted_changes,
        check_unused_results,
        _overlooked_folder,
    )
    return [finding for check in checks for finding in check(turn, job)]


def _repeats(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    request, done = job.request, job.finished
    # Once files have changed, the same action may well give something new.
    last_change = max((place for place, step in enumerate(done) if request.changed.get(step.id)), default=0)
    for place, step in enumerate(turn.steps):
        if any(has_effects(each, job) and each.action != step.action for each in turn.steps[:place]):
            break
        if any(step.action == failure.step.action for failure in request.failures) and request.reason == "failed":
            yield Finding(f"step {step.id} is what failed already; do it in another way")
        elif any(step.action == each.action for each in done[last_change:]):
            yield Finding(f"step {step.id} was done already; use its result")
    for place, step in enumerate(turn.steps):
        if place and step.action == turn.steps[place - 1].action and has_effects(step, job):
            yield Finding(f"step {step.id} is there twice", f"The plan calls {step.tool} twice in the same way.")
    rejected = [step for step in request.plan.steps if step not in done] if request.plan else []
    if request.reason == "comment" and [s.action for s in rejected] == [s.action for s in turn.steps]:
        yield Finding("this is the rejected plan again; change it as the user says")


def _changes_again(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """A small model writes its code anew in other words, and code that appends then does so twice."""
    for step in turn.steps if job.model.profile.has("checklist") else ():
        if (spec := job.tools.get(step.tool or "")) and spec.sandboxed and acts(spec):
            earlier = (each.id for each in job.finished if each.tool == step.tool)
            changed = (path for name in earlier for path in job.request.changed.get(name, []))
            if path := next((each for each in changed if each in text_of(step.args)), None):
                hint = f"{path} has been changed already; do not make that change again"
                yield Finding(hint, f"Code runs on {path} a second time, so check that nothing was added twice.")


def _results_as_requests(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """A table's rows, given as the question on another table, ask nothing."""
    of_tables = {result_of(step.id) for step in (*job.finished, *turn.steps) if guide_of(step, job).tables}
    for step in turn.steps:
        guide = guide_of(step, job)
        if guide.tables and guide.request and (asked := text_of(step.args.get(guide.request))) in of_tables:
            yield Finding(f"step {step.id}: {asked} is a table, and no {guide.request}; leave that step out")


def _answers_as_tables(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """Sentences would be saved as rows: what the texts are said to hold, or a model's retelling of a table."""
    steps = {step.id: step for step in (*job.finished, *turn.steps)}

    def is_in_words(step: Step) -> bool:
        guide = guide_of(step, job)
        retells = guide.prose and any(guide_of(steps[name], job).tables for name in steps.keys() & step.steps_read())
        return (retells and job.model.profile.terse) or bool(guide.request and guide.needs == ("texts",))

    for step in turn.steps:
        for path in filter(is_table_only, files_made(step, job)):
            for source in filter(is_in_words, (steps[name] for name in sorted(steps.keys() & step.steps_read()))):
                hint = f"{result_of(source.id)} is an answer in words; for {path}, save a step's table"
                warning = f"{path} holds an answer in words, and no real table, so check its rows."
                yield Narrowing(hint, warning, barred_tool=source.tool or "")


def _glob_for(path: str) -> str:
    """For the files of its type in its folder."""
    return str(PurePosixPath(path).with_stem("*"))


def _missing_files(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    files = set(job.files.manifest)
    outputs = {path for step in turn.steps for path in files_made(step, job)}
    outputs |= {each.what for each in turn.wanted if each.kind == "make"}
    for step in turn.steps:
        guide = guide_of(step, job)
        for path in (path for path in paths_in(step, guide.reads) if not covered_by(path, files)):
            names = sorted(set(map(_glob_for, files)) if "*" in path else files)[:_COMPARED_NAMES]
            nearest = get_close_matches(path, names, n=1, cutoff=0.4 if "*" in path else 0.6)
            suggestion = f"; did you mean {nearest[0]}?" if nearest else ""
            is_elsewhere = any(name.endswith(f"/{path}") for name in files)
            # Asked again, a model would take some other file for the one that the user named.
            if "." in path and path in job.goal and path not in outputs and not is_elsewhere:
                raise PlanloopError("no_plan", f"the goal names {path}, which is not in the workspace{suggestion}")
            suggestion = " yet; save a result as it" if path in outputs else suggestion
            yield Finding(f"step {step.id}: there is no file {path}{suggestion}")
        if has_effects(step, job) and not files_made(step, job):
            # It may make any file.
            break
        files.update(files_made(step, job))


def _overlooked_folder(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """A folder that the goal names, with its slash, while the first steps read only files outside it."""
    read = [path for step in turn.steps for path in paths_in(step, guide_of(step, job).reads)]
    if job.finished or not read:
        return
    arguments = text_of([step.args for step in turn.steps])
    folders = {f"{name.partition('/')[0]}/" for name in job.files.manifest if "/" in name}
    for folder in sorted(folder for folder in folders if f" {folder}" in f" {job.goal}" and folder not in arguments):
        inside = [name for name in job.files.manifest if name.startswith(folder)]
        if not any(covered_by(path, inside) for path in read):
            first = turn.steps[0]
            own = paths_in(first, guide_of(first, job).reads)
            moved = first.model_copy(update={"args": dict.fromkeys(guide_of(first, job).reads[:1], folder)})
            hint, warning = (
                f"the goal names {folder}, and no step reads it",
                f"No step reads {folder}, which you named.",
            )
            yield Narrowing(hint, warning, begins=moved if own and not any(path in job.goal for path in own) else None)


def _forbidden_writes(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    for step in turn.steps:
        paths = [job.files.spelled(path) for path in paths_in(step, guide_of(step, job).writes) if path.strip("./")]
        for path in (path for glob in job.request.read_only for path in matching(glob, paths)):
            yield Finding(f"step {step.id}: {path} is read-only")


def _wrong_formats(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    for step in turn.steps:
        guide = guide_of(step, job)
        for path in (path for path in files_made(step, job) if not guide.can_make(path)):
            yield Finding(f"step {step.id}: {step.tool} cannot make {path}, only {', '.join(guide.suffixes)}")


def _misspelled_names(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """A new file whose name is nearly one that the goal gives, and that no step makes."""
    made = {path for step in turn.steps for path in files_made(step, job)}
    given = {word.strip(".,;:!?'\"`()") for word in job.goal.split()} - made - job.files.manifest.keys()
    for each in (each for each in turn.wanted if each.what in made and each.what not in job.goal):
        alike = [word for word in given if PurePosixPath(word).suffix == PurePosixPath(each.what).suffix != ""]
        for name in get_close_matches(each.what, alike, n=1, cutoff=_MISSPELLING):
            wants = tuple(other.model_copy(update={"what": name}) if other is each else other for other in turn.wanted)
            warning = f"The plan makes {each.what}, though the goal says {name}."
            yield Narrowing(f"the goal says {name}, and not {each.what}", warning, wants=wants)
