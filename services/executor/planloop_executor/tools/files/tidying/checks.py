"""What the folder has against a query that a model wrote. A check changes nothing."""

import posixpath
from contextlib import suppress

from sqlglot import exp

from planloop_contracts.base import PlanloopError
from planloop_contracts.phrases import clipped
from planloop_contracts.words import mentions
from planloop_executor.tools.files.tidying.file_table import TOP, below, folders_of
from planloop_executor.tools.files.tidying.selection import DONE, Tidying, columns_in, pairs_from
from planloop_executor.tools.tables.questions.meaning import MOST_TEXTS
from planloop_executor.tools.tables.trees import conditions_in
from planloop_runtime.inference.checked import Finding
from planloop_runtime.worker.context import StepContext
from planloop_workspace.changing.statements import condition_of, sql_of

_WORDED = ("name", "stem", "suffix", "content")


def refuse_stars(query: exp.Expr) -> None:
    """People write *.csv, and a model copies that into LIKE. After NOT, such a pattern would take every file."""
    for test in query.find_all(exp.Like, exp.ILike):
        if "*" in test.expression.name and "content" not in columns_in(test):
            glob = sql_of(exp.Glob(this=test.this.copy(), expression=test.expression.copy()))
            is_negated = test.args.get("negate") or isinstance(test.parent, exp.Not)
            raise PlanloopError("bad_output", f"LIKE knows no *. Write {'NOT ' * bool(is_negated)}{glob}.")


def words_in_content(step: StepContext, tidying: Tidying) -> str | None:
    """The first words that the query seeks in the files, where they are few enough for the model to read instead."""
    tests = (each for each in tidying.query.find_all(exp.Like, exp.ILike) if "content" in columns_in(each))
    return next((each.expression.name.strip("%") for each in tests if len(step.files.own) <= MOST_TEXTS), None)


def on_effect(step: StepContext, tidying: Tidying) -> list[Finding]:
    where, count = condition_of(tidying.query) or "the query", len(tidying.pairs)
    # Told to try again for hidden files that it cannot have, a model would widen its query to others.
    if not count and not tidying.misses_hidden:
        hint = f"{where[:200]} matched 0 files. Use only the conditions that the request names."
        hint += " Test names with ILIKE and %." * bool(tidying.query.find(exp.Glob, exp.ILike))
        return [Finding(hint, "No file was changed; check that the folder and the names are as you meant.")]
    if count == len(step.files.own) > 1 and (tidying.action == "delete" or tidying.query.args.get("where")):
        hint = f"{where[:200]} matched all {count:,} files. Choose only those that the request names."
        return [Finding(hint, f"All {count:,} files were {DONE[tidying.action].lower()}; check that you meant that.")]
    for old, new in tidying.pairs:
        if new and posixpath.splitext(old)[1] and not posixpath.splitext(new)[1][1:].isalnum():
            hint = f"{old} would become {new}, with no proper suffix. Join the new name up with ||."
            return [Finding(hint, f"{old} lost its suffix as {new}; check that you meant that.")]
        if tidying.action == "move" and "/" in old and "/" not in new and new != old.rpartition("/")[2]:
            hint = f"{old} would leave its folder. To keep it there, say rename."
            return [Finding(hint, "The renamed files also left their folders; check that you meant that.")]
    return []


async def on_case(step: StepContext, tidying: Tidying) -> list[Finding]:
    """Doubts a query that would take other files if capitals did not count."""
    folded = tidying.query.copy()
    for test in list(folded.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.Glob, exp.Contains, exp.StartsWith)):
        if isinstance(test.this, exp.Column) and test.this.name.lower() in _WORDED:
            test.set("this", exp.Lower(this=test.this))
            for text in (each for each in (test.expression, *test.expressions) if each and each.is_string):
                text.set("this", text.name.lower())
    if other := await _differing(step, tidying, folded):
        hint = f"Capitals vary. Write {clipped(condition_of(folded) or sql_of(folded), 200)}"
        return [Finding(hint, f"Capitals decided whether {other} was taken; check that you meant that.")]
    return []


async def on_names(step: StepContext, tidying: Tidying, request: str) -> list[Finding]:
    """Doubts a test for a folder or file that the request does not name. A small model copies those that it sees."""
    files = step.files.own
    names = {*folders_of(files), *files, *map(posixpath.basename, files)} - {TOP}
    loosened, tested = tidying.query.copy(), list[str]()
    for test in (each for each in conditions_in(loosened) if columns_in(each) <= {"path", "folder", "name"}):
        texts = names & {each.name.strip("%*/") for each in test.find_all(exp.Literal)}
        if unnamed := sorted(each for each in texts if not mentions(request, each)):
            tested += unnamed
            test.replace(exp.true())
    if await _differing(step, tidying, loosened):
        hint = f"The request does not name {tested[0]}. Leave that out, and test only what the request says."
        return [Finding(hint, f"The name {tested[0]} decided which files were taken; check that you meant that.")]
    return []


async def missed_below(step: StepContext, tidying: Tidying) -> str | None:
    """A file that the query leaves only because it is in a subfolder."""
    deepened = tidying.query.copy()
    for test in conditions_in(deepened):
        if isinstance(test, exp.EQ) and test.this.name == "folder" and test.expression.is_string:
            test.replace(exp.true() if test.expression.name == TOP else below(test.expression.name, test.this.table))
    return await _differing(step, tidying, deepened)


async def _differing(step: StepContext, tidying: Tidying, query: exp.Expr) -> str | None:
    """The first file that only one of the two queries takes."""
    if query == tidying.query:
        return None
    with suppress(PlanloopError):
        pairs = await pairs_from(step, tidying.action, query, tidying.table)
        return min({old for old, _ in pairs} ^ {old for old, _ in tidying.pairs}, default=None)
    return None
