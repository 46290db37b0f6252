"""What the data has against the statements that a model wrote. A check changes nothing."""

from collections.abc import Collection, Iterator, Sequence

from sqlglot import exp

from planloop_contracts.words import share_of, spells
from planloop_executor.tools.tables.questions.by_words import WordsCheck
from planloop_executor.tools.tables.questions.checks import absent_values
from planloop_executor.tools.tables.questions.context import Context, shown_value
from planloop_executor.tools.tables.questions.likeness import is_in, resemblance, same_word, words_of
from planloop_executor.tools.tables.trees import column_in, owner_of, parse
from planloop_runtime.inference.checked import Finding
from planloop_workspace.changing.model import Effect, Outcome
from planloop_workspace.changing.statements import assignments, selection, tables_named, target_of
from planloop_workspace.tables.model import Table
from planloop_workspace.tables.quoting import spelled

_DAY_CHARACTERS = 10


async def findings_on_values(trees: Sequence[exp.Expr], context: Context, request: str) -> list[Finding]:
    """On the values that the first statement looks for, as later ones may look for new ones, and on all new values."""
    query = _as_query(trees[0])
    found = [absent.finding for absent in await absent_values(query, context)]
    found += _days_as_midnights(query, context)
    found += (finding for tree in trees if isinstance(tree, exp.Create) for finding in _rearranging(tree))
    for tree in (tree for tree in trees if isinstance(tree, exp.Update | exp.Insert)):
        if table := context.database.tables.get(target_of(tree).name.lower()):
            found += [*_new_spellings(tree, table, request), *_rows_made_up(tree, request)]
    return found


async def findings_on_words(trees: Sequence[exp.Expr], check: WordsCheck) -> list[Finding]:
    return [finding for tree in trees if (finding := await check.finding_on(_as_query(tree)))]


def _as_query(tree: exp.Expr) -> exp.Expr:
    return selection(tree, exp.Star()) if isinstance(tree, exp.Update | exp.Delete) else tree


def missing_source(sql: str, others: Collection[str]) -> str | None:
    """The hint for an UPDATE that uses a table which it does not list. DuckDB's own words do not help a small model."""
    if isinstance(tree := parse(sql), exp.Update):
        unlisted = {column.table.lower() for column in tree.find_all(exp.Column)} - tables_named([tree])
        if name := min(unlisted.intersection(others), default=None):
            return f"Write FROM {name} before WHERE, and each column of the condition after its table's name."
    return None


def _rearranging(tree: exp.Create) -> Iterator[Finding]:
    if tree.args.get("replace") and tree.expression and tree.expression.args.get("limit"):
        hint = "LIMIT would delete the other rows. To move rows, set their rowid."
        yield Finding(hint, "Only some of the rows were kept; check that you meant that.")
    selected = tree.expression.expressions if isinstance(tree.expression, exp.Select) else []
    has_all = any(isinstance(each, exp.Star) and not any(each.args.values()) for each in selected)
    for column in [each for each in selected if isinstance(each, exp.Column) and has_all][:1]:
        hint = f"* has {column.name} already. Name each column once, in the new order."
        yield Finding(hint, f"The column {column.name} is there twice now; check that you meant that.")


def _days_as_midnights(query: exp.Expr, context: Context) -> Iterator[Finding]:
    for equal in query.find_all(exp.EQ):
        owner, day = owner_of(equal.left, context.database.tables), equal.right
        if not (owner and owner[2].kind == "date" and len(day.name) == _DAY_CHARACTERS and day.find(exp.Literal)):
            continue
        if any(str(value)[_DAY_CHARACTERS:].strip(" T0:") for value in owner[2].values):
            name = owner[2].name
            hint = f"{name} has times. For a whole day, use {spelled(name)}::DATE."
            yield Finding(hint, f"Of {day.name}, only the rows at midnight were taken; check {name}.")


def _new_spellings(tree: exp.Expr, table: Table, request: str) -> Iterator[Finding]:
    """A column of few, repeated values seldom gets one more that starts like one of them: `lena` for her address."""
    named = {each.name for each in tree.find_all(exp.Literal)}
    for name, value in _written(tree, table):
        column, text = column_in(table, name), value.name
        if not (column and column.kind == "text" and value.is_string and (words := words_of(text))):
            continue
        if text in column.values or not len(column.values) == column.distinct <= (table.row_count - column.nulls) / 2:
            continue
        alike = [
            own
            for own in map(str, column.values)
            if own not in named and any(same_word(words[0], word) for word in words_of(own)[:1])
            if is_in(text, own) or not spells(request, text)
        ]
        if alike:
            new, own = shown_value(text), shown_value(max(alike, key=lambda own: resemblance(own, text)))
            hint = f"{column.name} has {own}, and no {new}. If the request means the same, spell it as the table does."
            yield Finding(hint, f"{new} is new under {column.name}, where other rows have {own}; check its spelling.")


def _rows_made_up(tree: exp.Expr, request: str) -> Iterator[Finding]:
    """A new row of which the request gives no value at all."""
    for row in tree.expression.expressions if isinstance(tree.expression, exp.Values) else ():
        values = [each.name for each in row.expressions if isinstance(each, exp.Literal)]
        if len(values) == len(row.expressions) > 1 and not any(share_of(value, request) for value in values):
            hint = "Add no row that the request does not give."
            yield Finding(hint, f"The new row {', '.join(values)[:80]} is not in your request; check it.")


def _written(tree: exp.Expr, table: Table) -> Iterator[tuple[str, exp.Expr]]:
    """Each value that an UPDATE or an INSERT gives, after its column's name."""
    if isinstance(tree, exp.Update):
        yield from ((column.name, value) for column, value in assignments(tree))
    elif isinstance(tree.expression, exp.Values):
        names = [each.name for each in tree.this.expressions or table.columns]
        for row in tree.expression.expressions:
            yield from zip(names, row.expressions, strict=False)


def findings_on(name: str, outcome: Outcome) -> list[Finding]:
    found = [finding for effect in outcome.effects for finding in _doubts(name, effect)]
    if not (found or outcome.files):
        found.append(
            Finding("An earlier try changed nothing.", f"{name} was not changed; check that it is the right file.")
        )
    if len(set(outcome.files.values())) < len(outcome.files):
        hint = "The new files would hold the same rows. Write COPY (SELECT * FROM ... WHERE ...) TO for each, "
        hint += "or one COPY with a column in braces: '{column}.csv'."
        found.append(Finding(hint, "Some of the new files hold the very same rows; check that you meant that."))
    return list(dict.fromkeys(found))


def _doubts(name: str, effect: Effect) -> Iterator[Finding]:
    where = f" WHERE {effect.condition[:200]}" if effect.condition else ""
    if effect.matched == 0:
        # Shown its conditions, a small model copies them.
        hint = f"An earlier {effect.verb.upper()} matched 0 rows. Use only the conditions that the request names."
        yield Finding(hint, f"A part of the change matched no row of {name}; check its conditions.")
    elif effect.matched == effect.total > 1 and effect.verb == "replace":
        hint = "CREATE OR REPLACE would lose rows and columns. Put a summary in a new table, or add a row with INSERT."
        yield Finding(hint, f"{name} lost both rows and columns; check that you meant that.")
    elif effect.matched == effect.total > 1 and effect.overwrites:
        hint = (
            f"{effect.verb.upper()}{where} matched all {effect.total:,} rows. Choose only those that the request names."
        )
        yield Finding(hint, f"All {effect.total:,} rows of {name} were {effect.verb}d; check that you meant that.")
    for column, count in effect.emptied.items():
        hint = f"{count:,} values of {column} would become NULL. Update only the rows that have a new value."
        yield Finding(hint, f"{count:,} cells under {column} are empty now, since there was no value for them.")
    for column, text in effect.mistyped.items():
        hint = f"{column} cannot hold the text {text[:40]!r}. Give it a value like its others."
        yield Finding(hint, f"The text {text[:40]!r} now stands under {column}, which held no text before.")
