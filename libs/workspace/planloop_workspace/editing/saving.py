"""Saves a table under a file's name: into the table that the file holds, or else as a new file."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_workspace.editing.delimited import edit_delimited
from planloop_workspace.editing.fitting import fitted
from planloop_workspace.editing.json_records import edit_json, shape_of
from planloop_workspace.editing.model import EDITED_SUFFIXES, Origin, TableEdit, TypedTable
from planloop_workspace.editing.new_files import SUFFIXES, new_file
from planloop_workspace.editing.pages import save_onto_page
from planloop_workspace.editing.planning import plan_edit, require_sections_kept, shared_columns
from planloop_workspace.editing.spacing import with_spacing_tidied
from planloop_workspace.editing.spelling import spelled_for_sheet
from planloop_workspace.editing.totals import calculated_rows, stale_totals, with_totals_matched
from planloop_workspace.editing.values import values_of
from planloop_workspace.tables.located import FileTable, read_tables
from planloop_workspace.tables.model import Conventions
from planloop_workspace.tables.quoting import table_name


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
    tables = tables_in(name, data, table, conventions) if suffix in EDITED_SUFFIXES and data.strip() else []
    if suffix in (".md", ".html") and data.strip() and not is_source:
        return Saved(save_onto_page(name, data, table, conventions.legacy_encoding))
    if suffix in (".xlsx", ".xlsm") and data.startswith(b"PK") and not named_tables(tables, sheet):
        from planloop_workspace.workbooks.adding import add_table

        added = add_table(data, name, sheet, table.columns, values_of(table))
        return Saved(added.data, added.remarks)
    old = choose_table(name, tables, table, sheet) if tables else None
    is_editable = old is not None and old.format in ("delimited", "spreadsheet", "json")
    if not is_editable and (is_source or (data.strip() and suffix.startswith(".xls")) or suffix not in SUFFIXES):
        kinds = "CSV files, plain lists, JSON and .xlsx workbooks"
        code = "cannot_keep" if suffix in SUFFIXES else "bad_path"
        raise PlanloopError(code, f"{name} cannot be changed in place, which works for {kinds}")
    if not old or not is_editable or _is_written_afresh(name, data, old, table, conventions, keyed):
        is_prose = bool(data.strip()) and suffix == ".txt" and not (old and old.separator)
        return Saved(new_file(name, table, keyed, sheet), [f"{name} no longer has its earlier text."] * is_prose)
    if table.origin is None and old.places and not (table.rows or shared_columns(old, table)):
        given = ", ".join(table.columns)[:80]
        raise PlanloopError("cannot_keep", f"{name} would lose all its rows to a text that is no table ({given!r})")
    warnings: list[str] = []
    if not is_source:
        table, warnings = fitted(name, old, table, conventions)
    elif origin.tidied and old.format == "json":
        old = _without_lists(old, table)
    calculated = calculated_rows(name, data, old)
    old, table = with_totals_matched(old, table, calculated)
    edit = plan_edit(old, table, _places(name, data, table.origin or origin))
    if is_source:
        edit = with_spacing_tidied(data, name, old, table, edit, conventions)
    if edit.changes_nothing:
        return Saved(data)
    saved = apply_edit(name, data, old, edit, conventions, calculated)
    return Saved(saved.data, [*warnings, *_warnings(name, old, table, edit), *saved.warnings])


def apply_edit(
    name: str,
    data: bytes,
    old: FileTable,
    edit: TableEdit,
    conventions: Conventions,
    calculated: set[int] | None = None,
) -> Saved:
    """`calculated` are the rows around the table that hold a formula, if the caller knows them."""
    require_sections_kept(name, old, edit)
    warnings = list(
        stale_totals(name, old, edit, calculated_rows(name, data, old) if calculated is None else calculated)
    )
    if old.format == "spreadsheet":
        from planloop_workspace.workbooks.editing import edit_sheet

        assert old.sheet is not None
        edited = edit_sheet(data, name, old.sheet, spelled_for_sheet(old, edit))
        return Saved(edited.data, [*warnings, *edited.remarks])
    return Saved((edit_json if old.format == "json" else edit_delimited)(data, name, old, edit, conventions), warnings)


def tables_in(name: str, data: bytes, table: TypedTable, conventions: Conventions) -> list[FileTable]:
    """Read as the table was read, if it came from this file."""
    origin = table.origin if table.origin and name in table.origin.files else Origin(as_lines=True)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return read_tables(name, data, conventions, Path(scratch), lines=origin.as_lines, tidied=origin.tidied)
    except PlanloopError as error:
        if error.code == "empty_table":
            return []
        raise PlanloopError("cannot_keep", f"what {name} holds is not a table to change: {error.message}") from None


def named_tables(tables: list[FileTable], sheet: str | None) -> list[FileTable]:
    if sheet is None:
        return tables
    named = [each for each in tables if each.part.casefold() == sheet.casefold()]
    return named or [each for each in tables if (each.sheet or "").casefold() == sheet.casefold()]


def choose_table(name: str, tables: list[FileTable], table: TypedTable, sheet: str | None) -> FileTable:
    """The one that is named, or that the table was read from, or that has most of its columns."""
    listed = ", ".join(repr(each.part) for each in tables)
    if not (tables := named_tables(tables, sheet)):
        raise PlanloopError("bad_arguments", f"sheet: {name} has no table {sheet!r} (there are: {listed})")
    offered = tables
    if table.origin and name in table.origin.files:
        parts = {table_name(part, ()) for part in table.origin.parts}
        is_first = not parts or (table.origin.parts == ["t"] and not table.origin.tidied)
        tables = tables[:1] if is_first else [each for each in tables if table_name(each.part, ()) in parts] or tables
    most = max(shared_columns(each, table) for each in tables)
    fitting = [each for each in tables if shared_columns(each, table) == most]
    # A summary that has another table's columns may well be meant for that one, and would wipe out its own source.
    has_rival = most < len(fitting[0].columns) and any(shared_columns(each, table) > most for each in offered)
    if len(fitting) > 1 or has_rival:
        raise PlanloopError("cannot_keep", f"{name} holds the tables {listed}; say with `sheet` which is to change")
    return fitting[0]


def _is_written_afresh(
    name: str, data: bytes, old: FileTable, table: TypedTable, conventions: Conventions, keyed: bool
) -> bool:
    """For a file that holds nothing to keep: an earlier result of another shape, or text that is no table."""
    is_shared = bool(shared_columns(old, table))
    if old.format == "json":
        shape = shape_of(data, name, conventions)
        is_own = bool(table.origin and name in table.origin.files)
        if not is_shared and ((shape == "object" and not keyed) or (shape == "nested" and not is_own)):
            raise PlanloopError("cannot_keep", f"{name} holds other data ({', '.join(old.columns)[:100]})")
        is_list = old.columns == ["value"] and len(table.columns) == 1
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
