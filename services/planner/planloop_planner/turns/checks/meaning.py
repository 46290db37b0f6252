"""Texts that are wanted for what they mean. A small model searches them for the goal's words, or copies details out."""

from collections.abc import AsyncIterator

from pydantic import JsonValue

from planloop_contracts.plan import Step
from planloop_contracts.words import spells
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checks.gathering import then_saved
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.paths import covered_by
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import guide_of, judges_items
from planloop_planner.turns.steps import GOAL, paths_in, result_of
from planloop_runtime.inference.criterion import criterion_of
from planloop_workspace.code import is_code
from planloop_workspace.tables.formats import format_of, is_table_only


async def check_words_for_meaning(turn: Turn, job: PlanJob, look: Look) -> AsyncIterator[Narrowing]:
    """The next try has each row or document judged, and saves the result if a file is wanted."""
    judge = next((tool for tool in job.tools.values() if judges_items(tool.guide)), None)
    if job.finished or not (judge and job.model.profile.has("parts") and _goes_by_words(turn, job, look)):
        return
    read = list(dict.fromkeys(path for step in turn.steps for path in paths_in(step, guide_of(step, job).reads)))
    if any(is_code(path) or format_of(path) == "log" for path in read):
        return
    criterion = await criterion_of(job.goal, job.model)
    if not criterion or (criterion.question and _extracts_named_columns(turn, job)):
        return
    given: dict[str, JsonValue] = {judge.guide.request or "": result_of(GOAL)}
    given |= {judge.guide.reads[0]: read[0]} if len(read) == 1 and covered_by(read[0], job.files.manifest) else {}
    narrowing = Narrowing(
        f"each one must be read and judged; use {judge.name}",
        "The plan goes by words, though the goal seems to be about what the texts mean, so check the result.",
        fewest_steps=1,
        begins=Step(id="a", tool=judge.name, args=given),
        wants=tuple(turn.wanted) or None,
    )
    made = [each.what for each in turn.wanted if each.kind == "make"]
    yield then_saved(narrowing, made[0], turn, job) if len(made) == 1 else narrowing


def _goes_by_words(turn: Turn, job: PlanJob, look: Look) -> bool:
    """Whether it changes nothing and puts no question to the files, but searches them, or makes a table of them."""
    guides, kinds = [guide_of(step, job) for step in turn.steps], {each.kind for each in turn.wanted}
    if any(guide.asks_the_files for guide in guides) or "change" in kinds or "code" in look.holds:
        return False
    searches = [guide.by_lines and len(guide.reads) == 1 for guide in guides]
    if "make" not in kinds:
        # Only of such a turn has `check_question_as_lines` ruled out that the goal is an ordinary question.
        return searches[0] and "texts" in look.holds
    is_for_a_table = any(each.kind == "make" and is_table_only(each.what) for each in turn.wanted)
    reads_a_pile = len(look.prose) > 1 and any(guide.extracts or guide.prose for guide in guides)
    return any(searches) or (is_for_a_table and reads_a_pile)


def _extracts_named_columns(turn: Turn, job: PlanJob) -> bool:
    """A table of the picked files' names would lack them."""
    lists = (step.args.get(guide_of(step, job).extracts or "") for step in turn.steps)
    return any(isinstance(each, list) and sum(spells(job.goal, str(name)) for name in each) > 1 for each in lists)
