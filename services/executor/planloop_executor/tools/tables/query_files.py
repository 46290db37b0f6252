"""What the names of stacked files say about their rows, as columns: a day, a month, or a label such as a branch."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_links import singular
from planloop_executor.tools.tables.query_shapes import label_column
from planloop_executor.tools.tables.query_view import Relation
from planloop_workspace.tables.model import FILE_COLUMN, Column, Table
from planloop_workspace.tables.quoting import identifier, literal, table_name

_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(0[1-9]|1[0-2])[-_./]?(0[1-9]|[12]\d|3[01])(?!\d)")
_MONTH = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_./]?(0[1-9]|1[0-2])(?!\d)")
_PERIODS = {
    "month": r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    "quarter": r"q[1-4]",
    "year": r"(?:19|20)\d\d",
}
_ASKS_FOR_FILES = r"source|file ?names?|(?:which|what|each|per) (?:\w+ )?file|came from|name of (?:the|its|each) file"

Values = list[str]
"""One for each file."""


def with_file_columns(relation: Relation, question: Question) -> Relation:
    """The file's own name is kept out of sight, unless the question asks for it."""
    table = relation.table
    if not any(column.name == FILE_COLUMN for column in table.columns) or len(table.files) < 2:
        return relation
    taken = [column.name.lower() for column in table.columns]
    added: dict[str, tuple[Column, str]] = {}
    for wanted, values in _facts_in_names(table):
        name = next(name for name in (wanted, table_name(f"file_{wanted}", [*taken, *added])) if name not in taken)
        taken.append(name)
        column, cell = label_column(name, sorted(set(values))), f"unnest({_list(values)})"
        if wanted == "day":
            dated = {"kind": "date", "type": "DATE", "min": min(values), "max": max(values)}
            column, cell = column.model_copy(update=dated), f"{cell}::DATE"
        added[name] = column, cell
    aside = frozenset() if question.says(_ASKS_FOR_FILES) else frozenset({FILE_COLUMN})
    if not added:
        return replace(relation, unstarred=aside)
    cells = ", ".join(f"{cell} AS {identifier(name)}" for name, (_, cell) in added.items())
    names = f"SELECT unnest({_list(table.files)}) AS {FILE_COLUMN}, {cells}"
    source = f"(FROM {relation.source} LEFT JOIN ({names}) USING ({FILE_COLUMN}))"
    columns = [*(column for column, _ in added.values()), *table.columns]
    unstarred = aside | {name for name in added if not question.mentions(name)}
    return Relation(table.model_copy(update={"columns": columns}), source, unstarred=unstarred)


def _list(values: Values) -> str:
    return f"[{', '.join(map(literal, values))}]"


def _facts_in_names(table: Table) -> Iterator[tuple[str, Values]]:
    """Each with the name that suits it. A time is left out where the rows have their own."""
    paths = [re.sub(r"\.[A-Za-z][^/]*$", "", path) for path in table.files]
    has_dates = any(column.kind == "date" for column in table.columns)
    for name, pattern in (("day", _DAY), ("month", _MONTH)):
        times = ["-".join(found.groups()) for path in paths if (found := pattern.search(path))]
        if len(times) == len(paths) and (name == "month" or all(map(_is_day, times))):
            paths = [pattern.sub("", path) for path in paths]
            if not has_dates:
                yield name, times
            break
    folder = ""
    for level in zip(*(path.split("/") for path in paths), strict=False):
        start, labels = _varying(level)
        is_serial = len(set(labels)) >= table.row_count and all(re.search(r"\d", label) for label in labels)
        if len(set(labels)) > 1 and not is_serial:
            periods = (name for name, form in _PERIODS.items() if all(re.fullmatch(form, x, re.I) for x in labels))
            yield next(periods, table_name(singular(start or folder) or "file", ())), labels
        folder = level[0] if len(set(level)) == 1 else ""


def _varying(names: tuple[str, ...]) -> tuple[str, Values]:
    """The last word that all begin with, and each name without the words that all share at either end."""
    words = [re.findall(r"[^\W_]+", name) for name in names]
    start = ""
    for end in (0, -1):
        while all(len(each) > 1 for each in words) and len({each[end] for each in words}) == 1:
            start = words[0][0] if end == 0 and words[0][0].isalpha() else start
            words = [each[1:] if end == 0 else each[:-1] for each in words]
    return start, [" ".join(each) for each in words]


def _is_day(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True
