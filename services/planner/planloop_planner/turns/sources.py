"""Checks what a turn's files and texts derive from. A step's sources are the steps whose results reach it."""

from collections.abc import Iterator

from planloop_contracts.files import workspace_path
from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_contracts.tools import Guide
from planloop_planner.job import PlanJob
from planloop_planner.turns.paths import covered_by
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.steps import answers_the_goal, paths_in, rests_on_nothing, result_of
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.formats import format_of


def guide_of(step: Step, job: PlanJob) -> Guide:
    spec = job.tools.get(step.tool or "")
    return spec.guide if spec else Guide()


def table_editors(job: PlanJob) -> list[str]:
    return [name for name, tool in job.tools.items() if tool.guide.needs == ("tables",) and tool.guide.edits]


def files_made(step: Step, job: PlanJob) -> list[str]:
    return [workspace_path(path) for path in paths_in(step, guide_of(step, job).makes)]


def check_written_files(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """What replaces a user's file must derive from a reading of it, and a table's rows from some file."""
    steps = [*job.finished, *turn.steps]
    editors = " or ".join(table_editors(job))
    for step in turn.steps:
        sources = sources_of(step, steps)
        tools = [job.tools[source.tool] for source in sources if source.tool in job.tools]
        is_outright = any(step.args.get(name) for name in guide_of(step, job).explicit)
        for path in map(job.files.spelled, files_made(step, job)):
            is_table = format_of(path) and not path.endswith(".txt")
            overwrites = path in job.files.manifest and path not in job.changed and not is_outright
            if overwrites and is_table and editors and any(tool.uses_model for tool in tools):
                hint = f"{path} exists already; to change it, list it under change and use only {editors}"
                yield Finding(hint, f"The plan saves a result over the table {path}, so check that no rows are lost.")
            # The model has seen the finished steps' results, so it may write from them with no reference.
            if overwrites and not any(_reads(source, path, job) for source in (*job.finished, *sources)):
                yield Finding(
                    f"step {step.id} would overwrite {path} without reading it; read it first, or use a new name. "
                    "Set replace only if the goal asks for a new file of this very name"
                )
            if is_table and any(tool.guide.prose for tool in tools) and rests_on_nothing(steps, job):
                hint = f"no step reads the folder's files, so the rows of {path} would be made up"
                warning = f"The rows of {path} come from the model, and from none of your files."
                yield Finding(f"{hint}; use a tool that reads them", warning)


def check_unused_results(turn: Turn, job: PlanJob) -> Iterator[Finding]:
    """A step with no sources, after a reading that nothing uses, would make things up."""
    used = {name for step in turn.steps for name in step.steps_read()}
    readers = {name for name, tool in job.tools.items() if tool.uses_files and tool.effects == "none"}
    readings = [step for step in job.finished if step.tool in readers and step.id not in used]
    unused = next((step.id for step in readings[-1:] if not job.request.results[step.id].nothing), None)
    # A large model may write from a result that it has seen, but a step that gets just the goal has not seen it.
    unused = unused if job.model.profile.terse or answers_the_goal(turn.steps[-1], job) else None
    for place, step in enumerate(turn.steps):
        guide = guide_of(step, job)
        if unused and not step.steps_read() and (guide.prose or (files_made(step, job) and not guide.reads)):
            warning = "A step was written without the result before it, so check that its text is not made up."
            yield Finding(f"step {step.id} does not see {result_of(unused)} unless it has it in its arguments", warning)
        is_blind = guide.request and not (guide.prose or step.steps_read() or job.tools[step.tool or ""].uses_files)
        if is_blind and (read := [each.id for each in turn.steps[:place] if each.tool in readers]):
            warning = "A step works something out with none of your data, so check that its figures are not made up."
            yield Finding(f"step {step.id} sees no data unless its arguments hold {result_of(read[-1])}", warning)
        # Handed the whole goal, a step would also make up what the user's own tool has just found.
        is_passed_over = guide.listing == "ranked" and answers_the_goal(turn.steps[-1], job)
        if (step.tool in readers or is_passed_over) and step.id not in used:
            unused = step.id


def sources_of(step: Step, steps: list[Step]) -> list[Step]:
    by_id, found, unvisited = {each.id: each for each in steps}, [], list(step.steps_read())
    while unvisited:
        if source := by_id.pop(unvisited.pop(), None):
            found.append(source)
            unvisited += source.steps_read()
    return found


def _reads(step: Step, path: str, job: PlanJob) -> bool:
    spec = job.tools.get(step.tool or "")
    if spec and spec.sandboxed and not spec.guide.reads:
        return path.rpartition("/")[2] in text_of(step.args)
    return any(covered_by(named, [path]) for named in paths_in(step, guide_of(step, job).reads))
