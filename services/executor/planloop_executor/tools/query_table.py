"""A question on tables: code describes them, the model writes one SELECT, and code checks it."""

import re
from contextlib import suppress
from dataclasses import dataclass

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.query_checks import (
    asks_for_low,
    doubts,
    filter_values,
    grouping_hints,
    is_grounded,
    query_in,
    ranking_of,
    with_name,
)
from planloop_executor.tools.query_context import Mentions, describe, find_mentions, table_names
from planloop_executor.tools.query_views import EITHER_OR, View, change_hints, view_of
from planloop_executor.tools.sql import QueryResult, open_tables
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.cells import cell_text, csv_text
from planloop_workspace.tables.model import Cell

_TEMPERATURES = (0.0, 0.0, 0.6)
_MAX_TOKENS = 300
_MAX_TIES = 20
_MAX_CITED_FILES = 100
_MARGIN = re.compile(
    r"\bby how\b|\bhow (?:much|many)\b.*\b(?:more|less|fewer|higher|lower)\b|\bdiffer|\bgap\b|\bcompare|" + EITHER_OR,
    re.I,
)
_EMPTY = "No rows matched. Filter only on what the question names, with values as the table spells them."


@dataclass(frozen=True)
class _Attempt:
    sql: str
    result: QueryResult
    doubts: list[str]


@tool(effects="none", uses_model=True, uses_files=True)
async def query_table(step: StepContext, path: str | list[str], question: str, csv: bool = False) -> str:
    """Answers a question on a table file, a glob of them, or a list of related tables."""
    if not (paths := [path] if isinstance(path, str) else list(dict.fromkeys(path))):
        raise PlanloopError("bad_arguments", "path: name at least one table")
    async with open_tables(step, table_names(paths)) as database:
        view = await view_of(database, question)
        best = await _best_attempt(step, view, question)
        for table in view.tables.values():
            for name in table.files[:_MAX_CITED_FILES]:
                step.cite(name, view.in_full(best.sql))
    if best.doubts:
        step.warn(f"The query of step {step.step_id} may not fit its question: {best.sql} ({best.doubts[0]})")
    rows = [[_tidy(cell) for cell in row] for row in best.result.rows]
    if csv:
        return csv_text([best.result.columns, *rows])
    margin = _margin(best.result.columns, rows, question) if _MARGIN.search(question) else None
    return margin or _text(best.result.columns, rows)


async def _best_attempt(step: StepContext, view: View, question: str) -> _Attempt:
    mentions = await find_mentions(view, question)
    tables = describe(view.tables, mentions)
    attempts: list[_Attempt] = []
    hints = [*change_hints(question, view)] or [*grouping_hints(question, view.tables)]
    failure = ""
    for number, temperature in enumerate(_TEMPERATURES):
        hint = "".join(f"\nHint: {hint}" for hint in dict.fromkeys(hints))
        prompt = load_prompt(__package__, "query").fill(tables=tables, question=question, hint=hint)
        reply = await step.model.ask(prompt, role="code", max_tokens=_MAX_TOKENS, temperature=temperature, seed=number)
        sql = with_name(query_in(reply.text, view.tables, mentions), question, view.tables)
        if any(attempt.sql == sql for attempt in attempts):
            break
        try:
            if reply.truncated:
                raise PlanloopError("sql_error", "The query was too long.")
            attempt = await _attempt(view, sql, question, mentions, attempts)
        except PlanloopError as error:
            if error.code != "sql_error":
                raise
            failure = f"{sql}: {error.message}"
            hints.append(f"Avoid this error: {' '.join(error.message.split('LINE ')[0].split())[:200]}")
            continue
        if not attempt.doubts:
            return attempt
        attempts.append(attempt)
        hints += attempt.doubts
    if not attempts:
        raise PlanloopError("sql_error", f"the model wrote no query that runs; its last was {failure}")
    return min(attempts, key=lambda attempt: len(attempt.doubts))


async def _attempt(view: View, sql: str, question: str, mentions: Mentions, earlier: list[_Attempt]) -> _Attempt:
    result = await _ranked_in_full(view, sql, with_runner_up=bool(_MARGIN.search(question))) or await view.query(sql)
    found = list(doubts(sql, question, view.tables, mentions))
    if not re.search(r"\bFROM\b", sql, re.I):
        found.append("Read the answer from the table.")
    if _is_empty(result.rows) or (result.rows == [[0]] and re.search(r"\bWHERE\b", sql, re.I)):
        found.append(_EMPTY)
    # Leaving out what the question asks about would cure an empty result with a wrong one.
    asked = (v for attempt in earlier for v in filter_values(attempt.sql) if is_grounded(v, question))
    found += [f"The question is about '{v}'." for v in dict.fromkeys(asked) if not is_grounded(v, sql)]
    return _Attempt(sql, result, found)


async def _ranked_in_full(view: View, sql: str, with_runner_up: bool) -> QueryResult | None:
    """A ranking's result, with the figure that it is ranked by, and with every row that ties for first place."""
    if not (ranking := ranking_of(sql)) or ranking.key.isdecimal():
        return None
    with suppress(PlanloopError):
        limit = _MAX_TIES if ranking.limit == 1 else ranking.limit
        wide = await view.query(f"SELECT {ranking.columns}, {ranking.key}{ranking.rest}{limit}")
        rows = [row for row in wide.rows if ranking.limit != 1 or _tidy(row[-1]) == _tidy(wide.rows[0][-1])]
        if with_runner_up and len(rows) == 1 and not re.search(r"\w\s*\)?\s-\s|_change", sql):
            rows = wide.rows[:2]
        is_shown = any(all(row[n] == row[-1] for row in rows) for n in range(len(wide.columns) - 1))
        end = -1 if is_shown else None
        kept = [row[:end] for row in rows]
        if ranking.limit == 1:
            kept = [list(row) for row in dict.fromkeys(map(tuple, kept))]
        return QueryResult(wide.columns[:end], kept)
    return None


def _is_empty(rows: list[list[Cell]]) -> bool:
    return all(cell is None for row in rows for cell in row)


def _tidy(cell: Cell) -> Cell:
    """Without the noise that sums of floats leave."""
    if not isinstance(cell, float):
        return cell
    return round(cell, 4) if abs(cell) >= 1 else float(f"{cell:.6g}")


def _margin(columns: list[str], rows: list[list[Cell]], question: str) -> str | None:
    """Two figures and the gap between them, which a model's query tends to leave out."""
    match rows:
        case [[str(one), int() | float() as first], [str(other), int() | float() as second]]:
            label = f"{columns[1]}: "
        case [[int() | float() as first, int() | float() as second]] if not re.search("diff|change", " ".join(columns)):
            label, (one, other) = "", columns
        case _:
            return None
    is_low = asks_for_low(question)
    winner = one if (first < second) == is_low else other
    verdict = f"{winner} is {'lower' if is_low else 'higher'} by {cell_text(_tidy(abs(first - second)))}"
    figures = f"{label}{one} {cell_text(first)}, {other} {cell_text(second)}"
    return f"{'They are equal' if first == second else verdict} ({figures})"


def _text(columns: list[str], rows: list[list[Cell]]) -> str:
    if _is_empty(rows):
        return "No rows match."
    if len(columns) == 1:
        return "\n".join(cell_text(row[0]) for row in rows)
    if len(rows) == 1:
        return ", ".join(f"{name}: {cell_text(cell)}" for name, cell in zip(columns, rows[0], strict=True))
    return csv_text([columns, *rows])
