"""Applies SQL statements to the tables of a file, and keeps the rest of the file as it was."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_contracts.phrases import counted
from planloop_workspace.changing.draft import Draft
from planloop_workspace.changing.model import Inputs, Outcome
from planloop_workspace.changing.report import report
from planloop_workspace.changing.session import Session
from planloop_workspace.changing.statements import refused, tables_named
from planloop_workspace.editing.model import EDITED_SUFFIXES, TableEdit, TypedTable, Value
from planloop_workspace.editing.new_files import new_file
from planloop_workspace.editing.saving import apply_edit
from planloop_workspace.editing.values import typed_table, values_of
from planloop_workspace.tables.cells import csv_text
from planloop_workspace.tables.database import connect
from planloop_workspace.tables.expectations import Stored, Usage, observe, require
from planloop_workspace.tables.given import load_given
from planloop_workspace.tables.located import FileTable, read_tables
from planloop_workspace.tables.quoting import table_name

_NAMED_FILES = 10


def tables_of(inputs: Inputs) -> tuple[dict[str, TypedTable], dict[str, TypedTable]]:
    """The tables that statements can change, and those that they can only read, by their names in SQL."""
    with TemporaryDirectory() as scratch:
        own = _own_tables(inputs, Path(scratch))
        readable: dict[str, TypedTable] = {}
        for name in (name for name in inputs.others if name not in own):
            # One that cannot be read matters only to a statement that names it.
            with suppress(PlanloopError):
                readable |= _other_tables(inputs, Path(scratch), [name])
        return {name: _typed(table) for name, table in own.items()}, readable | inputs.given


def change(inputs: Inputs, trees: Sequence[exp.Expr], usage: Usage | None = None) -> Outcome:
    """Raises `sql_error` for statements that do not run, and `cannot_keep` for those that the file cannot follow.

    With their `usage`, it requires what the inputs expect, or else notes what the statements rely on.
    """
    name, data = inputs.name, inputs.data
    lines: list[str] = []
    warnings: list[str] = []
    made: list[object] = []
    with _loaded(inputs, tables_named(trees)) as (session, drafts):
        database, relied_on = drafts[0].database, {}
        own = [Stored(draft.name, draft.old.part if len(drafts) > 1 else None) for draft in drafts]
        others = [Stored(table, None) for (table,) in database.execute("SHOW TABLES").fetchall()]
        stored = {each.name: each for each in (*others, *own)} | {"t": own[0]}
        if usage and inputs.expects is not None:
            warnings += require(database, stored, usage, inputs.expects)
        elif usage:
            relied_on = observe(database, stored, usage)
        effects = list(map(session.run, trees))
        edited = set()
        for draft in drafts:
            old, edit = draft.old, draft.edit(values := draft.values())
            if old.format != "spreadsheet" and (edit.formulas or edit.formats or edit.frozen):
                edit = replace(edit, formulas={}, formats={}, frozen=False)
                warnings.append(f"{name} is plain text, so it holds values only, and no formulas or formats.")
            if edit.changes_nothing:
                continue
            if old.sheet in edited:
                raise refused(f"only one of the tables on the sheet {old.sheet} can be changed at a time")
            edited.add(old.sheet)
            looks = sorted(map(repr, [*edit.formulas.items(), *edit.formats.items(), edit.frozen]))
            made.append((draft.name, csv_text([[column.casefold() for column in draft.columns], *values]), looks))
            _require_no_second_total(name, old, edit, values)
            saved = apply_edit(name, data, old, edit, inputs.conventions)
            data, warnings = saved.data, warnings + saved.warnings
            lines += report(f"{name}, sheet {old.sheet}" if len(drafts) > 1 else name, old, edit, values)
        for title, table in session.sheets().items():
            data = _with_sheet(name, data, title, table)
            made.append((title, table.rows))
            lines.append(f"In {name}: added the sheet {title}, with {counted(len(table.rows), 'row')}.")
    if copies := [f"{path} ({counted(len(table.rows), 'row')})" for path, table in session.copies.items()]:
        shown = ", ".join([*copies[:_NAMED_FILES], *["..."] * (len(copies) > _NAMED_FILES)])
        lines.append(f"Wrote {counted(len(copies), 'new file')}: {shown}.")
    if name in session.copies:
        raise refused(f"COPY makes new files; {name} itself is changed by UPDATE, INSERT, DELETE or ALTER")
    files = {path: new_file(path, table) for path, table in session.copies.items()}
    files = {name: data} | files if data != inputs.data else files
    digest = digest_of(repr([made, sorted((path, table.rows) for path, table in session.copies.items())]).encode())
    return Outcome(effects=effects, files=files, report=lines, warnings=warnings, digest=digest, relied_on=relied_on)


@contextmanager
def _loaded(inputs: Inputs, named: set[str]) -> Iterator[tuple[Session, list[Draft]]]:
    with TemporaryDirectory() as folder, connect(scratch := Path(folder)) as database:
        own = _own_tables(inputs, scratch)
        others = _other_tables(inputs, scratch, {name for name in named if name not in own}) | inputs.given
        for name, table in (others | {name: _typed(table) for name, table in own.items()}).items():
            load_given(database, name, table)
        drafts = [Draft(database, name, table) for name, table in own.items()]
        yield Session(database, inputs.name, drafts), drafts


def _own_tables(inputs: Inputs, scratch: Path) -> dict[str, FileTable]:
    name, path = inputs.name, PurePosixPath(inputs.name)
    is_editable = path.suffix.lower() in EDITED_SUFFIXES
    tables = read_tables(name, inputs.data, inputs.conventions, scratch, lines=True) if is_editable else []
    if not tables or tables[0].format not in ("delimited", "spreadsheet", "json"):
        raise PlanloopError(
            "bad_table", f"{name} holds no table that can be changed in place, as CSV, JSON or .xlsx do"
        )
    named: dict[str, FileTable] = {}
    for table in tables:
        named[table_name(table.part or path.stem if len(tables) > 1 else inputs.called or path.stem, named)] = table
    return named


def _other_tables(inputs: Inputs, scratch: Path, names: Collection[str]) -> dict[str, TypedTable]:
    return {
        name: _typed(table)
        for name, (file, data) in inputs.others.items()
        if name in names
        for table in read_tables(file, data, inputs.conventions, scratch, lines=True)[:1]
    }


def _typed(table: FileTable) -> TypedTable:
    return typed_table(table.columns, table.values)


def _require_no_second_total(name: str, old: FileTable, edit: TableEdit, values: list[list[Value]]) -> None:
    """The total that the file has would count the new one among its rows."""
    below = (cells for place, cells in old.skipped.items() if place > max(old.places, default=place))
    labels = {next(filter(None, cells), "").casefold() for cells in below}
    for index in (index for index, row in enumerate(edit.new_rows) if row is None):
        label = next((value for value in values[index] if value is not None), None)
        if isinstance(label, str) and label.casefold() in labels:
            raise PlanloopError("cannot_keep", f"{name} has a row {label!r} under its table already")


def _with_sheet(name: str, data: bytes, title: str, table: TypedTable) -> bytes:
    from planloop_workspace.workbooks.adding import add_table

    if not name.lower().endswith((".xlsx", ".xlsm")):
        raise refused(f"{name} has no sheets; write CREATE TEMP TABLE for a helper, or COPY ... TO for a new file")
    return add_table(data, name, title, table.columns, values_of(table)).data
