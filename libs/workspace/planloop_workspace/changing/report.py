"""Says what an edit changes, with counts and the first rows."""

from collections.abc import Iterator, Sequence

from planloop_contracts.phrases import counted
from planloop_workspace.editing.model import TableEdit, Value
from planloop_workspace.tables.cells import cell_text, csv_text
from planloop_workspace.tables.located import FileTable

_SHOWN_ROWS = 5
_SHOWN_CHARACTERS = 120


def report(place: str, old: FileTable, edit: TableEdit, values: Sequence[Sequence[Value]]) -> list[str]:
    indexes, kept = {row: index for index, row in enumerate(old.places)}, set(edit.new_rows)
    deleted = [index for row, index in indexes.items() if row not in kept]
    added = [index for index, row in enumerate(edit.new_rows) if row is None]
    changed = [(r, c) for r, c in sorted(edit.cells) if None not in (edit.new_rows[r], edit.new_columns[c])]
    rows = [
        *[f"deleted {counted(len(deleted), 'row')}"] * bool(deleted),
        *[f"added {counted(len(added), 'row')}"] * bool(added),
        *[f"changed {counted(len(changed), 'cell')} in {counted(len(dict(changed)), 'row')}"] * bool(changed),
    ]
    details = [f"Deleted: {csv_text([old.texts[index]])}" for index in deleted[:_SHOWN_ROWS]]
    details += [f"Added: {csv_text([values[index]])}" for index in added[:_SHOWN_ROWS]]
    for row, column in changed[:_SHOWN_ROWS]:
        texts, index = old.texts[indexes[edit.new_rows[row] or 0]], old.positions.index(edit.new_columns[column] or 0)
        change = f"from {texts[index] or 'empty'} to {cell_text(values[row][column]) or 'empty'}"
        details.append(f"Changed: {old.columns[index]} of {texts[0]} {change}")
    if more := len(deleted) + len(added) + len(changed) - len(details):
        details.append(f"And {more:,} more.")
    summary = f"In {place}: {', '.join([*rows, *_others(old, edit)])}. It has {counted(len(values), 'row')} now."
    return [summary, *(" ".join(line.splitlines())[:_SHOWN_CHARACTERS] for line in details)]


def _others(old: FileTable, edit: TableEdit) -> Iterator[str]:
    names = dict(zip(old.positions, old.columns, strict=True))
    for index, name in edit.names.items():
        position = edit.new_columns[index]
        yield f"added the column {name}" if position is None else f"renamed the column {names[position]} to {name}"
    yield from (f"deleted the column {name}" for position, name in names.items() if position not in edit.new_columns)
    for what, order in (("rows", edit.new_rows), ("columns", edit.new_columns)):
        if (kept := [each for each in order if each is not None]) != sorted(kept):
            yield f"reordered the {what}"
    if edit.formulas:
        yield f"wrote {counted(len(edit.formulas), 'formula')}"
    if edit.formats:
        rows = {row for row, _ in edit.formats}
        places = [*["the header"] * (None in rows), *[counted(len(rows - {None}), "row")] * bool(rows - {None})]
        yield f"formatted {' and '.join(places)}"
    if edit.frozen:
        yield "froze the header"
