"""A question on tables: code describes them, the model writes one SELECT, and code checks it."""

import re
from contextlib import AsyncExitStack
from functools import partial
from itertools import chain

from planloop_contracts.base import PlanloopError
from planloop_executor.support.questions import Question, understand
from planloop_executor.support.replies import NOT_IN_FILES
from planloop_executor.tools.tables.query_checks import (
    doubts,
    filter_values,
    inferred_filters,
    is_known,
    reads_nothing,
    stand_in,
    unasked_words,
    without_inventions,
)
from planloop_executor.tools.tables.query_context import Mentions, describe, find_mentions, table_names, view_of
from planloop_executor.tools.tables.query_figures import with_figure_as_asked
from planloop_executor.tools.tables.query_hints import first_hints, likely_groups
from planloop_executor.tools.tables.query_reading import agrees, read_answer, whole_table
from planloop_executor.tools.tables.query_refusals import (
    QUERY,
    QUERY_OR_REFUSAL,
    absent_thing,
    holds_the_figure,
    refusal_in,
)
from planloop_executor.tools.tables.query_repairs import repaired
from planloop_executor.tools.tables.query_results import cite, in_words, is_empty, result_of
from planloop_executor.tools.tables.query_view import View
from planloop_executor.tools.tables.query_votes import Attempt, Tries
from planloop_executor.tools.tables.sql import QueryResult, open_tables, table_files
from planloop_executor.tools.texts.query_texts import answer_from_texts
from planloop_reasoning.asking import together
from planloop_runtime.inference.attempt import Reply
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import Origin
from planloop_workspace.tables.cells import csv_text

_TEMPERATURES = (0.0, 0.0, 0.6)
_VOTERS, _VOTING_TEMPERATURE = 2, 0.6
_MAX_TOKENS = 240
_ENDS = [";\n", "; --"]
# A model may go on to comment on its query. Where these cut a query short, the next try is without them.
_FIRST_ENDS = [";", "\n\n"]
_EMPTY = "No rows matched. Filter only on what the question names, with values as the table spells them."
_CALCULATES = re.compile(r"\b(?:SUM|AVG|MEDIAN|COUNT|MAX|MIN)\(|\bORDER BY\b|[\w)] [-<>/]=? [\w(]", re.IGNORECASE)


@tool(effects="none", uses_model=True, uses_files=True)
async def query_table(
    step: StepContext,
    path: str | list[str],
    question: str,
    csv: bool = False,
    related: list[str] | None = None,
    notes: str = "",
    or_texts: bool = False,
) -> str:
    """Answers a question on a table, log or JSON file, a glob of them, or a list of related tables."""
    if not (paths := [path] if isinstance(path, str) else list(dict.fromkeys(path))):
        raise PlanloopError("bad_arguments", "path: name at least one table")
    asked = await understand(step, question)
    async with AsyncExitStack() as stack:
        view = await _open(stack, step, paths, related or [], asked)
        tries = await _try_queries(step, view, asked, notes, csv)
        await _judge_stand_in(step, tries, asked)
        best = tries.best
        is_fruitless = not best or is_empty(best.result) or reads_nothing(best.sql, view)
        if or_texts and is_fruitless and not (told := await answer_from_texts(step, asked)).startswith(NOT_IN_FILES):
            return told
        table = None if csv or notes or (best and _is_beyond_reading(best)) else await whole_table(view)
        reading = await read_answer(step, table, asked) if table else None
        if reading and not _query_stands(step, best, reading):
            step.cite(view.tables["t"].files[0], "the whole table")
            return reading
        if best:
            await cite(step, view, best.sql)
            if rival := tries.rival:
                step.warn(f"Two queries disagree in step {step.step_id}: {best.sql} was used, and not {rival.sql}")
            if not (reading and agrees(reading, best.result)):
                _warn_of_doubts(step, view, best, _with_rules(asked, step, notes))
            named = view.named_in(best.sql)
            files = list(dict.fromkeys(chain(*(view.tables[name].files for name in named))))
            step.table = best.result.typed(Origin(files=files, parts=best.result.tables, as_lines=True, tidied=True))
            return _answer(view, best, asked, csv=csv)
    if not tries.missing:
        raise PlanloopError("sql_error", f"the model wrote no query that runs; its last was {tries.failure}")
    columns = ", ".join(dict.fromkeys(column.name for column in view.columns))
    step.warn(f"Step {step.step_id} found no column for {tries.missing} among: {columns[:400]}.")
    return f"{NOT_IN_FILES}: they have no column for {tries.missing}."


async def _open(
    stack: AsyncExitStack, step: StepContext, paths: list[str], related: list[str], asked: Question
) -> View:
    """A table that is only perhaps related must not fail the step by being unreadable."""
    names = table_names(list(dict.fromkeys([*paths, *related])))
    try:
        database = await stack.enter_async_context(open_tables(step, names, for_questions=True))
    except PlanloopError:
        if not related:
            raise
        return await _open(stack, step, paths, [], asked)
    return await view_of(database, asked, {name for path in paths for name in table_files(step, path)})


def _with_rules(question: Question, step: StepContext, notes: str) -> Question:
    """A filter that a note or a person's correction calls for is no invention."""
    rules = " ".join([notes, *step.notes]).strip()
    return Question(f"{question.text} {rules}", question.english) if rules else question


async def _try_queries(step: StepContext, view: View, question: Question, notes: str, is_saved: bool) -> Tries:
    mentions = await find_mentions(view, question)
    tables = await describe(view, question, mentions) + (notes and f"\nNotes: {notes}")
    known = _with_rules(question, step, notes)
    sources = chain(*(table.files for table in view.tables.values()), *mentions.values())
    shown = question.as_shown(sources, is_saved)
    tries, hints, insists = Tries(), first_hints(question, view, mentions), False
    said: list[str] = []

    async def tried(replies: list[Reply]) -> list[list[str]]:
        """The hints that each new query gives rise to."""
        before, news = {attempt.sql for attempt in tries.attempts}, []
        for reply in replies:
            sql = await with_figure_as_asked(await repaired(reply.text, view, question), question, view, mentions)
            if (sql := without_inventions(sql, known, view)) not in before:
                news.append(await _try(tries, sql, reply.truncated, view, question, known, mentions))
        return news

    for number, temperature in enumerate(_TEMPERATURES):
        hint = "".join(f"\nHint: {hint}" for hint in dict.fromkeys(hints))
        prompt = load_prompt(__package__, "query").fill(tables=tables, question=shown, hint=hint)
        pattern = QUERY if insists and "MISSING" not in hint else QUERY_OR_REFUSAL
        first, *others = replies = await _samples(step.model, prompt, pattern, number, temperature)
        said += (reply.text for reply in replies)
        queries = [other for other in others if "MISSING" not in other.text]
        if (named := refusal_in(first.text)) is not None:
            if (absent := absent_thing([reply.text for reply in replies], question, view)) or number:
                lacking = absent or named or "that"
                is_believed = not tries.attempts or question.mentions(lacking)
                if others and queries == others and not all(await tried(queries)):
                    step.warn(f"One of the samples of step {step.step_id} found no column for {lacking}.")
                    break
                tries.missing = lacking if is_believed and not view.column_named(lacking) else None
                break
            insists = True
            hints.append("The columns shown are enough.")
            if guess := likely_groups(question, view, [name for name in mentions if mentions[name]]):
                hints[-1] = f"GROUP BY {guess[1]}, which is the {guess[0]}."
                step.warn(f"Step {step.step_id} took the column {guess[1]} for the {guess[0]}.")
            continue
        if not (news := await tried([first, *queries])) or not all(news):
            break
        # With no sound query, the one sample that saw what is missing is believed.
        if unheld := absent_thing(["", *(other.text for other in others)], question, view):
            tries.missing = unheld
            break
        hints += news[0]
    if not tries.attempts:
        tries.missing = tries.missing or next(
            filter(None, (absent_thing([text], question, view) for text in said)), None
        )
    return tries


async def _judge_stand_in(step: StepContext, tries: Tries, question: Question) -> None:
    if not (swapped := tries.best and tries.best.stand_in):
        return
    figure, column = swapped
    if await holds_the_figure(step.model, column, question):
        step.warn(f"Step {step.step_id} took the column {column} for the {figure}.")
    else:
        tries.missing = figure


async def _samples(model: Model, prompt: Prompt, pattern: str, number: int, temperature: float) -> list[Reply]:
    """Where further samples are nearly free, they vote."""
    heats = [temperature, *[_VOTING_TEMPERATURE] * (model.profile.samples - 1)]
    ask = partial(model.ask, prompt, role="code", max_tokens=_MAX_TOKENS, pattern=pattern)
    ends = _ENDS if number else _FIRST_ENDS
    return await together(ask(stop=ends, temperature=heat, seed=number + 10 * n) for n, heat in enumerate(heats))


async def _try(
    tries: Tries, sql: str, is_cut: bool, view: View, question: Question, known: Question, mentions: Mentions
) -> list[str]:
    """Returns hints for the next try, and none for a sound query."""
    if same := next((attempt for attempt in tries.attempts if attempt.sql == sql), None):
        tries.attempts.append(same)
        return same.doubts
    try:
        if is_cut:
            raise PlanloopError("sql_error", "The query was too long.")
        result = await result_of(view, sql, question)
    except PlanloopError as error:
        if error.code != "sql_error":
            raise
        tries.failure = f"{sql}: {error.message}"
        return [_hint_from(error.message, question, view)]
    found = [*doubts(sql, known, view, mentions), *_doubts_of_result(sql, result, question, tries.attempts)]
    tries.attempts.append(Attempt(sql, result, found, stand_in(sql, question, view), unasked_words(sql, known)))
    return found


def _hint_from(error: str, question: Question, view: View) -> str:
    invented = re.search(r'column (?:named )?"([^"]+)"', error)
    if invented and question.mentions(invented[1]) and not is_known(invented[1], view):
        return f"There is no column {invented[1]}. If no other holds it, reply MISSING."
    if "More than one row returned by a subquery" in error:
        return "Use no subquery."
    return f"Avoid this error: {' '.join(re.split('LINE |Candidate', error)[0].split())[:200]}"


def _doubts_of_result(sql: str, result: QueryResult, question: Question, earlier: list[Attempt]) -> list[str]:
    found = []
    if is_empty(result) or (result.rows == [[0]] and re.search(r"\bWHERE\b", sql, re.I)):
        found.append(_EMPTY)
    is_figures = len(result.rows) > 3 and all(isinstance(cell, int | float) for cell in result.rows[0])
    if is_figures and question.says("how (?:much|many)") and not question.says("each|per|every|by"):
        found.append("The answer is one figure, so use SUM or COUNT.")
    # Leaving out what the question asks about would cure an empty result with a wrong one.
    asked = (v for attempt in earlier for v in filter_values(attempt.sql) if question.mentions(v))
    return found + [f"The question is about '{v}'." for v in dict.fromkeys(asked) if not Question(sql, sql).mentions(v)]


def _is_beyond_reading(attempt: Attempt) -> bool:
    """A model cannot add up a column, or copy out a long result."""
    return not attempt.doubts and (len(attempt.result.rows) > 3 or bool(re.search(r"(?:SUM|AVG)\(", attempt.sql, re.I)))


def _query_stands(step: StepContext, attempt: Attempt | None, reading: str) -> bool:
    """Where the two disagree, a sound query is trusted to calculate, and the reading to look a thing up."""
    if not attempt or is_empty(attempt.result):
        step.warn(f"Step {step.step_id} found no query for its question, so its answer comes from reading alone.")
        return False
    if agrees(reading, attempt.result):
        return True
    stands = not attempt.doubts and bool(_CALCULATES.search(attempt.sql))
    queried = csv_text(attempt.result.rows[:5]).replace("\n", "; ")
    step.warn(
        f"Two methods disagree in step {step.step_id}: reading the table gives {reading[:100]!r}, "
        f"and the query {attempt.sql} gives {queried[:100]!r}. The answer is the {'second' if stands else 'first'}."
    )
    return stands


def _warn_of_doubts(step: StepContext, view: View, best: Attempt, question: Question) -> None:
    inferred = [f"The question does not name {value!r}." for value in inferred_filters(best.sql, question, view)]
    if unsure := [*best.doubts, *inferred]:
        step.warn(f"The query of step {step.step_id} may not fit its question: {best.sql} ({unsure[0]})")


def _answer(view: View, best: Attempt, question: Question, *, csv: bool) -> str:
    if csv:
        return csv_text([best.result.columns, *best.result.rows])
    unknown = [value for value in filter_values(best.sql) if not is_known(value, view)]
    if is_empty(best.result) or (_EMPTY in best.doubts and unknown and best.result.rows == [[0]]):
        return f"{NOT_IN_FILES}: no rows match."
    return in_words(best.result, question)
