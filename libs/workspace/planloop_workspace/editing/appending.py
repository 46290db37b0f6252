"""Adds rows under a file's table, and leaves those that it has as they are."""

from itertools import groupby
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.fitting import fitted
from planloop_workspace.editing.model import APPENDED_SUFFIXES, Origin, TableEdit, TypedTable
from planloop_workspace.editing.new_files import new_file
from planloop_workspace.editing.planning import folded, shared_columns
from planloop_workspace.editing.saving import Saved, apply_edit, choose_table, named_tables, tables_in
from planloop_workspace.editing.values import value_of, values_of
from planloop_workspace.tables.located import FileTable
from planloop_workspace.tables.model import Conventions


def append_onto(
    name: str, data: bytes, tables: list[TypedTable], conventions: Conventions, sheet: str | None = None
) -> Saved:
    """Columns are matched by name, and one that the file lacks is added. With no `data`, the file is made."""
    if PurePosixPath(name).suffix.lower() not in APPENDED_SUFFIXES:
        raise PlanloopError("bad_path", f"rows cannot be added to {name}: use {', '.join(APPENDED_SUFFIXES)}")
    warnings: list[str] = []
    for (columns, kinds), group in groupby(tables, lambda table: (table.columns, table.kinds)):
        alike = list(group)
        if rows := [row for table in alike for row in table.rows]:
            # Only that its values are typed matters here, and not the file that they came from.
            table = TypedTable(columns=columns, kinds=kinds, rows=rows, origin=alike[0].origin and Origin())
            saved = _append(name, data, table, conventions, sheet)
            data, warnings = saved.data, [*warnings, *saved.warnings]
    return Saved(data, warnings)


def _append(name: str, data: bytes, table: TypedTable, conventions: Conventions, sheet: str | None) -> Saved:
    found = tables_in(name, data, table, conventions) if data.strip() else []
    if name.lower().endswith((".xlsx", ".xlsm")) and data and not named_tables(found, sheet):
        from planloop_workspace.workbooks.adding import add_table

        added = add_table(data, name, sheet, table.columns, values_of(table))
        return Saved(added.data, added.remarks)
    if not found:
        return Saved(new_file(name, table, sheet=sheet))
    old = choose_table(name, found, table, sheet)
    if old.format not in ("delimited", "spreadsheet") or not shared_columns(old, table):
        has, given = ", ".join(old.columns)[:100], ", ".join(table.columns)[:100]
        raise PlanloopError("cannot_keep", f"{name} has the columns {has}, and none of the new rows' ({given})")
    table, warnings = fitted(name, old, table, conventions)
    edit = _edit_for(old, table)
    warnings += (f"{name} had no column {column}, so it was added." for column in edit.names.values())
    saved = apply_edit(name, data, old, edit, conventions)
    return Saved(saved.data, [*warnings, *saved.warnings])


def _edit_for(old: FileTable, table: TypedTable) -> TableEdit:
    free = {folded(column): index for index, column in enumerate(old.columns)}
    places, names = {}, dict[int, str]()
    for column, heading in enumerate(table.columns):
        if folded(heading) in free:
            places[column] = free.pop(folded(heading))
        elif any(row[column] for row in table.rows):
            places[column] = len(old.columns) + len(names)
            names[places[column]] = heading
    cells = {
        (number, place): value_of(row[column], table.kinds[column])
        for number, row in enumerate(table.rows, len(old.places))
        for column, place in places.items()
    }
    return TableEdit(
        header_rows=old.header_rows,
        rows=old.places,
        columns=old.positions,
        new_rows=[*old.places, *[None] * len(table.rows)],
        new_columns=[*old.positions, *[None] * len(names)],
        names=names,
        cells=cells,
    )
