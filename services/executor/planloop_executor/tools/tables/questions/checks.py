"""What the query's tree and the data have against a result. A check changes nothing."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.words import spells
from planloop_executor.tools.tables.questions.context import Context, shown_value, values_like
from planloop_executor.tools.tables.questions.likeness import is_in, words_of
from planloop_executor.tools.tables.questions.links import routes_from
from planloop_executor.tools.tables.sql import QueryResult
from planloop_executor.tools.tables.trees import conditions_in, over_rows_of, owner_of, parts_of, sources_of, text
from planloop_runtime.inference.checked import Finding
from planloop_workspace.tables.model import Column, Table
from planloop_workspace.tables.quoting import identifier, literal, spelled

NO_ROWS = Finding(
    "A query found no rows. Filter only on what the question names.",
    "No row meets all the conditions; check that they are the ones you meant.",
)
_FEW_VALUES = 8


class RankedByRow(Finding):
    """Only its hint mends it. Asked afresh, a model ranks the same rows with no groups, which no check can doubt."""


@dataclass(frozen=True)
class AbsentValue:
    value: str
    column: str
    nearest: str | None
    hint: str
    is_within: bool = False
    """Some cell has all its words, in this column or another."""

    def __str__(self) -> str:
        nearest = f" (the nearest is {shown_value(self.nearest)})" if self.nearest else ""
        return f"no row has {shown_value(self.value)} under {self.column}{nearest}"

    @property
    def finding(self) -> Finding:
        return Finding(self.hint, f"N{str(self)[1:]}; check how it is spelled.")


def is_empty(result: QueryResult) -> bool:
    return all(cell is None for row in result.rows for cell in row)


def compared_values(tree: exp.Expr, context: Context) -> Iterator[tuple[exp.Expr, str, Table, Column]]:
    """Each text that a stored column is compared with, after the test that finds the rows which have it."""
    for node in tree.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike):
        columns = list(node.this.find_all(exp.Column))
        if len(columns) != 1 or not (owner := owner_of(columns[0], context.database.tables)) or owner[2].kind != "text":
            continue
        left = node.this.transform(lambda part: exp.column(part.this) if isinstance(part, exp.Column) else part)
        kind = type(node) if isinstance(node, exp.Like | exp.ILike) else exp.EQ
        for value in node.expressions or [node.expression]:
            if value and value.is_string and (wanted := value.name if kind is exp.EQ else value.name.strip("%")):
                yield kind(this=left.copy(), expression=value.copy()), wanted, owner[1], owner[2]


async def absent_values(tree: exp.Expr, context: Context) -> list[AbsentValue]:
    found = []
    for test, value, table, column in compared_values(tree, context):
        with suppress(PlanloopError):
            if not await context.database.rows(f"SELECT 1 FROM {identifier(table.name)} WHERE {text(test)} LIMIT 1"):
                found.append(await _absent(value, table, column, context))
    return found


async def _absent(value: str, table: Table, column: Column, context: Context) -> AbsentValue:
    database, name = context.database, identifier(column.name)
    places = [(table, column), *((t, c) for t in context.shown for c in t.columns if c is not column)]
    for home, other in (place for place in places if place[1].kind == "text" and not place[1].problem):
        if held := [each for each in await values_like(database, home, other, words_of(value)) if is_in(value, each)]:
            where = f"{home.name}.{spelled(other.name)}"
            hint = f"{where} has {literal(held[0][:100])}."
            if len(held) > 1 or len(held[0]) > 100 or "\n" in held[0]:
                hint = f"Use {where} ILIKE {literal('%' + value + '%')}."
            return AbsentValue(value, column.name, held[0] if other is column else None, hint, spells(held[0], value))
    likeness = f"jaro_winkler_similarity(lower({name}), lower({literal(value)}))"
    nearest = await database.rows(
        f"SELECT {name} FROM {identifier(table.name)} WHERE {likeness} > 0.8 ORDER BY {likeness} DESC LIMIT 1"
    )
    some = [str(row[0]) for row in nearest] or list(map(str, column.values))[
        : _FEW_VALUES if column.distinct < 9 else 3
    ]
    hint = f"{spelled(column.name)} is never {literal(value)}. It has values like {', '.join(map(shown_value, some))}."
    return AbsentValue(value, column.name, some[0] if nearest else None, hint)


async def findings_on(tree: exp.Expr, result: QueryResult, context: Context) -> list[Finding]:
    found = [*_shares_above_all(tree, result), *_joins_off_the_keys(tree, context)]
    found += [*_groups_ranked_by_a_row(tree, context), *_filters_on_the_group(tree)]
    found += [*_counts_of_one_row(tree, result, context), *_negations_across_a_join(tree, context)]
    found += _blanks_that_are_zeros(tree, context)
    if is_empty(result) or (result.rows == [[0]] and conditions_in(tree)):
        found.append(NO_ROWS)
    for select in tree.find_all(exp.Select):
        # A subquery that refers to the outer row cannot be tested alone.
        with suppress(PlanloopError):
            found += [each async for each in _repeated_rows(select, context)]
        with suppress(PlanloopError):
            found += [each async for each in _dropped_blanks(select, context)]
    with suppress(PlanloopError):
        found += [each async for each in _multiplied_again(tree, context)]
    with suppress(PlanloopError):
        found += [each async for each in _cut_ties(tree, result, context)]
    return list(dict.fromkeys(found))


def _shares_above_all(tree: exp.Expr, result: QueryResult) -> Iterator[Finding]:
    for index, selected in enumerate(tree.selects if isinstance(tree, exp.Select) and not tree.is_star else []):
        is_percentage = selected.find(exp.Div) and any(each.name in ("100", "100.0") for each in selected.walk())
        totals = [type(each) for each in selected.find_all(exp.AggFunc)]
        if not is_percentage or selected.find(exp.Sub, exp.Avg) or len(totals) < 2 or index >= len(result.columns):
            continue
        if any(isinstance(cell := row[index], int | float) and cell > 100.001 for row in result.rows):
            hint = "A share came out above 100%. Divide the part by the whole."
            yield Finding(hint, "A share comes out above 100%; check what it was divided by.")


def _filters_on_the_group(tree: exp.Expr) -> Iterator[Finding]:
    """A total that is filtered to one value of the column that is grouped by leaves the other groups blank."""
    grouped = {column.name.lower() for group in tree.find_all(exp.Group) for column in group.expressions}
    for test in (test for each in tree.find_all(exp.Filter) for test in each.expression.find_all(exp.EQ)):
        if isinstance(test.left, exp.Column) and test.left.name.lower() in grouped and test.right.is_string:
            warning = f"A figure is worked out for just one {test.left.name}, and is blank for the others."
            yield Finding(f"GROUP BY {spelled(test.left.name)} needs no FILTER.", warning)


def _groups_ranked_by_a_row(tree: exp.Expr, context: Context) -> Iterator[Finding]:
    """The top group by its largest row is just the top row, so the grouping may have been meant for a total."""
    if not (isinstance(tree, exp.Select) and all(map(tree.args.get, ("group", "order")))):
        return
    first = tree.args["order"].expressions[0]
    key = next((each.unalias() for each in tree.selects if each.alias and each.alias == first.this.name), first.this)
    extreme, most = (exp.Max, "largest") if first.args.get("desc") else (exp.Min, "smallest")
    if not (isinstance(key, extreme) and isinstance(key.this, exp.Column)):
        return
    # A subquery's column has no owner, and may well be an amount.
    owner = owner_of(key.this, context.database.tables)
    if not owner or owner[2].kind == "number":
        hint = f"{key.key.upper()} ranks single rows. If {key.this.name} is an amount that adds up, rank by its SUM."
        yield RankedByRow(hint, f"This ranks by the {most} single {key.this.name}, and not by a total.")


def _counts_of_one_row(tree: exp.Expr, result: QueryResult, context: Context) -> Iterator[Finding]:
    """Where each row has its own name, "how many" of one name asks for a figure in that row."""
    if result.rows != [[1]] or not isinstance(tree, exp.Select) or not isinstance(tree.selects[0].unalias(), exp.Count):
        return
    for test, value, table, column in compared_values(tree, context) if len(parts_of(tree)) == 1 else ():
        has_figures = any(each.kind == "number" for each in table.columns)
        if isinstance(test, exp.EQ) and column.distinct == table.row_count and has_figures:
            hint = f"Just one row has {shown_value(value)}. If the figure stands in a column, select that column."
            yield Finding(hint, f"This counts the one row of {value}; check whether you meant a figure in that row.")


def _blanks_that_are_zeros(tree: exp.Expr, context: Context) -> Iterator[Finding]:
    """A column that is never blank may write 0 for none. After an outer join, any column can be blank."""
    if any(join.side for join in tree.find_all(exp.Join)):
        return
    for test in tree.find_all(exp.Is):
        owner = owner_of(test.this, context.database.tables) if isinstance(test.expression, exp.Null) else None
        if owner and (column := owner[2]).kind == "number" and not column.nulls and column.min == 0:
            hint = f"{spelled(column.name)} is never NULL. It is 0 where there is none."
            yield Finding(hint, f"This tests whether {column.name} is blank, which it never is; some rows have 0.")


def _negated(condition: exp.Expr) -> exp.Expr | None:
    """The test of a negative condition, without any NOT before it."""
    test = condition.this if isinstance(condition, exp.Not) else condition
    return test if isinstance(test, exp.NEQ) or test is not condition or test.args.get("negate") else None


def _negations_across_a_join(tree: exp.Expr, context: Context) -> Iterator[Finding]:
    """To have some row that is not X differs from having no row that is."""
    tables = context.database.tables
    if not isinstance(tree, exp.Select) or not tree.args.get("joins") or tree.args.get("group") or tree.is_star:
        return
    owners = (owner_of(column, tables) for each in tree.selects for column in each.find_all(exp.Column))
    selected = {owner[1].name for owner in owners if owner} or {parts_of(tree)[0].name.lower()}
    for condition in (each for each in conditions_in(tree) if each.parent_select is tree):
        test = _negated(condition)
        if isinstance(test, exp.NEQ | exp.In | exp.Like | exp.ILike) and not test.args.get("query"):
            name = owner[1].name if (owner := owner_of(test.this, tables)) else None
            for link in (link for link in context.links if link.many == name not in selected and link.one in selected):
                test_for_none = link.none_where("...")
                hint = f"For those with no such row in {name}, use {test_for_none}, with no JOIN."
                yield Finding(hint, f"This also takes those that have such a row in {name} beside other rows.")


def _joins_off_the_keys(tree: exp.Expr, context: Context) -> Iterator[Finding]:
    """Ids of different things are equal by chance."""
    keys = {(link.one, link.key): (link.one, link.key) for link in context.links}
    keys |= {(link.many, link.column): (link.one, link.key) for link in context.links}
    pairs = [(equal.left, equal.right) for join in tree.find_all(exp.Join) for equal in join.find_all(exp.EQ)]
    pairs += [(test.this, each) for test in tree.find_all(exp.In) for each in _listed(test)]
    for pair in pairs:
        left, right = (owner_of(side, context.database.tables) for side in pair)
        if not (left and right and left[2].kind == "number"):
            continue
        ends = [(table.name, column.name) for _, table, column in (left, right)]
        route = routes_from(ends[0][0], context.links).get(ends[1][0])
        is_link = any({(link.many, link.column), (link.one, link.key)} == set(ends) for link in context.links)
        if route and not is_link and all(end in keys for end in ends) and keys[ends[0]] != keys[ends[1]]:
            what = " and ".join(f"{column} of {table}" for table, column in ends)
            hint = f"Join with {' and '.join(map(str, route))}."
            yield Finding(hint, f"Rows were matched by {what}, which seem to be ids of different things.")


def _listed(test: exp.In) -> list[exp.Expr]:
    query = test.args.get("query")
    return list(query.selects[:1]) if query else []


async def _repeated_rows(select: exp.Select, context: Context) -> AsyncIterator[Finding]:
    tables, group = context.database.tables, select.args.get("group")
    if len(parts_of(select)) < 2:
        return
    for total in select.find_all(exp.Sum, exp.Avg, exp.Count):
        if total.parent_select is not select or total.find(exp.Distinct):
            continue
        owners = [owner_of(column, tables) for column in total.find_all(exp.Column)]
        read = {owner[0]: owner[1] for owner in owners if owner} or sources_of(select, tables)
        # Counting a table's column within groups is a common way to count the joined rows.
        is_count = isinstance(total, exp.Count)
        if not all(owners) or (not owners and len(read) < len(parts_of(select))) or (is_count and owners and group):
            continue
        rows = [f"{identifier(alias)}.rowid" for alias in read]
        repeats = " AND ".join(f"count({row}) > count(DISTINCT {row})" for row in rows)
        probe = over_rows_of(select, f"{repeats} AS repeats")
        if group:
            named = {each.alias or str(n): each.unalias() for n, each in enumerate(select.expressions, 1)}
            probe = probe.group_by(*(named.get(key.name, key).copy() for key in group.expressions))
        if await context.database.rows(f"SELECT 1 FROM ({text(probe)}) WHERE repeats LIMIT 1"):
            name = next(iter(read.values())).name
            hint = f"A JOIN repeated the rows of {name}. To take each once, use IN (SELECT ...) or DISTINCT."
            yield Finding(hint, f"Some rows of {name} count several times, once for each match in another table.")


async def _dropped_blanks(select: exp.Select, context: Context) -> AsyncIterator[Finding]:
    """`status <> 'void'` is not true of a row with no status."""
    where = select.args.get("where")
    for number, condition in enumerate(conditions_in(where) if where else []):
        test = _negated(condition)
        if condition.parent_select is not select or not isinstance(test, exp.Predicate):
            continue
        if isinstance(test, exp.Is) or (test.expression and test.expression.is_string and not test.expression.name):
            continue
        probe = over_rows_of(select, "count(*)")
        conditions_in(probe.args["where"])[number].replace(exp.paren(condition.copy()).is_(exp.null()))
        if count := (await context.database.rows(text(probe)))[0][0]:
            name = test.this.name or "the value"
            hint = f"A NULL makes {text(condition)[:80]} drop rows. Use IS DISTINCT FROM, or NOT EXISTS."
            rows = "1 row was" if count == 1 else f"{count:,} rows were"
            yield Finding(hint, f"{rows} left out only because of a blank where {name} is compared.")


async def _multiplied_again(tree: exp.Expr, context: Context) -> AsyncIterator[Finding]:
    """An amount that is a count times one of a few prices has far fewer values once it is divided by that count."""
    for product in tree.find_all(exp.Mul):
        left, right = (owner_of(side, context.database.tables) for side in (product.left, product.right))
        if not (left and right and left[1] is right[1] and left[2] is not right[2]):
            continue
        count, amount = sorted((left[2], right[2]), key=lambda column: column.distinct)
        ratios = f"count(DISTINCT ({identifier(amount.name)} / {identifier(count.name)})::REAL)"
        probe = f"SELECT 2 * {ratios} < {amount.distinct} FROM {identifier(left[1].name)}"
        if count.distinct > 2 and (await context.database.rows(probe))[0][0]:
            hint = f"{amount.name} already covers all the {count.name} of its row. Do not multiply them."
            yield Finding(hint, f"{amount.name} is multiplied by {count.name}, which it seems to include already.")


async def _cut_ties(tree: exp.Expr, result: QueryResult, context: Context) -> AsyncIterator[Finding]:
    limit, order = tree.args.get("limit"), tree.args.get("order")
    if not (isinstance(tree, exp.Select) and order and limit and limit.text("expression") == "1" and result.rows):
        return
    named = {each.alias or str(n): each.unalias() for n, each in enumerate(tree.expressions, 1)}
    keys = [named.get(key.this.name, key.this).copy() for key in order.expressions]
    rows = await context.database.rows(text(tree.select(*keys).limit(2)))
    if len(rows) == 2 and rows[0] != rows[1] and rows[0][-len(keys) :] == rows[1][-len(keys) :]:
        hint = "Several rows tie for first place. Select all that equal the MAX or MIN."
        yield Finding(hint, f"There is a tie for first place, with {rows[1][0]}; only one of them is given.")
