"""Saves a table under a file's name: into the table that the file holds, or else as a new file."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_workspace.editing.delimited import edit_delimited
from planloop_workspace.editing.json_records import edit_json, shape_of
from planloop_workspace.editing.model import Origin, TableEdit, TypedTable
from planloop_workspace.editing.new_files import SUFFIXES, new_file
from planloop_workspace.editing.planning import plan_edit, shared_columns
from planloop_workspace.editing.spacing import with_spacing_tidied
from planloop_workspace.editing.values import value_of
from planloop_workspace.tables.layout.header import cell_kind
from planloop_workspace.tables.located import FileTable, read_tables
from planloop_workspace.tables.model import Conventions
from planloop_workspace.tables.quoting import table_name

_EDITED = (".csv", ".tsv", ".tab", ".psv", ".txt", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class Saved:
    data: bytes
    warnings: list[str] = field(default_factory=list)


def save_onto(
    name: str, data: bytes, table: TypedTable, conventions: Conventions, sheet: str | None = None, keyed: bool = False
) -> Saved:
    """Raises `cannot_keep` where the file would lose anything but the rows, columns and cells that the table lacks."""
    origin = table.origin or Origin()
    is_source, suffix = name in origin.files, PurePosixPath(name).suffix.lower()
    tables = _tables_in(name, data, table, conventions) if suffix in _EDITED and data.strip() else []
    old = _choose(name, tables, table, sheet) if tables else None
    is_editable = old is not None and old.format in ("delimited", "spreadsheet", "json")
    if not is_editable and (is_source or (data.strip() and suffix.startswith(".xls")) or suffix not in SUFFIXES):
        kinds = "CSV files, plain lists, JSON and .xlsx workbooks"
        code = "cannot_keep" if suffix in SUFFIXES else "bad_path"
        raise PlanloopError(code, f"{name} cannot be changed in place, which works for {kinds}")
    if not old or not is_editable or _is_written_afresh(name, data, old, table, conventions, keyed):
        return Saved(new_file(name, table, keyed))
    if not is_source:
        old = _with_totals_as_rows(old, table)
    elif origin.tidied and old.format == "json":
        old = _without_lists(old, table)
    edit = plan_edit(name, old, table, _places(name, data, origin))
    if is_source:
        edit = with_spacing_tidied(data, name, old, table, edit, conventions)
    if edit.changes_nothing:
        return Saved(data)
    warnings = list(_warnings(name, old, table, edit))
    if old.format == "spreadsheet":
        from planloop_workspace.workbooks.editing import edit_sheet

        assert old.sheet is not None
        edited = edit_sheet(data, name, old.sheet, edit)
        return Saved(edited.data, [*warnings, *edited.remarks])
    return Saved((edit_json if old.format == "json" else edit_delimited)(data, name, old, edit, conventions), warnings)


def _tables_in(name: str, data: bytes, table: TypedTable, conventions: Conventions) -> list[FileTable]:
    """Read as the table was read, if it came from this file."""
    origin = table.origin if table.origin and name in table.origin.files else Origin(as_lines=True)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return read_tables(name, data, conventions, Path(scratch), lines=origin.as_lines, tidied=origin.tidied)
    except PlanloopError as error:
        if error.code == "empty_table":
            return []
        raise PlanloopError("cannot_keep", f"what {name} holds is not a table to change: {error.message}") from None


def _choose(name: str, tables: list[FileTable], table: TypedTable, sheet: str | None) -> FileTable:
    """The one that is named, or that the table was read from, or that has most of its columns."""
    listed = ", ".join(repr(each.part) for each in tables)
    if sheet is not None:
        wanted = sheet.casefold()
        named = [each for each in tables if each.part.casefold() == wanted]
        if not (tables := named or [each for each in tables if (each.sheet or "").casefold() == wanted]):
            raise PlanloopError("bad_arguments", f"sheet: {name} has no table {sheet!r} (there are: {listed})")
    if table.origin and name in table.origin.files:
        parts = {table_name(part, ()) for part in table.origin.parts}
        is_first = not parts or (table.origin.parts == ["t"] and not table.origin.tidied)
        tables = tables[:1] if is_first else [each for each in tables if table_name(each.part, ()) in parts] or tables
    most = max(shared_columns(each, table) for each in tables)
    fitting = [each for each in tables if shared_columns(each, table) == most]
    if len(fitting) > 1:
        raise PlanloopError("cannot_keep", f"{name} holds the tables {listed}; say with `sheet` which is to change")
    return fitting[0]


def _is_written_afresh(
    name: str, data: bytes, old: FileTable, table: TypedTable, conventions: Conventions, keyed: bool
) -> bool:
    """For a file that holds nothing to keep: an earlier result of another shape, or text that is no table."""
    is_shared = bool(shared_columns(old, table))
    if old.format == "json":
        shape = shape_of(data, name, conventions)
        if shape == "object" and not (is_shared or keyed):
            raise PlanloopError("cannot_keep", f"{name} holds other data ({', '.join(old.columns)[:100]})")
        is_list = old.columns == ["value"] and len(table.columns) == 1
        is_own = bool(table.origin and name in table.origin.files)
        return shape != "nested" and not (is_shared and is_own if keyed else is_shared or is_list)
    if old.format != "delimited" or old.header_rows:
        return False
    return len(table.columns) > 1 if old.separator is None else not is_shared and len(table.columns + old.columns) > 2


def _places(name: str, data: bytes, origin: Origin) -> list[int | None] | None:
    """They hold only while the file is as it was read."""
    if origin.places is None or (name, digest_of(data)) not in zip(origin.files, origin.digests, strict=True):
        return None
    own = origin.files.index(name)
    return [place if file == own else None for file, place in origin.places]


def _with_totals_as_rows(old: FileTable, table: TypedTable) -> FileTable:
    """A table that brings its own total, as a report does each time, replaces the one in the file."""
    labels = {cell for row in table.shown for cell in row if isinstance(value_of(cell, "number"), str)}
    rows = dict(zip(old.places, zip(old.texts, old.values, strict=True), strict=True))
    for place, cells in old.skipped.items():
        texts = [cells[position] if position < len(cells) else "" for position in old.positions]
        is_below = place > max(old.header_rows, default=0)
        if is_below and texts != old.columns and next(filter(None, texts), None) in labels:
            rows[place] = (texts, [value_of(text, "number") for text in texts])
    places = sorted(rows)
    return replace(
        old,
        places=places,
        texts=[rows[place][0] for place in places],
        values=[rows[place][1] for place in places],
        skipped={place: cells for place, cells in old.skipped.items() if place not in rows},
        strayed=old.strayed if places == old.places else {},
    )


def _without_lists(old: FileTable, table: TypedTable) -> FileTable:
    """A question sees the lists in a record as other tables, so its result lacks them without meaning to."""
    kept = [
        index
        for index, column in enumerate(old.columns)
        if column in table.columns or not any(row[index].startswith("[") for row in old.texts)
    ]
    return replace(
        old,
        columns=[old.columns[index] for index in kept],
        positions=[old.positions[index] for index in kept],
        texts=[[row[index] for index in kept] for row in old.texts],
        values=[[row[index] for index in kept] for row in old.values],
        strayed={},
    )


def _warnings(name: str, old: FileTable, table: TypedTable, edit: TableEdit) -> Iterator[str]:
    kept_columns = set(edit.new_columns)
    if dropped := [c for c, position in zip(old.columns, old.positions, strict=True) if position not in kept_columns]:
        yield f"{name} no longer has the column{'s' * (len(dropped) > 1)} {', '.join(dropped)[:200]}."
    if table.origin is None and 2 * len(table.rows) < len(old.places):
        yield f"{name} had {len(old.places):,} rows and now has {len(table.rows):,}, from text that was given as it is."
    changes_figures = edit.cells or set(edit.new_rows) != set(old.places)
    if old.format == "delimited" and changes_figures:
        below = (place for place in old.skipped if old.places and place > old.places[0])
        for place in [place for place in below if "number" in map(cell_kind, old.skipped[place])][:3]:
            shown = ", ".join(filter(None, old.skipped[place]))[:60]
            yield f"{name}: the line {shown!r} stays as it was, though the rows above it changed."
