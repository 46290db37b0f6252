"""Worked examples of analysis, such as a running total or a t-test, for the questions that need one."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from sqlglot import exp

from planloop_contracts.base import Authored
from planloop_contracts.phrases import clipped
from planloop_executor.tools.tables.questions.likeness import is_in
from planloop_executor.tools.tables.sql import QueryResult
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_workspace.tables.model import Column, Table
from planloop_workspace.tables.quoting import spelled
from planloop_workspace.tables.statistics import macros_for

_JUDGED_CHARACTERS = 400
_LEVEL = 0.05


class Analysis(Authored):
    kind: str
    question: str
    sql: str


@cache
def catalog() -> dict[str, Analysis]:
    written = tomllib.loads((files(__package__) / "analyses.toml").read_text(encoding="utf-8"))
    return {name: Analysis.model_validate(each) for name, each in written.items()}


async def analyses_for(question: str, model: Model, tables: Iterable[Table] = ()) -> str:
    """Lines for the prompt. A small model gets those of the kind that it says the question needs, if any."""
    if model.profile.has("examples"):
        prompt = load_prompt(__package__, "which_analysis").fill(question=clipped(question, _JUDGED_CHARACTERS))
        kind = (await model.ask(prompt, role="judge", max_tokens=6)).text.strip().lower()
        shown = [each for each in catalog().values() if kind.startswith(each.kind)]
    else:
        # No model can know the engine's own functions.
        shown = [each for each in catalog().values() if macros_for(each.sql) and not model.profile.terse]
    own = _own_names(question, [column for table in tables for column in table.columns])
    queries = ((each.question, re.sub(r"\w+", lambda word: own.get(word[0], word[0]), each.sql)) for each in shown)
    return "".join(f"\nExample on another table: {asked}\nIts query: {sql}" for asked, sql in queries)


def _own_names(question: str, columns: list[Column]) -> dict[str, str]:
    """The table's columns for those of the examples, where that is plain. A small model copies their names."""
    dates = [column.name for column in columns if column.kind == "date"]
    figures = {column.name for column in columns if column.kind == "number" and is_in(column.name, question)}
    names = {"day": dates[0]} if dates else {}
    names |= dict.fromkeys(("mm", "kg"), min(figures)) if len(figures) == 1 else {}
    return {theirs: spelled(ours) for theirs, ours in names.items()}


def significance(tree: exp.Expr | None, result: QueryResult) -> str:
    """A line on a result's one p-value. A small model calls any p-value significant."""
    selected = tree.selects if isinstance(tree, exp.Select) and not tree.is_star and len(result.rows) == 1 else []
    tests = [place for place, each in enumerate(selected) if _is_test(each.unalias())]
    if len(tests) != 1 or not isinstance(p_value := result.rows[0][tests[0]], int | float):
        return ""
    if p_value < _LEVEL:
        return f"\nThe p-value is below {_LEVEL}, so this is significant."
    return f"\nThe p-value is not below {_LEVEL}, so this is not significant: it may be chance."


def _is_test(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and bool(macros_for(node.name))
