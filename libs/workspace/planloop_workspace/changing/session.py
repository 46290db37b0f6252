"""Runs the statements on the loaded tables, and notes what each one did."""

from collections.abc import Mapping, Sequence
from string import Formatter
from typing import Any

import duckdb
from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_workspace.changing import statements as trees
from planloop_workspace.changing.draft import Draft
from planloop_workspace.changing.formats import HEADER, PROPERTIES, ROW, format_of
from planloop_workspace.changing.formulas import formula_in
from planloop_workspace.changing.model import Effect
from planloop_workspace.changing.statements import ROW_NUMBER, refused, sql_of
from planloop_workspace.changing.widening import widen
from planloop_workspace.editing.model import CellFormat, TypedTable
from planloop_workspace.editing.values import typed_table
from planloop_workspace.tables.cells import csv_text
from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.quoting import identifier

_MAX_NEW_FILES = 1000


class Session:
    def __init__(self, database: duckdb.DuckDBPyConnection, file: str, drafts: Sequence[Draft]) -> None:
        self._database, self._file = database, file
        self._drafts = {draft.name: draft for draft in drafts}
        self._made: dict[str, str | None] = {}
        """The tables that statements made, each with its title unless it is temporary."""
        self.copies: dict[str, TypedTable] = {}
        """The new files."""
        database.execute("CREATE TEMP MACRO formula(x) AS x")
        database.execute("SET enable_external_access = false; SET lock_configuration = true")

    def run(self, tree: exp.Expr) -> Effect:
        if not isinstance(tree, exp.Update | exp.Delete | exp.Insert | exp.Alter | exp.Create | exp.Copy):
            raise refused("each statement must be an UPDATE, INSERT, DELETE, ALTER TABLE, CREATE TABLE or COPY")
        tree = trees.renamed(tree, "t", next(iter(self._drafts)))
        remarks = self._remarks_on(tree)
        if blocker := next((remark for remark in remarks if remark.blocking), None):
            raise PlanloopError("ambiguous_table", blocker.text)
        try:
            if isinstance(tree, exp.Copy):
                return self._copy(tree)
            if isinstance(tree, exp.Create):
                return self._create(tree)
            if (name := trees.target_of(tree).name.lower()) in self._made:
                self._execute(trees.without_limit(tree))
                return Effect(verb=tree.key)
            if name not in self._drafts:
                raise refused(f"{name} cannot be changed: only {' and '.join(self._drafts)} can, in {self._file}")
            act = {"update": self._update, "delete": self._delete, "insert": self._insert, "alter": self._alter}
            return act[tree.key](tree, self._drafts[name])
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.Error as error:
            cause = " ".join(str(error).partition("\n\nLINE")[0].splitlines()[:2])[:400]
            raise refused(" ".join([*(remark.text for remark in remarks[:2]), cause])) from None

    def sheets(self) -> dict[str, TypedTable]:
        return {title: self._table(f"FROM {identifier(name)}") for name, title in self._made.items() if title}

    def _remarks_on(self, tree: exp.Expr) -> list[Remark]:
        """What the reader said of the columns that the statement names."""
        named = {column.name.lower() for column in tree.find_all(exp.Column)}
        drafts = (draft for name, draft in self._drafts.items() if name in trees.tables_named([tree]))
        return [remark for draft in drafts for remark in draft.old.remarks if (remark.column or "").lower() in named]

    def _execute(self, tree: exp.Expr) -> duckdb.DuckDBPyConnection:
        return self._database.execute(sql_of(tree))

    def _table(self, sql: str) -> TypedTable:
        cursor = self._database.execute(sql)
        return typed_table([column[0] for column in cursor.description], cursor.fetchall())

    def _delete(self, tree: exp.Expr, draft: Draft) -> Effect:
        total = len(draft.rows)
        self._execute(trees.without_limit(tree))
        draft.follow_rows()
        matched = total - len(draft.rows)
        return Effect(verb="delete", condition=trees.condition_of(tree), matched=matched, total=total, overwrites=True)

    def _update(self, tree: exp.Expr, draft: Draft) -> Effect:
        pairs = list(trees.assignments(tree))
        query = trees.selection(tree, trees.row_number(tree), *(value for _, value in pairs))
        matched: dict[int, list[Any]] = {}
        for rowid, *new in self._execute(query).fetchall():
            # DuckDB would take either.
            if (other := matched.setdefault(rowid, new)) != new:
                both = " or ".join(csv_text([each])[:60] for each in (other, new))
                raise refused(f"row {rowid} of {draft.name} has several matches, and could get {both}; choose one")
        own, cells = ("", trees.target_of(tree).alias_or_name.lower()), {}
        for at, (column, value) in enumerate(pairs):
            results = {rowid: values[at] for rowid, values in matched.items()}
            if column.table.lower() not in own:
                _format(draft, column.table, column.name.lower(), results)
            elif column.name.lower() != ROW_NUMBER:
                cells[column.name] = at + 1
                formula, key = formula_in(value, draft.name, draft.column), draft.column(column.name)
                draft.formulas |= {(draft.rows[rowid], key): formula for rowid in matched} if formula else {}
            elif all(isinstance(place, int) for place in results.values()):
                draft.move(results)
            else:
                raise refused(f"{ROW_NUMBER} must be set to a whole number")
        effect = Effect(verb="update", condition=trees.condition_of(tree), matched=len(matched), total=len(draft.rows))
        if not cells:
            return effect
        mistyped, before = widen(draft, sql_of(query), cells), self._filled(draft, cells)
        plain = trees.without_limit(tree)
        plain.set("expressions", [exp.column(name, quoted=True).eq(pairs[at - 1][1]) for name, at in cells.items()])
        self._execute(plain)
        after, values = self._filled(draft, cells), {name: pairs[at - 1][1] for name, at in cells.items()}
        constant = [name for name, value in values.items() if not value.find(exp.Column)]
        losses = {name: before[name] - after[name] if after[name] or before[name] else len(matched) for name in cells}
        emptied = {name: lost for name, lost in losses.items() if name not in constant and lost > 0}
        overwrites = any(before[name] for name in constant)
        return effect.model_copy(update={"overwrites": overwrites, "emptied": emptied, "mistyped": mistyped})

    def _filled(self, draft: Draft, columns: Mapping[str, object]) -> dict[str, int]:
        counts = ", ".join(f"count({identifier(name)})" for name in columns)
        [row] = self._database.execute(f"SELECT {counts} FROM {identifier(draft.name)}").fetchall()
        return dict(zip(columns, row, strict=True))

    def _insert(self, tree: exp.Expr, draft: Draft) -> Effect:
        if not (source := tree.expression):
            raise refused("INSERT needs VALUES or a SELECT")
        for row in source.expressions if isinstance(source, exp.Values) else ():
            if any(not total.parent_select for total in row.find_all(exp.AggFunc)):
                select = sql_of(exp.select(*row.expressions).from_(trees.target_of(tree)))
                raise refused(f"VALUES cannot read the table; write INSERT INTO {sql_of(tree.this)} {select}")
        query = exp.select("*").from_(exp.Subquery(this=source.copy()))
        if common := tree.args.get("with_"):
            query.set("with_", common.copy())
        found = [name for name, *_ in self._database.execute(f"DESCRIBE {sql_of(query)}").fetchall()]
        names = [each.name for each in tree.this.expressions] or (
            found if tree.args.get("by_name") else [*draft.columns]
        )
        if len(names) != len(found):
            raise refused(f"INSERT gives {len(found)} values for the {len(names)} columns {', '.join(names)}")
        total, mistyped = len(draft.rows), widen(draft, sql_of(query), {name: at for at, name in enumerate(names)})
        self._execute(tree)
        added = draft.follow_rows()
        is_plain = isinstance(source, exp.Select) and not source.is_star
        lines = [line.expressions for line in source.expressions] if isinstance(source, exp.Values) else []
        for row, values in zip(added, lines or [source.expressions] * len(added) * is_plain, strict=False):
            for name, value in zip(names, values, strict=False):
                if formula := formula_in(value, draft.name, draft.column):
                    draft.formulas[row, draft.column(name)] = formula
        # The label of a total may stand under numbers or dates.
        is_total = len(added) == 1 and source.find(exp.Sum, exp.Avg)
        return Effect(verb="insert", matched=len(added), total=total, mistyped={} if is_total else mistyped)

    def _alter(self, tree: exp.Expr, draft: Draft) -> Effect:
        if tree.kind != "TABLE" or tree.find(exp.AlterRename):  # type: ignore[attr-defined]
            raise refused("ALTER TABLE takes ADD COLUMN, DROP COLUMN, ALTER COLUMN or RENAME COLUMN")
        for action in tree.args["actions"]:
            one = tree.copy()
            one.set("actions", [action.copy()])
            self._execute(one)
            draft.follow_columns()
        return Effect(verb="alter")

    def _create(self, tree: exp.Create) -> Effect:
        if tree.kind != "TABLE":
            raise refused("only a table can be created")
        title = trees.target_of(tree).name
        if not (draft := self._drafts.get(title.lower())):
            self._execute(tree)
            self._made[title.lower()] = None if tree.find(exp.TemporaryProperty) else title
            return Effect(verb="create")
        rows, columns = set(draft.rows.values()), set(draft.columns.values())
        if not tree.args.get("replace") or not tree.expression or tree.args.get("properties"):
            raise refused(f"{title} exists; to rearrange it, write CREATE OR REPLACE TABLE {title} AS SELECT")
        with draft.replacing():
            self._execute(tree)
        lost = rows - set(draft.rows.values())
        # A result that has neither all of the rows nor all of the columns is a summary, and not the table.
        matched = len(rows) if lost and columns - set(draft.columns.values()) else len(lost) or None
        return Effect(verb="replace", matched=matched, total=len(rows), overwrites=True)

    def _copy(self, tree: exp.Copy) -> Effect:
        if tree.args.get("kind") or len(tree.args["files"]) != 1:
            raise refused("write COPY (SELECT ...) TO 'name.csv'; to add another table's rows, write INSERT")
        if any(each.name.upper() not in ("HEADER", "FORMAT") for each in tree.args.get("params") or ()):
            raise refused(
                "COPY takes no options; for a file for each value of a column, write TO 'folder/{column}.csv'"
            )
        source = tree.this.this if isinstance(tree.this, exp.Subquery) else exp.select("*").from_(tree.this)
        table, path = self._table(sql_of(source)), tree.args["files"][0].name
        for name, part in _split(table, path).items():
            if name in self.copies or len(self.copies) >= _MAX_NEW_FILES:
                raise refused(f"{name} is written twice, or is one of more than {_MAX_NEW_FILES:,} new files")
            self.copies[name] = part
        return Effect(verb="copy", condition=trees.condition_of(source), matched=len(table.rows))


def _format(draft: Draft, cells: str, name: str, values: Mapping[int, object]) -> None:
    """`cells` is a column, the whole row or the header."""
    if name not in PROPERTIES:
        raise refused(f"{cells}.{name} is no format; there are {', '.join(PROPERTIES)}")
    if name == "frozen":
        draft.frozen = any(values.values())
        return
    keys = list(draft.columns.values()) if cells.lower() in (HEADER, ROW) else [draft.column(cells)]
    for rowid, value in values.items():
        row = None if cells.lower() == HEADER else draft.rows[rowid]
        for key in keys if value is not None else ():
            draft.formats[row, key] = draft.formats.get((row, key), CellFormat()).overlaid(format_of(name, value))


def _split(table: TypedTable, path: str) -> dict[str, TypedTable]:
    """The table under its path, or its parts under theirs where the path has a `{column}`."""
    indexes = {name.lower(): index for index, name in enumerate(table.columns)}
    try:
        pieces = [(text, name and indexes[name.lower()]) for text, name, *_ in Formatter().parse(path)]
    except (KeyError, ValueError):
        raise refused(f"the braces in {path} must hold one of the columns {', '.join(table.columns)}") from None
    parts: dict[str, list[list[str]]] = {}
    spellings: dict[str, str] = {}
    for row in table.rows:
        name = "".join(text + (_file_name(row[at]) if isinstance(at, int) else "") for text, at in pieces)
        # Many file systems take `North` and `north` for one name.
        parts.setdefault(spellings.setdefault(name.casefold(), name), []).append(row)
    return {name: table.model_copy(update={"rows": rows}) for name, rows in parts.items()}


def _file_name(cell: str) -> str:
    return "".join("_" if c in '/\\:*?"<>|' or not c.isprintable() else c for c in cell[:60]).strip(". ") or "empty"
