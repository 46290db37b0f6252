"""One table from many files. A small model reads them one by one, lists them, or makes its rows up."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_contracts.words import share_of, spells
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checks.closed import ask_for_list
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.paths import covered_by
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import files_made, guide_of, table_querier
from planloop_planner.turns.steps import paths_in, result_of
from planloop_workspace.tables.formats import is_table_only

_COLUMN = r"[^;\n]{1,40}"


def check_extraction(turn: Turn, job: PlanJob, look: Look) -> Iterator[Narrowing]:
    """For faulty steps that are to make a table, in a folder that has none. The next try extracts it, and saves it."""
    extractor = next((name for name, tool in job.tools.items() if tool.guide.extracts), None)
    made = [each.what for each in turn.wanted if each.kind == "make"]
    has_documents = "texts" in look.holds and len(job.files.manifest) > 1
    if job.finished or not (extractor and has_documents and len(made) == 1 and is_table_only(made[0])):
        return
    extracting = (step for step in turn.steps if guide_of(step, job).extracts)
    read = [path for step in extracting for path in paths_in(step, guide_of(step, job).reads)]
    if any(map(is_table_only, job.files.manifest)) or any(covered_by(path, job.files.manifest) for path in read):
        return
    # Where the documents lie together, there is nothing to choose, and a small model would garble their list.
    folders = {f"{PurePosixPath(path).parent}/" for path in job.files.manifest}
    given: dict[str, JsonValue] = {job.tools[extractor].guide.reads[0]: min(folders)} if len(folders) == 1 else {}
    hint = f"get the rows with {extractor}, from all the documents"
    warning = f"The rows of {made[0]} are not extracted from the documents, so check them."
    yield then_saved(Narrowing(hint, warning, begins=Step(id="a", tool=extractor, args=given)), made[0], turn, job)


def glues_a_table(turn: Turn, job: PlanJob) -> bool:
    """Whether a step saves a table that it strings together from several results, of which none is a table's."""
    of_tables = {step.id for step in (*job.finished, *turn.steps) if guide_of(step, job).tables}
    saved = (set(step.steps_read()) for step in turn.steps if any(map(is_table_only, files_made(step, job))))
    return job.model.profile.terse and any(len(results) > 1 and not results & of_tables for results in saved)


async def check_columns(turn: Turn, job: PlanJob) -> AsyncIterator[Narrowing]:
    """As it plans an extraction, a small model leaves out a column that the goal names."""
    step = next((each for each in turn.steps if guide_of(each, job).extracts), turn.steps[0])
    columns = step.args.get(argument := guide_of(step, job).extracts or "")
    if job.finished or step.steps_read() or not (isinstance(columns, list) and job.model.profile.has("parts")):
        return
    listed = map(str.strip, await ask_for_list(job, "columns", _COLUMN))
    named = [each for each in listed if each and spells(job.goal, each)]
    lacking = [each for each in named if not share_of(each, " ".join(map(str, columns)))]
    if lacking and len(named) > len(columns):
        begins = Step(id="a", tool=step.tool, args=step.args | {argument: list[JsonValue](named)})
        hint, warning = f"{argument} lacks {lacking[0]}", f'The table has no column for "{lacking[0]}".'
        narrowing = Narrowing(hint, warning, fewest_steps=1, begins=begins)
        saved = _made_from(step, turn, job)
        yield then_saved(narrowing, saved[0], turn, job) if saved else narrowing


def check_names_as_rows(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """To join tables, a small model lists their files and saves that list."""
    first, guide = turn.steps[0], guide_of(turn.steps[0], job)
    globs = [path for path in paths_in(first, guide.reads) if "*" in path and is_table_only(path)]
    saved = _made_from(first, turn, job)
    gives_rows = guide.request or guide.tables or guide.by_lines or not job.model.profile.has("checklist")
    if globs and saved and is_table_only(saved[0]) and not gives_rows and (query := table_querier(job)):
        hint = f"step {first.id} gives only the files' names; for their rows, use {query.name}"
        warning = f"The model first meant to save just the names of {globs[0]}, so check what {saved[0]} holds."
        begins = Step(id="a", tool=query.name, args={query.guide.reads[0]: [globs[0]]})
        yield then_saved(Narrowing(hint, warning, begins=begins, lingers=True), saved[0], turn, job)


def _made_from(source: Step, turn: Turn, job: PlanJob) -> list[str]:
    """The files that the turn makes from that step's result."""
    return [path for step in turn.steps if source.id in step.steps_read() for path in files_made(step, job)]


def then_saved(narrowing: Narrowing, path: str, turn: Turn, job: PlanJob) -> Narrowing:
    """With a second step, which saves the first one's table."""
    saves: tuple[Step, ...] = ()
    for name, tool in job.tools.items():
        if (guide := tool.guide).listing == "standing" and guide.tables and guide.can_make(path):
            saves = (Step(id="b", tool=name, args={min(guide.makes): path, guide.tables[0]: result_of("a")}),)
            break
    return replace(narrowing, fewest_steps=2, goes_on=saves, wants=tuple(turn.wanted) or None)
