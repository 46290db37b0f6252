"""Reads SQL statements as trees, and builds the queries that show what they would do."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime

import sqlglot
from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_workspace.tables.binding import BoundQuery

ROW_NUMBER = "rowid"
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def refused(message: str) -> PlanloopError:
    return PlanloopError("sql_error", message)


def parse_statements(code: Code, now: datetime) -> list[exp.Expr]:
    """With the values of references as constants, and the time too, since DuckDB's own is in UTC."""
    bound = BoundQuery(code)
    values = next(bound.readings())
    try:
        trees = [tree for tree in sqlglot.parse(bound.sql, "duckdb") if tree and not isinstance(tree, exp.Semicolon)]
    except sqlglot.errors.ParseError as error:
        first = next(iter(error.errors), {})
        raise refused(f"the SQL has a syntax error at {first.get('highlight', '')!r}") from None
    except sqlglot.errors.SqlglotError:
        raise refused("the SQL has a quote that is not closed") from None
    if not trees:
        raise refused("there is no SQL statement")
    for tree in trees:
        for clock in list(tree.find_all(exp.CurrentDate, exp.CurrentTimestamp, exp.Anonymous)):
            if isinstance(clock, exp.CurrentDate):
                clock.replace(exp.cast(exp.Literal.string(now.date()), "DATE"))
            elif isinstance(clock, exp.CurrentTimestamp) or clock.name.lower() == "now":
                clock.replace(exp.cast(exp.Literal.string(now.replace(microsecond=0, tzinfo=None)), "TIMESTAMP"))
        for mark in list(tree.find_all(exp.Placeholder)):
            if mark.name.isdecimal() and 0 < int(mark.name) <= len(values):
                mark.replace(exp.convert(values[int(mark.name) - 1]))
    return list(trees)


def tables_named(trees: Sequence[exp.Expr]) -> set[str]:
    return {table.name.lower() for tree in trees for table in tree.find_all(exp.Table) if table.name}


def target_of(tree: exp.Expr) -> exp.Table:
    table = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    if not isinstance(table, exp.Table) or not table.name or table.db:
        raise refused("the statement must name the table that it changes, by its plain name")
    return table


def renamed(tree: exp.Expr, alias: str, name: str) -> exp.Expr:
    """The statement with the table `alias` called by its own name."""
    tree = tree.copy()
    if any(each.name.lower() == alias for each in tree.find_all(exp.TableAlias)):
        return tree
    for table in tree.find_all(exp.Table):
        if table.name.lower() == alias:
            table.set("this", exp.to_identifier(name, quoted=True))
    for column in tree.find_all(exp.Column):
        if column.table.lower() == alias:
            column.set("table", exp.to_identifier(name, quoted=True))
    return tree


def row_number(tree: exp.Expr) -> exp.Column:
    return exp.column(ROW_NUMBER, target_of(tree).alias_or_name, quoted=True)


def selection(tree: exp.Expr, *wanted: exp.Expr) -> exp.Select:
    """A query for these expressions on the rows that an UPDATE or a DELETE matches."""
    query = exp.select(*(each.copy() for each in wanted)).from_(target_of(tree).copy())
    source = tree.args.get("from_")
    for other in [source.this] if source else tree.args.get("using") or []:
        query.append("joins", exp.Join(this=other.copy()))
    for clause in ("with_", "where", "order", "limit"):
        if part := tree.args.get(clause):
            query.set(clause, part.copy())
    return query


def without_limit(tree: exp.Expr) -> exp.Expr:
    """DuckDB takes no ORDER BY or LIMIT on an UPDATE or a DELETE, so the same rows are named by their numbers."""
    plain = tree.copy()
    plain.set("order", None)
    plain.set("limit", None)
    if tree.args.get("limit"):
        chosen, where = row_number(tree).isin(query=selection(tree, row_number(tree))), tree.args.get("where")
        plain.set("where", exp.Where(this=exp.and_(where.this, chosen) if where else chosen))
    return plain


def condition_of(tree: exp.Expr) -> str | None:
    clauses = [sql_of(part) for clause in ("where", "qualify", "order", "limit") if (part := tree.args.get(clause))]
    return " ".join(clauses).removeprefix("WHERE ") or None


def assignments(tree: exp.Expr) -> Iterator[tuple[exp.Column, exp.Expr]]:
    for each in tree.expressions:
        if not isinstance(each, exp.EQ) or not isinstance(each.this, exp.Column):
            raise refused("write each part of SET as column = value")
        yield each.this, each.expression


def sql_of(tree: exp.Expr) -> str:
    return tree.sql("duckdb", comments=False)
