"""Tidies a list or a table by code, and leaves every other character of it as it was."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable

from planloop_contracts.base import PlanloopError
from planloop_contracts.words import plain_words
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.cells import csv_text
from planloop_workspace.tables.column import MISSING
from planloop_workspace.tables.formats import CLEANING_ACTIONS
from planloop_workspace.tables.header import cell_kind
from planloop_workspace.tables.layout import Layout
from planloop_workspace.tables.model import HIDDEN
from planloop_workspace.tables.parts import LINE, open_parts

Rows = list[list[str]]
_FORMS = {
    "email": re.compile(r"[\w+'%-]+(?:\.[\w+'%-]+)*@(?:[^\W_](?:[\w-]*[^\W_])?\.)+[^\W\d_]{2,}"),
    "url": re.compile(r"(?:https?://|www\.)[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]\S*)?", re.IGNORECASE),
    "date": re.compile(r"\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])(?:[ T].*)?|\d\d?[./]\d\d?[./]\d{4}"),
    "number": re.compile(r"[-+]?[$€£]?(?:\d{1,6}|\d+[.,][\d.,]*\d)%?"),
    "phone": re.compile(r"\+?(?:[ ().-]*\d){7,15}"),
}
_CASES: dict[str, Callable[[str], str]] = {"lowercase": str.lower, "uppercase": str.upper, "titlecase": str.title}


@tool(effects="none", uses_files=True)
async def clean_list(step: StepContext, path: str | list[str], actions: list[str]) -> str:
    """Trims a list or a table, applies actions such as "dedupe email" or "sort name", and returns it as CSV."""
    header, rows = await _stacked(step, [path] if isinstance(path, str) else path)
    wanted = [_parsed(action, header) for action in actions]
    for verb in CLEANING_ACTIONS:
        if places := list(dict.fromkeys(place for action, some in wanted if action == verb for place in some)):
            before, rows = len(rows), await asyncio.to_thread(_apply, verb, rows, places)
            step.log(f"{verb} {', '.join(header[place] for place in places)}: {before - len(rows)} rows dropped")
    if header == [LINE]:
        header = [_form_of(rows, 0) or LINE]
    return csv_text([header, *rows])


async def _stacked(step: StepContext, paths: list[str]) -> tuple[list[str], Rows]:
    """The rows of them all, in the order of the first one's columns."""
    if not paths:
        raise PlanloopError("bad_arguments", "path: name at least one file")
    header: list[str] = []
    rows: Rows = []
    for name in dict.fromkeys(map(step.files.find, paths)):
        data = await step.files.read(name)
        columns, own, remarks = await asyncio.to_thread(_read, name, data, step.settings.legacy_encoding)
        if sorted(header := header or columns) != sorted(columns):
            difference = f"{name} has the columns {', '.join(columns)}, and {paths[0]} has {', '.join(header)}"
            raise PlanloopError("bad_arguments", f"path: {difference}")
        for remark in remarks:
            step.warn(remark)
        step.cite(name, f"all {len(own):,} rows")
        places = [columns.index(column) for column in header]
        rows += own if columns == header else [[row[place] for place in places] for row in own]
    return header, rows


def _read(name: str, data: bytes, legacy_encoding: str) -> tuple[list[str], Rows, list[str]]:
    source = next(iter(open_parts(name, data, legacy_encoding, alone=True).values()))
    layout = Layout(source)
    kept = [place for place, column in enumerate(layout.columns) if not column.startswith(HIDDEN)]
    rows = [[re.sub(r"[ \t]+", " ", cells[place]) for place in kept] for _, cells in layout.data()]
    return [layout.columns[place] for place in kept], rows, source.remarks


def _parsed(action: str, header: list[str]) -> tuple[str, list[int]]:
    """The verb, and the columns that it is for: one, or all."""
    verb, _, column = action.strip().partition(" ")
    if verb not in CLEANING_ACTIONS:
        raise PlanloopError("bad_arguments", f"actions: {verb!r} is not one of {', '.join(CLEANING_ACTIONS)}")
    places = [place for place, name in enumerate(header) if name.lower() == column.lower()]
    if column and not places and len(header) > 1:
        raise PlanloopError("bad_arguments", f"actions: no column {column!r} (there are: {', '.join(header)})")
    return verb, places or list(range(len(header)))


def _apply(verb: str, rows: Rows, places: list[int]) -> Rows:
    if verb in _CASES:
        return [[_CASES[verb](cell) if n in places else cell for n, cell in enumerate(row)] for row in rows]
    forms = {place: _form_of(rows, place) for place in places}
    if verb.startswith("sort"):
        return sorted(rows, key=lambda row: [_order(row[n], forms[n]) for n in places], reverse=verb != "sort")
    if verb.startswith("drop"):
        return [
            row for row in rows if all(_is_valid(row[n], forms[n] if verb == "drop_invalid" else None) for n in places)
        ]
    kept: dict[object, int] = {}
    for number, row in enumerate(rows):
        key = tuple(re.sub(r"\D", "", row[n]) if forms[n] == "phone" else row[n].casefold() for n in places)
        # Rows with no key are not known to be the same.
        if key not in kept or verb == "dedupe_keep_last":
            kept[key if any(key) else number] = number
    return [rows[number] for number in sorted(kept.values())]


def _form_of(rows: Rows, place: int) -> str | None:
    """What most of a column's values are."""
    cells = [row[place] for row in rows[:2000] if row[place]]
    forms = Counter(next((name for name, form in _FORMS.items() if form.fullmatch(cell)), None) for cell in cells)
    return next((name for name, count in forms.most_common() if name and 3 * count > len(cells)), None)


def _is_valid(cell: str, form: str | None) -> bool:
    if form == "number":
        return cell_kind(cell) == "number"
    return bool(_FORMS[form].fullmatch(cell) if form else cell and not re.fullmatch(MISSING, cell))


def _order(cell: str, form: str | None) -> tuple[float, str, str]:
    """Numbers by their size, and text whatever its case and accents."""
    number = re.fullmatch(r"-?\d+(?:\.\d+)?", re.sub(r"[$€£%]|,(?=\d{3})", "", cell).replace(",", "."))
    plain = cell.lower() if cell.isascii() else " ".join(plain_words(cell))
    return float(number[0]) if number and form == "number" else float("inf"), plain, cell
