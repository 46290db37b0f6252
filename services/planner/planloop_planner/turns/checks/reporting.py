"""A document on a query's result. A small model saves it with a tool for tables, or writes it without the result."""

from collections.abc import Iterator
from itertools import takewhile

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_planner.job import PlanJob
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import files_made, guide_of, sources_of
from planloop_planner.turns.steps import GOAL, has_effects, result_of


def check_report(turn: Turn, job: PlanJob) -> Iterator[Narrowing]:
    """The next try keeps the queries, and hands their results and the goal to the tool that writes reports."""
    writer = next((tool for tool in job.tools.values() if tool.guide.reports), None)
    queries = list(takewhile(lambda s: "tables" in guide_of(s, job).needs and not has_effects(s, job), turn.steps))
    if job.finished or not (writer and queries and job.model.profile.has("checklist")):
        return
    made = [(step, path) for step in turn.steps for path in files_made(step, job) if path not in job.files.manifest]
    used = {name for step in turn.steps for name in step.steps_read()}
    is_all_made = turn.wanted and all(each.kind == "make" for each in turn.wanted)
    wastes_a_query = is_all_made and len(made) == 1 and any(each.id not in used for each in queries)
    for step, path in (each for each in made if writer.guide.can_make(each[1])):
        has_source = any(guide_of(each, job).reads for each in sources_of(step, turn.steps))
        if wastes_a_query or step.id in step.steps_read() or not (has_source and guide_of(step, job).can_make(path)):
            args: dict[str, JsonValue] = {
                writer.guide.writes[0]: path,
                "request": result_of(GOAL),
                writer.guide.tables[0]: [result_of(each.id) for each in queries],
            }
            yield Narrowing(
                f"write {path} with {writer.name}",
                f"{path} is written without a query's result, so check that it is complete and not made up.",
                fewest_steps=len(queries) + 1,
                begins=queries[0],
                goes_on=(*queries[1:], Step(id=step.id, tool=writer.name, args=args)),
                wants=tuple(turn.wanted) or None,
            )
            return
