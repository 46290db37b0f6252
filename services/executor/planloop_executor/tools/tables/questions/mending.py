"""Further candidates for a query that does not run. A query that runs never comes here."""

from collections.abc import Iterator

import sqlglot
from sqlglot import TokenType, exp

from planloop_executor.tools.tables.questions.context import Context
from planloop_executor.tools.tables.questions.likeness import words_of
from planloop_executor.tools.tables.questions.links import routes_from
from planloop_executor.tools.tables.trees import column_in, is_stored, owner_of, parse, parts_of, sources_of, text
from planloop_runtime.inference.profiles import Profile
from planloop_workspace.tables.quoting import identifier, spelled

_DIALECTS = ("sqlite", "mysql", "postgres", "tsql")
_MANY_ROWS = (exp.Window, exp.Having, exp.Subquery)
"""Beside one of these, an aggregate need not give just one row."""


def mended(sql: str, context: Context, profile: Profile) -> Iterator[str]:
    """The query with its names resolved, as DuckDB's dialect and then as each other one."""
    seen, sql = {sql}, _with_names_quoted(sql, context)
    for dialect in ("duckdb", *_DIALECTS * profile.has("transpile")):
        # MySQL would read a column that is not there as a text, and select that.
        if not (dialect == "mysql" and '"' in sql) and (tree := parse(sql, dialect)):
            _name_tables(tree, context)
            for select in list(tree.find_all(exp.Select)):
                _drop_repeated_joins(select)
                _join_totals(select, context)
                _resolve_columns(select, context)
                _complete_groups(select, context)
            for equal in [node for node in tree.find_all(exp.EQ) if isinstance(node.right, exp.Subquery)]:
                # The same where the subquery gives one row, and it runs where that gives several.
                equal.replace(exp.In(this=equal.left, query=equal.right))
            if dialect != "duckdb":
                _match_as_text(tree, context)
            if (candidate := text(tree)) not in seen:
                seen.add(candidate)
                yield candidate


def unknown_columns(tree: exp.Expr, context: Context) -> list[exp.Column]:
    """Those that neither the tables which the query selects from, nor the query itself, define."""
    aliases = {node.alias.lower() for node in tree.find_all(exp.Alias)} | {"rowid", "*"}
    columns = (column for column in tree.find_all(exp.Column) if column.name.lower() not in aliases)
    return [column for column in columns if not owner_of(column, context.database.tables)]


def _with_names_quoted(sql: str, context: Context) -> str:
    """`Start Date` cannot be parsed until it is in quotes."""
    names = {c.name.lower(): c.name for table in context.shown for c in table.columns if spelled(c.name) != c.name}
    try:
        tokens = sqlglot.tokenize(sql, "duckdb")
    except sqlglot.errors.TokenError:
        return sql
    bare = [token for token in tokens if token.token_type not in (TokenType.STRING, TokenType.IDENTIFIER)]
    parts, done = [], 0
    for number, first in enumerate(bare):
        # A name of one token is a keyword or a number, which may well be meant as such.
        ends = [
            last.end + 1 for last in bare[number + 1 : number + 9] if sql[first.start : last.end + 1].lower() in names
        ]
        if ends and first.start >= done:
            parts += [sql[done : first.start], identifier(names[sql[first.start : ends[-1]].lower()])]
            done = ends[-1]
    return "".join([*parts, sql[done:]])


def _name_tables(tree: exp.Expr, context: Context) -> None:
    """A file's name stands for its table, and so does any name where there is only one."""
    for node in [node for node in tree.find_all(exp.Table) if is_stored(node)]:
        written = ".".join(part.name for part in node.parts).lower()
        meant = [table for table in context.shown if written in map(str.lower, table.files)] or context.shown
        if written not in context.database.tables and len(meant) == 1 and (written != "t" or len(context.shown) == 1):
            is_used = any(column.table == node.name for column in tree.find_all(exp.Column))
            node.replace(exp.table_(meant[0].name, alias=node.alias or (node.name if is_used else None)))


def _match_as_text(tree: exp.Expr, context: Context) -> None:
    """Other dialects let LIKE read a date or a number as its text."""
    for like in list(tree.find_all(exp.Like, exp.ILike)):
        if (owner := owner_of(like.this, context.database.tables)) and owner[2].kind != "text":
            like.set("this", exp.cast(like.this, "text"))


def _drop_repeated_joins(select: exp.Select) -> None:
    """A table that is joined again under the same name, on no new condition, adds nothing."""
    for join in list(select.args.get("joins", [])):
        others = [other.args.get("on") for other in select.args["joins"] if other is not join]
        is_repeated = sum(part == join.this for part in parts_of(select)) > 1
        if is_repeated and join.args.get("on") in (None, *others):
            select.set("joins", [other for other in select.args["joins"] if other is not join])


def _join_totals(select: exp.Select, context: Context) -> None:
    """A CTE of one row, whose columns are used without it. Joining it adds no rows, and takes none away."""
    used = {column.name for column in select.find_all(exp.Column) if column.parent_select is select}
    own = {each.name for table in sources_of(select, context.database.tables).values() for each in table.columns}
    for cte in select.ctes:
        inner = cte.this
        is_total = isinstance(inner, exp.Select) and not (inner.args.get("group") or inner.find(*_MANY_ROWS))
        if is_total and all(each.find(exp.AggFunc) for each in inner.selects):
            is_joined = cte.alias in (part.name for part in parts_of(select))
            if not is_joined and (used - own) & set(inner.named_selects):
                select.append("joins", exp.Join(this=exp.table_(cte.alias), kind="CROSS"))


def _resolve_columns(select: exp.Select, context: Context) -> None:
    tables = context.database.tables
    if not (sources := sources_of(select, tables)) or len(sources) < len(parts_of(select)):
        return
    unknown = {id(column) for column in unknown_columns(select.root(), context)}
    columns = [column for column in select.find_all(exp.Column) if column.parent_select is select]
    for column in columns:
        own = {each.name for table in sources.values() for each in table.columns}
        respelled = [name for name in own if id(column) in unknown and words_of(name) == words_of(column.name)]
        if len(respelled) == 1:
            column.set("this", exp.to_identifier(respelled[0], quoted=True))
        holders = [alias for alias, table in sources.items() if column_in(table, column.name)]
        is_misplaced = (
            id(column) in unknown and len(holders) == 1 and column.table.lower() not in tables.keys() - sources
        )
        is_shared = len(holders) > 1 and not column.table and _is_joined_on(select, column.name)
        if is_misplaced or is_shared:
            column.set("table", exp.to_identifier(holders[0]))
            unknown.discard(id(column))
    for column in (column for column in columns if id(column) in unknown):
        is_compared = isinstance(column.parent, exp.Predicate) and column.arg_key != "this"
        if not _join_for(column, select, context) and is_compared and column.this.quoted and not column.table:
            column.replace(exp.Literal.string(column.name))


def _is_joined_on(select: exp.Select, name: str) -> bool:
    """Then the column has the same value in both tables."""
    inner = (join for join in select.args.get("joins", []) if not join.side)
    return any(
        eq.left.name.lower() == eq.right.name.lower() == name.lower() for j in inner for eq in j.find_all(exp.EQ)
    )


def _join_for(column: exp.Column, select: exp.Select, context: Context) -> bool:
    """Joins the one table that has the column, if just one way leads there. It neither drops nor repeats rows."""
    tables, links = context.database.tables, [link for link in context.links if not link.within]
    if owner_of(column, tables):
        return True
    sources = sources_of(select, tables)
    aliases = {table.name: alias for alias, table in sources.items()}
    routes = {name: way for own in aliases for name, way in routes_from(own, links, both_ways=False).items()}
    holders = [name for name in routes.keys() - aliases if column_in(tables[name], column.name)]
    holders = [name for name in holders if name == column.table.lower()] or holders
    if len(holders) != 1 or select.is_star:
        return False
    route = [link for link in routes[holders[0]] if link.one not in aliases]
    if any(sum((other.many, other.one) == (link.many, link.one) for other in links) > 1 for link in route):
        return False
    for other in select.find_all(exp.Column):
        if not other.table and other.parent_select is select and (owner := owner_of(other, tables)):
            other.set("table", exp.to_identifier(owner[0]))
    for link in route:
        many = exp.column(link.column, aliases.get(link.many, link.many), quoted=True)
        select.join(link.one, on=many.eq(exp.column(link.key, link.one, quoted=True)), join_type="left", copy=False)
    column.set("table", exp.to_identifier(holders[0]))
    return True


def _complete_groups(select: exp.Select, context: Context) -> None:
    """Other dialects let a query select a column beside a total, without grouping by it."""
    tables, group = context.database.tables, select.args.get("group")
    if not group:
        # Only groups give several totals to put in order.
        plain = [each.unalias().copy() for each in select.expressions if isinstance(each.unalias(), exp.Column)]
        if plain and select.args.get("order") and any(each.find(exp.AggFunc) for each in select.expressions):
            select.group_by(*plain, copy=False)
        return
    keyed = set()
    for _, table, key in filter(None, (owner_of(node, tables) for node in group.expressions)):
        keyed |= {link.one for link in context.links if (link.many, link.column) == (table.name, key.name)}
        keyed |= {table.name} if key.distinct == table.row_count else set()
    for node in (each.unalias() for each in select.expressions):
        if (owner := owner_of(node, tables)) and owner[1].name in keyed and node not in group.expressions:
            group.append("expressions", node.copy())
