"""A file's table while statements change it. It knows which row and column of the file each of its own once was."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from math import isclose, isfinite

import duckdb

from planloop_workspace.changing.statements import ROW_NUMBER, refused
from planloop_workspace.editing.model import CellFormat, ColumnCells, FormulaParts, TableEdit, Value
from planloop_workspace.editing.row_matching import match_rows
from planloop_workspace.editing.values import KINDS, value_of
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.located import FileTable
from planloop_workspace.tables.quoting import identifier

Spot = tuple[int | None, int]
"""The keys of a row and a column. The header's row is None."""


@dataclass
class Draft:
    """A key is the index that a row or column has in the file. New ones get higher keys."""

    database: duckdb.DuckDBPyConnection
    name: str
    old: FileTable
    rows: dict[int, int] = field(default_factory=dict)
    """The key of each row, by its rowid, in the order in which they are to be saved."""
    columns: dict[str, int] = field(default_factory=dict)
    """Likewise, by name."""
    earlier_types: dict[int, str] = field(default_factory=dict)
    """Of the columns that became text to take a label."""
    formulas: dict[tuple[int, int], FormulaParts] = field(default_factory=dict)
    formats: dict[Spot, CellFormat] = field(default_factory=dict)
    frozen: bool = False

    def __post_init__(self) -> None:
        self._keys = count(max(len(self.old.places), len(self.old.columns)))
        self._count_from_one()
        self.rows = dict(zip(self._rowids(), count()))
        self.columns = dict(zip(self.old.columns, count()))
        self._loaded = self.values()

    def column(self, name: str) -> int:
        for known, key in self.columns.items():
            if known.lower() == name.lower():
                return key
        raise refused(f"{self.name} has no column {name}; its columns are {', '.join(self.columns)}")

    def types(self) -> dict[str, str]:
        described = self.database.execute(f"DESCRIBE {identifier(self.name)}").fetchall()
        if any(column.lower() == ROW_NUMBER for column, *_ in described):
            raise refused(f"{self.name} cannot have a column {ROW_NUMBER}, which is the name of a row's position")
        return {column: kind for column, kind, *_ in described}

    def follow_rows(self) -> list[int]:
        """Notes the rows that came and went, and returns the keys of the new ones."""
        present = dict.fromkeys(self._rowids())
        added = {rowid: next(self._keys) for rowid in present if rowid not in self.rows}
        self.rows = {rowid: key for rowid, key in self.rows.items() if rowid in present} | added
        return list(added.values())

    def follow_columns(self) -> None:
        """After one column was added, dropped or renamed."""
        names = list(self.types())
        if len(names) == len(self.columns):
            self.columns = dict(zip(names, self.columns.values(), strict=True))
        else:
            self.columns = {name: self.columns[name] if name in self.columns else next(self._keys) for name in names}

    def move(self, places: dict[int, int]) -> None:
        """Puts the rows with these rowids at these places, counted from 1."""
        order = [rowid for rowid in self.rows if rowid not in places]
        for rowid, place in sorted(places.items(), key=lambda pair: (pair[1], -pair[0])):
            order.insert(max(place - 1, 0), rowid)
        self.rows = {rowid: self.rows[rowid] for rowid in order}

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """For a statement that makes the table anew. Its rows and columns are then known by their content."""
        before = self._texts()
        row_keys, free = list(self.rows.values()), {name.lower(): key for name, key in self.columns.items()}
        yield
        self._count_from_one()
        found = {name: free.pop(name.lower(), None) for name in self.types()}
        self.rows = dict.fromkeys(self._rowids(), 0)
        self.columns = {name: next(self._keys) if key is None else key for name, key in found.items()}
        self.earlier_types = {key: kind for key, kind in self.earlier_types.items() if key in found.values()}
        after = self._texts()
        for name, new in list(self.columns.items()):
            alike = (old for old, key in free.items() if Counter(after[new]) <= Counter(before[key]))
            if found[name] is None and any(after[new]) and (old := next(alike, None)):
                self.columns[name] = free.pop(old)
                after[self.columns[name]] = after.pop(new)
        shared = [key for key in after if key in before]
        sides = [list(zip(*(side[key] for key in shared), strict=True)) for side in (before, after)]
        matched = match_rows(sides[0] or [()] * len(row_keys), sides[1] or [()] * len(self.rows))
        keys = (next(self._keys) if index is None else row_keys[index] for index in matched)
        self.rows = dict(zip(self.rows, keys, strict=True))

    def values(self) -> list[list[Value]]:
        selected = []
        for name, key in self.columns.items():
            kind, cell = self.earlier_types.get(key, "VARCHAR"), identifier(name)
            selected += [cell, f"TRY_CAST({cell} AS {kind})" if key in self.earlier_types else "NULL"]
        fetched = self.database.execute(f"SELECT rowid, {', '.join(selected)} FROM {identifier(self.name)}").fetchall()
        by_rowid = {row[0]: row for row in fetched}
        return [list(map(_value, by_rowid[rowid][1::2], by_rowid[rowid][2::2])) for rowid in self.rows]

    def edit(self, values: list[list[Value]]) -> TableEdit:
        """The least change that gives the file these values."""
        old = self.old
        rows, columns = ({key: at for at, key in enumerate(keys.values())} for keys in (self.rows, self.columns))
        formulas = {
            (rows[row], columns[column]): tuple(self._placed(part, columns) for part in parts)
            for (row, column), parts in self.formulas.items()
            if row in rows and column in columns
        }
        cells: dict[tuple[int, int], Value] = {}
        for column, at in columns.items():
            kinds = {KINDS[type(value)] for value in old.strayed.get(column, ()) if type(value) in KINDS}
            for row, index in rows.items():
                value, is_new = values[index][at], row >= len(old.places) or column >= len(old.columns)
                if is_new or (index, at) in formulas or not _is_same(self._loaded[row][column], value):
                    # A few notes among numbers make the column text in SQL, and it is still one of numbers.
                    cells[index, at] = value_of(value, min(kinds)) if kinds and isinstance(value, str) else value
        return TableEdit(
            header_rows=old.header_rows,
            rows=old.places,
            columns=old.positions,
            new_rows=[old.places[key] if key < len(old.places) else None for key in rows],
            new_columns=[old.positions[key] if key < len(old.columns) else None for key in columns],
            names={columns[key]: name for name, key in self.columns.items() if [name] != old.columns[key : key + 1]},
            cells=cells,
            formulas=formulas,
            formats={
                (None if row is None else rows[row], columns[column]): wanted
                for (row, column), wanted in self.formats.items()
                if (row is None or row in rows) and column in columns
            },
            frozen=self.frozen,
        )

    def _placed(self, part: str | ColumnCells, columns: dict[int, int]) -> str | ColumnCells:
        if isinstance(part, str):
            return part
        if part.column not in columns:
            raise refused("a formula reads a column that a later statement drops")
        return part._replace(column=columns[part.column])

    def _count_from_one(self) -> None:
        """DuckDB counts rowid from 0 and people from 1, so a first row is put in and deleted."""
        self.types()
        table = identifier(self.name)
        self.database.execute(
            f"ALTER TABLE {table} RENAME TO __rows; CREATE TABLE {table} AS FROM __rows LIMIT 0;"
            f"INSERT INTO {table} DEFAULT VALUES; INSERT INTO {table} FROM __rows; DROP TABLE __rows;"
            f"DELETE FROM {table} WHERE rowid = 0"
        )

    def _rowids(self) -> list[int]:
        fetched = self.database.execute(f"SELECT rowid FROM {identifier(self.name)} ORDER BY 1").fetchall()
        return [rowid for (rowid,) in fetched]

    def _texts(self) -> dict[int, list[str]]:
        values = self.values()
        return {key: [cell_text(row[at]) for row in values] for at, key in enumerate(self.columns.values())}


def _value(held: object, typed: object) -> Value:
    value = held if typed is None else typed
    if isinstance(value, float):
        return value_of(cell_text(value), "number") if isfinite(value) else None
    return value if isinstance(value, Value) and value != "" else cell_text(value) or None


def _is_same(before: Value, after: Value) -> bool:
    if isinstance(before, int | float | Decimal) and isinstance(after, int | float | Decimal):
        is_exact = isinstance(before, int) and isinstance(after, int)
        return before == after or (not is_exact and isclose(before, after, rel_tol=1e-14))
    return cell_text(before) == cell_text(after)
