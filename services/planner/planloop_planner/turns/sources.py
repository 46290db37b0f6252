"""Checks what a turn's files and texts derive from. A step's sources are the steps whose results reach it."""

from collections.abc import Iterator

from planloop_contracts.files import workspace_path
from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_contracts.tools import Guide, ToolSpec
from planloop_planner.job import PlanJob
from planloop_planner.turns.paths import covered_by
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.steps import acts, paths_in, rests_on_nothing
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.formats import format_of


def guide_of(step: Step, job: PlanJob) -> Guide:
    spec = job.tools.get(step.tool or "")
    return spec.guide if spec else Guide()


def table_editors(job: PlanJob) -> list[str]:
    return [name for name, tool in job.tools.items() if tool.guide.needs == ("tables",) and tool.guide.edits]


def table_querier(job: PlanJob) -> ToolSpec | None:
    """The tool that puts a question to tables."""
    asking = (tool for tool in job.tools.values() if tool.guide.needs == ("tables",) and tool.guide.request)
    return next((tool for tool in asking if not acts(tool)), None)


def editing(path: str, tool: str, job: PlanJob) -> Step:
    """The beginning of a first step, in which that tool changes the file."""
    return Step(id="a", tool=tool, args={min(job.tools[tool].guide.edits): path})


def fills_templates(guide: Guide) -> bool:
    return "templates" in guide.called_for_by


def judges_items(guide: Guide) -> bool:
    return "remarks" in guide.called_for_by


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
