"""A table from documents. A small model reads them one by one, or makes its rows up."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import guide_of
from planloop_planner.turns.steps import result_of
from planloop_workspace.tables.formats import is_table_only


def check_extraction(turn: Turn, job: PlanJob, look: Look) -> Iterator[Narrowing]:
    """For faulty steps that are to make a table, in a folder that has none. The next try extracts it, and saves it."""
    extractor = next((name for name, tool in job.tools.items() if tool.guide.extracts), None)
    made = [each.what for each in turn.wanted if each.kind == "make"]
    has_documents = "texts" in look.holds and len(job.files.manifest) > 1
    if job.finished or not (extractor and has_documents and len(made) == 1 and is_table_only(made[0])):
        return
    if any(map(is_table_only, job.files.manifest)) or any(guide_of(step, job).extracts for step in turn.steps):
        return
    savers = ((name, tool.guide) for name, tool in job.tools.items() if tool.guide.listing == "standing")
    for name, guide in [(name, guide) for name, guide in savers if guide.tables and guide.can_make(made[0])][:1]:
        save = Step(id="b", tool=name, args={min(guide.makes): made[0], guide.tables[0]: result_of("a")})
        # Where the documents lie together, there is nothing to choose, and a small model would garble their list.
        folders = {f"{PurePosixPath(path).parent}/" for path in job.files.manifest}
        given: dict[str, JsonValue] = {job.tools[extractor].guide.reads[0]: min(folders)} if len(folders) == 1 else {}
        yield Narrowing(
            f"get the rows with {extractor}, from all the documents",
            f"The rows of {made[0]} are not extracted from the documents, so check them.",
            fewest_steps=2,
            begins=Step(id="a", tool=extractor, args=given),
            goes_on=(save,),
            wants=tuple(turn.wanted),
        )
