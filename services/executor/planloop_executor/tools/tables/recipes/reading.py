"""Reads from SQL's tree what it names, and which of its constants are values that another run may change."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import sqlglot
from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.inputs import Input, InputType
from planloop_contracts.recipes import VALUES
from planloop_contracts.references import Reference, escape
from planloop_contracts.words import plain_words
from planloop_executor.tools.tables.trees import is_stored, parts_of, text
from planloop_workspace.tables.expectations import Filter, Usage

_EQUALS = (exp.EQ, exp.NEQ, exp.In, exp.NullSafeEQ, exp.NullSafeNEQ, exp.If)
_MATCHES = (exp.Like, exp.ILike, exp.Contains, exp.StartsWith, exp.EndsWith, exp.RegexpLike)
_BOUNDS: dict[type, tuple[str, str]] = {
    exp.GT: ("above", "below"),
    exp.GTE: ("from", "to"),
    exp.LT: ("below", "above"),
    exp.LTE: ("to", "from"),
}
"""What a constant is to its column, when it stands on the right and when on the left."""
_OPERATIONS: dict[type, str] = {exp.Mul: "factor", exp.Div: "divisor", exp.Add: "plus", exp.Sub: "minus"}
_AROUND_A_CONSTANT = (exp.Cast, exp.Neg, exp.Paren, exp.Lower, exp.Upper, exp.Date)
_TAKE_EVERY_COLUMN = (exp.Columns, exp.PositionalColumn, exp.Pivot, exp.Summarize, exp.Describe)


@dataclass(frozen=True)
class Lifted:
    template: str
    """The SQL as it was written, with a reference in the place of each value."""
    values: dict[str, Input]


def statements_in(sql: str) -> list[exp.Expr]:
    """Empty for what sqlglot cannot read."""
    with suppress(sqlglot.errors.SqlglotError, RecursionError):
        return [tree for tree in sqlglot.parse(sql, "duckdb") if tree]
    return []


def usage_of(trees: list[exp.Expr], tables: list[str]) -> Usage:
    """`tables` are those that there are. SQL that could not be read may use all that they hold."""
    if not trees:
        return Usage(tables=tables, every_column=True)
    used, columns, filters = list[str](), dict[str, list[str]](), list[Filter]()
    for tree in trees:
        stored = [table for table in tree.find_all(exp.Table) if is_stored(table)]
        used += [table.name.lower() for table in stored]
        # One alias may stand for several tables, each in a subquery of its own.
        aliases = [table.alias_or_name.lower() for table in stored]
        owners = {a: table.name.lower() for a, table in zip(aliases, stored, strict=True) if aliases.count(a) == 1}
        for name in tree.find_all(exp.Identifier):
            if not isinstance(parent := name.parent, exp.Table | exp.TableAlias | exp.Alias):
                qualifier = parent.table.lower() if isinstance(parent, exp.Column) else ""
                if name.arg_key != "table" or qualifier not in aliases:
                    columns.setdefault(owners.get(qualifier, ""), []).append(name.name.lower())
        for literal in tree.find_all(exp.Literal):
            if found := _filter_with(literal):
                filters.append(found.model_copy(update={"table": owners.get(found.table, "")}))
    return Usage(
        tables=list(dict.fromkeys(used)),
        columns=columns,
        every_column=any(_takes_every_column(node) for tree in trees for node in tree.walk()),
        filters=filters,
        texts=[each.name for tree in trees for each in tree.find_all(exp.Literal) if each.is_string],
    )


def _takes_every_column(node: exp.Expr) -> bool:
    match node:
        case exp.Select():
            return any(each.is_star for each in node.expressions) and any(map(is_stored, parts_of(node)))
        case exp.Insert():
            return not isinstance(node.this, exp.Schema) and not node.args.get("by_name")
        case exp.Join():
            return node.method == "NATURAL"
        case exp.Create():
            return bool(node.args.get("replace"))
        case exp.Copy():
            return isinstance(node.this, exp.Table)
    return isinstance(node, _TAKE_EVERY_COLUMN)


def _whole(literal: exp.Literal) -> exp.Expr:
    """The constant with its sign or its cast."""
    node: exp.Expr = literal
    while isinstance(node.parent, _AROUND_A_CONSTANT):
        node = node.parent
    return node


def _counterpart(node: exp.Expr) -> exp.Expr | None:
    """What the constant is compared or combined with."""
    holder = node.parent
    if isinstance(holder, exp.If):
        return holder.parent.this if node.arg_key == "this" and isinstance(holder.parent, exp.Case) else None
    other = holder and holder.args.get("expression" if node.arg_key == "this" else "this")
    # A function that sqlglot does not know has its name there.
    return other if isinstance(other, exp.Expr) else None


def _filter_with(literal: exp.Literal) -> Filter | None:
    node = _whole(literal)
    holder, other = node.parent, _counterpart(node)
    if not (literal.is_string and isinstance(holder, (*_EQUALS, *_MATCHES)) and other):
        return None
    columns = list(other.find_all(exp.Column))
    if len(columns) != 1 or isinstance(holder.parent, exp.Update) or not (value := literal.name.strip("%")):
        return None
    bare = other.transform(lambda part: exp.column(part.this) if isinstance(part, exp.Column) else part)
    test = (type(holder) if isinstance(holder, _MATCHES) else exp.EQ)(this=bare, expression=node.copy())
    return Filter(table=columns[0].table.lower(), column=columns[0].name.lower(), value=value, test=text(test))


def lift_values(sql: str, trees: list[exp.Expr]) -> Lifted:
    """The text is spliced and not written anew, so with the same values it is the very SQL that ran."""
    values: dict[str, Input] = {}
    template, end = "", 0
    literals = (each for tree in trees for each in tree.find_all(exp.Literal) if "start" in each.meta)
    for literal in sorted(literals, key=lambda each: each.meta["start"]):
        if (wanted := _role_of(literal)) and (place := _place_of(literal, sql)) and place[0] >= end:
            start, stop, value = place
            if isinstance(literal.parent, exp.Copy):
                value = Input(type="new_file", default=value.default)
            name = next(name for name in _numbered(wanted) if values.get(name, value) == value)
            values[name] = value
            template, end = f"{template}{escape(sql[end:start])}{Reference(VALUES, (name,))}", stop
    return Lifted(template + escape(sql[end:]), values)


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in range(2, 1_000_000))


def _role_of(literal: exp.Literal) -> str | None:
    """A name for the value. None for a constant that is a part of the method, such as the 100 of a percentage."""
    node = _whole(literal)
    holder, other = node.parent, _counterpart(node)
    if isinstance(holder, exp.Limit):
        return None if literal.name == "1" else "limit"
    if isinstance(holder, exp.Copy):
        return "output"
    if isinstance(holder, exp.Tuple) and isinstance(holder.parent, exp.Values) and (insert := holder.parent.parent):
        named = insert.this.expressions[node.index :] if isinstance(insert, exp.Insert) else []
        return _input_name(named[0].name if named else "value") if isinstance(insert, exp.Insert) else None
    if not (other and (column := other.find(exp.Column) or other.find(exp.Count))) or other.find(exp.Select):
        return None
    name = column.name if isinstance(column, exp.Column) else "count"
    if isinstance(other, exp.Year | exp.Month | exp.Extract):
        name = other.name if isinstance(other, exp.Extract) else other.key
    if isinstance(holder, (*_EQUALS, *_MATCHES)):
        return _input_name(name)
    if isinstance(holder, exp.Between):
        return _input_name(name, "from" if node.arg_key == "low" else "to")
    if holder and type(holder) in _BOUNDS:
        return _input_name(name, _BOUNDS[type(holder)][node.arg_key == "this"])
    if holder and type(holder) in _OPERATIONS and isinstance(other, exp.Column) and literal.is_number:
        is_set = isinstance(literal.find_ancestor(exp.Update, exp.Where, exp.Select), exp.Update)
        return _input_name(name, _OPERATIONS[type(holder)]) if is_set else None
    return None


def _input_name(column: str, *more: str) -> str:
    words = [word for word in plain_words(column) if word.isascii() and word.isalnum()]
    return "_".join(["_".join(words)[:40] or "value", *more])


def _place_of(literal: exp.Literal, sql: str) -> tuple[int, int, Input] | None:
    """Where the value itself stands, inside its quotes and wildcards. None where a value could not stand for it."""
    start, stop, spelled = literal.meta["start"], literal.meta["end"] + 1, literal.name
    if literal.is_number:
        if sql[start:stop] != spelled or not spelled.replace(".", "", 1).isdecimal():
            return None
        number = float(spelled) if "." in spelled else int(spelled)
        is_negative = isinstance(literal.parent, exp.Neg)
        if Decimal(str(number)) != Decimal(spelled) or (is_negative and sql[start - 1] != "-"):
            return None
        return start - is_negative, stop, Input(type="number", default=-number if is_negative else number)
    inner = spelled.strip("%") if isinstance(_whole(literal).parent, exp.Like | exp.ILike) else spelled
    if sql[start:stop] != "'{}'".format(spelled.replace("'", "''")) or not inner.strip():
        return None
    before = spelled.index(inner)
    after = len(spelled) - before - len(inner)
    return start + 1 + before, stop - 1 - after, Input(type=_type_of(inner), default=inner)


def _type_of(value: str) -> InputType:
    with suppress(PlanloopError):
        if Input(type="date").typed("it", value) == value:
            return "date"
    return "text"
