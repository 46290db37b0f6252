"""A document on a query's result. A small model saves it with a tool for tables, or writes it without the result."""

from collections.abc import Iterator

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_planner.job import PlanJob
from planloop_planner.turns.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import files_made, guide_of, sources_of
from planloop_planner.turns.steps import GOAL, has_effects, result_of, writes_reports


def check_report(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """The next try keeps the query, and hands its result and the goal to the tool that writes reports."""
    writer = next(filter(writes_reports, job.tools.values()), None)
    first, *later = turn.steps
    is_query = "tables" in guide_of(first, job).needs and not has_effects(first, job)
    if job.finished or not (writer and is_query and job.model.profile.has("checklist")):
        return
    for step in later:
        for path in filter(writer.guide.can_make, files_made(step, job)):
            has_source = any(guide_of(each, job).reads for each in sources_of(step, turn.steps))
            if path not in job.files.manifest and not (has_source and guide_of(step, job).can_make(path)):
                args: dict[str, JsonValue] = {
                    writer.guide.writes[0]: path,
                    "request": result_of(GOAL),
                    writer.guide.tables[0]: [result_of(first.id)],
                }
                yield Narrowing(
                    f"write {path} with {writer.name}",
                    f"{path} is written without the query's result, so check that its text is not made up.",
                    fewest_steps=2,
                    begins=first,
                    goes_on=Step(id=step.id, tool=writer.name, args=args),
                    wants=tuple(turn.wanted) or None,
                )
                return
