"""What the data has against the statements that a model wrote. A check changes nothing."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from planloop_executor.tools.tables.questions.checks import absent_values
from planloop_executor.tools.tables.questions.context import Context
from planloop_runtime.inference.checked import Finding
from planloop_workspace.changing.model import Effect, Outcome
from planloop_workspace.changing.statements import selection


async def absent_in(trees: Sequence[exp.Expr], context: Context) -> list[Finding]:
    """The values that a condition looks for and no row has. Later statements may look for new ones."""
    first = trees[0]
    query = selection(first, exp.Star()) if isinstance(first, exp.Update | exp.Delete) else first
    return [absent.finding for absent in await absent_values(query, context)]


def findings_on(name: str, outcome: Outcome) -> list[Finding]:
    found = [finding for effect in outcome.effects for finding in _doubts(name, effect)]
    if not (found or outcome.files):
        found.append(
            Finding("An earlier try changed nothing.", f"{name} was not changed; check that it is the right file.")
        )
    return list(dict.fromkeys(found))


def _doubts(name: str, effect: Effect) -> Iterator[Finding]:
    where = f" WHERE {effect.condition[:200]}" if effect.condition else ""
    if effect.matched == 0:
        hint = f"{effect.verb.upper()}{where} matched 0 rows. Use only the conditions that the request names."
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
