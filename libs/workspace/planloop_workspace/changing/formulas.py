"""Turns the SQL inside `formula(...)` into a spreadsheet's formula."""

from collections.abc import Callable

from sqlglot import exp

from planloop_workspace.changing.statements import refused, sql_of
from planloop_workspace.editing.model import ColumnCells, FormulaParts

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.DPipe: "&",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
}
_FUNCTIONS: dict[type[exp.Expr], str] = {
    exp.Abs: "ABS",
    exp.Sqrt: "SQRT",
    exp.Pow: "POWER",
    exp.Greatest: "MAX",
    exp.Least: "MIN",
    exp.Upper: "UPPER",
    exp.Lower: "LOWER",
    exp.Length: "LEN",
    exp.Concat: "CONCATENATE",
    exp.Year: "YEAR",
    exp.Month: "MONTH",
    exp.Day: "DAY",
    exp.And: "AND",
    exp.Or: "OR",
    exp.Not: "NOT",
}
_AGGREGATES: dict[type[exp.Expr], str] = {
    exp.Sum: "SUM",
    exp.Avg: "AVERAGE",
    exp.Min: "MIN",
    exp.Max: "MAX",
    exp.Median: "MEDIAN",
    exp.Count: "COUNTA",
}


def formula_in(value: exp.Expr, table: str, column_of: Callable[[str], int]) -> FormulaParts | None:
    """None for a value that is not written `formula(...)`. `column_of` gives the number that stands for a column."""
    value = value.unalias()
    if not (isinstance(value, exp.Anonymous) and value.name.lower() == "formula" and len(value.expressions) == 1):
        return None
    return _Translator(table, column_of).parts(value.expressions[0])


class _Translator:
    def __init__(self, table: str, column_of: Callable[[str], int]) -> None:
        self._table, self._column_of = table, column_of

    def parts(self, node: exp.Expr) -> FormulaParts:
        kind = type(node)
        match node:
            case exp.Column():
                return (ColumnCells(self._column_of(node.name)),)
            case exp.Literal():
                return ('"{}"'.format(node.name.replace('"', '""')) if node.is_string else node.name,)
            case exp.Null() | exp.Boolean():
                return ('""' if kind is exp.Null else sql_of(node),)
            case exp.Paren():
                return ("(", *self.parts(node.this), ")")
            case exp.Neg():
                return ("-", *self.parts(node.this))
            case exp.Round():
                return self._call("ROUND", node.this, node.args.get("decimals") or exp.Literal.number(0))
            case exp.If():
                return self._call("IF", node.this, node.args["true"], node.args.get("false") or exp.Null())
            case exp.Case() if not node.this:
                nested = node.args.get("default")
                for each in reversed(node.args["ifs"]):
                    nested = exp.If(
                        this=each.this.copy(), true=each.args["true"].copy(), false=nested and nested.copy()
                    )
                return self.parts(nested or exp.Null())
            case exp.Subquery(this=exp.Select(expressions=[value]) as query) if self._is_on_every_row(query):
                return self.parts(value.unalias())
        if kind in _OPERATORS:
            return (*self.parts(node.this), _OPERATORS[kind], *self.parts(node.expression))
        if kind in _FUNCTIONS:
            return self._call(_FUNCTIONS[kind], *node.iter_expressions())
        if kind in _AGGREGATES and isinstance(node.this, exp.Column):
            return (f"{_AGGREGATES[kind]}(", ColumnCells(self._column_of(node.this.name), whole=True), ")")
        raise refused(f"{sql_of(node)} cannot be written as a formula; leave out formula() to write its values")

    def _call(self, name: str, *arguments: exp.Expr) -> FormulaParts:
        listed = [part for argument in arguments for part in (",", *self.parts(argument))]
        return (f"{name}(", *listed[1:], ")")

    def _is_on_every_row(self, query: exp.Select) -> bool:
        clauses = {name for name, clause in query.args.items() if clause}
        return clauses == {"expressions", "from_"} and query.args["from_"].name.lower() == self._table
