"""Tools that a small model takes for others. Where its first step is of one, a closed question settles it."""

from collections.abc import AsyncIterator

from planloop_contracts.task import Deliverable
from planloop_planner.job import PlanJob
from planloop_planner.look import Look
from planloop_planner.turns.checklist import is_named
from planloop_planner.turns.checks.closed import either
from planloop_planner.turns.checks.narrowing import Narrowing
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.sources import editing, fills_templates, guide_of, table_editors
from planloop_planner.turns.steps import acts
from planloop_workspace.tables.formats import is_table_only


async def check_question_as_lines(turn: Turn, job: PlanJob, look: Look) -> AsyncIterator[Narrowing]:
    """Whatever line a search finds, the model would take it for the answer."""
    searches = guide_of(turn.steps[0], job).by_lines and "texts" in look.holds and job.model.profile.has("parts")
    may_be_a_question = searches and not job.finished and all(each.kind == "tell" for each in turn.wanted)
    if may_be_a_question and await either(job, "lines_or_answer") == "answer":
        warning = "The plan only matches lines, though the goal seems to ask what the texts say, so check the answer."
        hint = "put the goal to the texts as a question"
        yield Narrowing(hint, warning, fewest_steps=1, opens="texts", hands_on=True)


async def check_rows_as_files(turn: Turn, job: PlanJob) -> AsyncIterator[Narrowing]:
    spec = job.tools.get(turn.steps[0].tool or "")
    if job.finished or not (spec and job.model.profile.has("parts")):
        return
    tidies = spec.guide.needs == ("files",) and spec.guide.request and acts(spec)
    if tidies and (editors := table_editors(job)) and (table := await _table_meant(turn, job)):
        hint = f"the goal is about the rows of {table}"
        warning = f"The plan works on whole files, though {hint}."
        wants = (Deliverable(kind="change", what=table), *(each for each in turn.wanted if each.kind == "tell"))
        yield Narrowing(hint, warning, fewest_steps=1, begins=editing(table, editors[0], job), wants=wants)


async def _table_meant(turn: Turn, job: PlanJob) -> str | None:
    """Told that a record has moved, or to divide a table up, the model would move files."""
    tables = list(filter(is_table_only, job.files.manifest))
    if len(tables) == 1 < sum(each.kind == "make" and is_table_only(each.what) for each in turn.wanted):
        return tables[0]
    listed = [each.what for each in turn.wanted if each.kind == "change"]
    may_be_rows = len(listed) == 1 and listed[0] in tables
    return listed[0] if may_be_rows and await either(job, "rows_or_files", table=listed[0]) == "rows" else None


async def check_question_as_letters(turn: Turn, job: PlanJob) -> AsyncIterator[Narrowing]:
    """Beside a template, a small model answers "who has not paid?" by writing to them."""
    fillers = [step.tool or "" for step in turn.steps if fills_templates(guide_of(step, job))]
    is_unnamed = not any(is_named(each, job) for each in turn.wanted)
    may_be_unasked = fillers and is_unnamed and not job.finished and job.model.profile.has("parts")
    if may_be_unasked and await either(job, "letters_or_answer") == "answer":
        warning = "The plan fills a template, though the goal seems to ask only for an answer."
        yield Narrowing("the goal is a question", warning, barred_tool=fillers[0], fewest_steps=1, wants="an answer")
