"""A query's result, as an answer: in full, rounded, worded, and with the rows that it rests on."""

import re
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

from planloop_contracts.base import PlanloopError
from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_checks import condition_of
from planloop_executor.tools.tables.query_hints import asks_for_low
from planloop_executor.tools.tables.query_repairs import ranking_of
from planloop_executor.tools.tables.query_shapes import EITHER_OR
from planloop_executor.tools.tables.query_view import View
from planloop_executor.tools.tables.sql import QueryResult
from planloop_runtime.worker.context import StepContext
from planloop_workspace.tables.cells import cell_text, csv_text
from planloop_workspace.tables.formats import format_of
from planloop_workspace.tables.model import FILE_COLUMN, PLACE, Cell

_MAX_TIES = 20
_MAX_CITED_FILES = 100
_CITED_ROWS = 8
_MARGIN = rf"by how|how (?:much|many)\b.*\b(?:more|less|fewer|higher|lower)|differ\w*|gap|compare\w*|{EITHER_OR}"
_PLACES = {"zero": 0, "no": 0, "one": 1, "two": 2, "three": 3, "four": 4}
_UNITS: dict[str | None, str] = {"json": "record", "spreadsheet": "row"}


async def result_of(view: View, sql: str, question: Question) -> QueryResult:
    result = await _ranked_in_full(view, sql, with_runner_up=bool(question.says(_MARGIN))) or await view.query(sql)
    # A column that was renamed to tell it from another gets its own name back, unless the question uses the new one.
    stored = {new: old for r in view.relations.values() for new, old in r.stored.items() if new not in question.text}
    restored = [stored.get(name, re.sub(r'^CAST\("?(\w+)"? AS \w+\)$', r"\1", name)) for name in result.columns]
    columns = [old if restored.count(old) == 1 else new for old, new in zip(restored, result.columns, strict=True)]
    places = _decimals_asked(question)
    # A figure that stands in the table has no noise, and may be on its way back into the file.
    own = [places is None and view.column_named(name) is not None for name in result.columns]
    rows = [[c if is_own else _tidy(c, places) for c, is_own in zip(row, own, strict=True)] for row in result.rows]
    return replace(result, columns=columns, rows=rows)


async def _ranked_in_full(view: View, sql: str, with_runner_up: bool) -> QueryResult | None:
    """A ranking's result, with the figure that it is ranked by, and with every row that ties for first place."""
    if not (ranking := ranking_of(sql)) or ranking.key.isdecimal():
        return None
    with suppress(PlanloopError):
        limit = _MAX_TIES if ranking.limit == 1 else ranking.limit
        is_alias = re.search(rf"\bAS {re.escape(ranking.key)}(?!\w)", ranking.columns, re.I)
        key = re.search(rf"(?:^|, )((?:(?!, ).)+) AS {re.escape(ranking.key)}$", ranking.columns) if is_alias else None
        added = "" if key else f", {ranking.key}"
        wide = await view.query(f"SELECT {ranking.columns}{added}{ranking.rest}{limit}")
        rows = [row for row in wide.rows if ranking.limit != 1 or _tidy(row[-1]) == _tidy(wide.rows[0][-1])]
        if with_runner_up and len(rows) == 1 and not re.search(r"\w\s*\)?\s-\s|_change", sql):
            rows = wide.rows[:2]
        is_shown = added and any(all(row[n] == row[-1] for row in rows) for n in range(len(wide.columns) - 1))
        end = -1 if is_shown else None
        kept = [row[:end] for row in rows]
        if ranking.limit == 1:
            kept = [list(row) for row in dict.fromkeys(map(tuple, kept))]
        return replace(wide, columns=wide.columns[:end], kinds=wide.kinds[:end], rows=kept)
    return None


def is_empty(result: QueryResult) -> bool:
    return all(cell is None for row in result.rows for cell in row)


def _decimals_asked(question: Question) -> int | None:
    if asked := question.says(rf"(\d|{'|'.join(_PLACES)})[ -](?:decimals?|dp)"):
        return int(_PLACES.get(asked[1].lower(), asked[1]))
    return 0 if question.says("nearest (?:whole|integer)") else 2 if question.says("nearest cent") else None


def _tidy(cell: Cell, places: int | None = None) -> Cell:
    """Without the noise that sums of floats leave."""
    if not isinstance(cell, float) or not abs(cell) < 1e15:
        return cell
    if places is not None:
        return float(Decimal(cell_text(cell)).quantize(Decimal(10) ** -places, ROUND_HALF_UP))
    return round(cell, 4) if abs(cell) >= 1 else float(f"{cell:.6g}")


def in_words(result: QueryResult, question: Question) -> str:
    columns, rows = result.columns, result.rows
    if columns == ["earlier", "later"] and (change := _change(rows)):
        return change
    if question.says(_MARGIN) and (margin := _margin(columns, rows, question)):
        return margin
    if len(columns) == 1:
        return "\n".join(cell_text(row[0]) for row in rows)
    if len(rows) == 1:
        return ", ".join(f"{name}: {cell_text(cell)}" for name, cell in zip(columns, rows[0], strict=True))
    return csv_text([columns, *rows])


def _change(rows: list[list[Cell]]) -> str | None:
    """The prompt has the model select the two figures, since it gets the brackets of a percentage wrong."""
    match rows:
        case [[int() | float() as earlier, int() | float() as later]] if earlier:
            share, gap = (cell_text(_tidy(abs(each))) for each in (100 * (later - earlier) / earlier, later - earlier))
            verb = "rose" if later >= earlier else "fell"
            return f"It {verb} by {share}%, or {gap}: from {cell_text(earlier)} to {cell_text(later)}"
    return None


def _margin(columns: list[str], rows: list[list[Cell]], question: Question) -> str | None:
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


async def cite(step: StepContext, view: View, sql: str) -> None:
    """Each file with the query. The table that it reads also gets the rows that pass its filter."""
    named, links = view.named_in(sql), view.links_for(sql)
    rows = await _rows_by_file(view, named[0], condition_of(sql)) if named else None
    for name in dict.fromkeys([*named, *(link.one for link in links)]):
        how = next((f"joined on {link}" for link in links if link.one == name and name not in named), sql)
        found = rows if rows and name == named[0] else dict.fromkeys(view.tables[name].files, "")
        for path, places in list(found.items())[:_MAX_CITED_FILES]:
            step.cite(path, f"{places}: {how}" if places else how)


async def _rows_by_file(view: View, name: str, condition: str) -> dict[str, str] | None:
    table = view.tables[name]
    with suppress(PlanloopError):
        file = FILE_COLUMN if len(table.files) > 1 else "''"
        counted = f"count(*), min({PLACE}), max({PLACE}), array_to_string(min({PLACE}, {_CITED_ROWS}), ', ')"
        query = f"SELECT {file}, {counted} FROM {name} WHERE {condition or 'true'} GROUP BY 1 ORDER BY 1"
        found = {}
        for path, count, first, last, some in (await view.query(query, quiet=True)).rows:
            path, count = str(path or table.files[0]), int(count or 0)
            more = f" and {count - _CITED_ROWS:,} more" if count > _CITED_ROWS else ""
            places = f"{some}{more}" if condition or count == 1 else f"{first}-{last}"
            found[path] = f"{_UNITS.get(format_of(path), 'line')}{'s' * (count > 1)} {places}"
        return found if found.keys() <= set(table.files) else None
    return None
