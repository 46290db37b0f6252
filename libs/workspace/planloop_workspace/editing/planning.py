"""Works out the least change that turns a file's table into a given one."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.model import TableEdit, TypedTable, Value
from planloop_workspace.editing.row_matching import match_rows
from planloop_workspace.editing.spelling import has_units, spelled_cells
from planloop_workspace.editing.values import value_of
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.located import FileTable


def plan_edit(old: FileTable, new: TypedTable, places: Sequence[int | None] | None = None) -> TableEdit:
    """`places` holds each row's place in this file, where that is known. Otherwise the rows are matched by content."""
    columns = _match_columns(old, new)
    keys = {column: _keys(old, index, new, column) for column, index in enumerate(columns) if index is not None}
    if places is None:
        befores, afters = ([pair[side] for pair in keys.values()] for side in (0, 1))
        rows = match_rows(
            list(zip(*befores, strict=True)) or [()] * len(old.places),
            list(zip(*afters, strict=True)) or [()] * len(new.rows),
        )
    else:
        indexes: dict[int | None, int] = {place: index for index, place in enumerate(old.places)}
        rows = list(map(indexes.get, places))
    cells: dict[tuple[int, int], Value] = {}
    for column, index in enumerate(columns):
        before, after = keys.get(column, ((), ()))
        as_given = new.origin is None and _takes_text(old, index, new.kinds[column])
        kind = "text" if as_given else new.kinds[column]
        for row, source in enumerate(rows):
            if source is None or index is None or before[source] != after[row]:
                cells[row, column] = value_of(new.rows[row][column], kind)
    names = {
        column: new.columns[column]
        for column, index in enumerate(columns)
        if index is None or (_has_names(old) and old.columns[index] != new.columns[column])
    }
    return TableEdit(
        header_rows=old.header_rows,
        rows=old.places,
        columns=old.positions,
        new_rows=[None if index is None else old.places[index] for index in rows],
        new_columns=[None if index is None else old.positions[index] for index in columns],
        names=names,
        cells=cells,
    )


def shared_columns(old: FileTable, new: TypedTable) -> int:
    return len(set(map(folded, old.columns)) & set(map(folded, new.columns)))


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _has_names(old: FileTable) -> bool:
    """A list of bare values in JSON has the one column `value`."""
    return bool(old.header_rows) or (old.format == "json" and old.columns != ["value"])


def _match_columns(old: FileTable, new: TypedTable) -> list[int | None]:
    """For each of the table's columns, the index of the file's: by its name, or else by holding the same values."""
    free = {folded(name): index for index, name in enumerate(old.columns)}
    matched = [free.pop(folded(name), None) for name in new.columns]
    is_renamed = len(old.columns) == len(new.columns) and (len(matched) == 1 or set(matched) == {None})
    # Other figures must not take on the currency or the percent sign of the column that stood in their place.
    if is_renamed and not (_has_names(old) and has_units(old)):
        return list(range(len(matched)))
    for column in (column for column, index in enumerate(matched) if index is None):
        for name, index in free.items():
            before, after = _keys(old, index, new, column)
            if any(after) and Counter(after) <= Counter(before):
                matched[column] = free.pop(name)
                break
    return matched


def _takes_text(old: FileTable, index: int | None, kind: str) -> bool:
    """Whether a column that was given as text is written as it is, though it reads as numbers or dates."""
    if old.format == "delimited" and kind != "number" and index is None:
        return True
    return (
        index is not None
        and all(isinstance(value, str | None) for value in old.readings(index))
        and any(row[index] for row in old.values)
    )


def _keys(old: FileTable, index: int, new: TypedTable, column: int) -> tuple[list[str], list[str]]:
    """The cells of a column before and after, as texts that are equal where a cell has not changed."""
    cells = [(texts[index], values[index]) for texts, values in zip(old.texts, old.values, strict=True)]
    texts = [value if isinstance(value, str) else text for text, value in cells]
    after, kind = [row[column] for row in new.shown], new.kinds[column]
    if new.spelled is not None:
        return spelled_cells(old, index), after
    if kind == "text" or (new.origin is None and _takes_text(old, index, kind)):
        return texts, after
    values = [cell_text(value) for _, value in cells]
    known = dict(zip(texts, values, strict=True)) if new.origin is None else {}
    return values, [known[text] if text in known else cell_text(value_of(text, kind)) for text in after]


def require_sections_kept(name: str, old: FileTable, edit: TableEdit) -> None:
    """A subtotal or a heading among the rows speaks of the rows next to it."""
    marks = sorted(place for place in old.skipped if old.places and old.places[0] < place < old.places[-1])
    sections = [bisect(marks, place) for place in edit.new_rows if place is not None]
    for one, following in pairwise(sections):
        if following < one:
            shown = ", ".join(filter(None, old.skipped[marks[following]]))[:60]
            message = f"the new order would move rows of {name} past row {marks[following]} ({shown!r})"
            raise PlanloopError("cannot_keep", f"{message}, which is not one of them")
