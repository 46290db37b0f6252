"""How a request uses another table. Left to itself, a small model appends that table's rows, whatever was asked."""

from collections.abc import Mapping

from sqlglot import exp

from planloop_contracts.phrases import clipped
from planloop_executor.tools.tables.trees import parse
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_workspace.editing.model import TypedTable

FIRST_CHANGES = {
    **dict.fromkeys(("replace values", "fill missing values", "increase amounts", "decrease amounts"), "change cells"),
    "new column": "add a column",
    "append rows": "add rows",
    **dict.fromkeys(("remove rows", "keep some rows"), "delete rows"),
}
"""For each use, the kind of change that it begins with."""
_JUDGED_CHARACTERS = 400


async def use_of(request: str, own: Mapping[str, TypedTable], others: Mapping[str, TypedTable], model: Model) -> str:
    """The `when` of the example that shows it. It is empty where the model is not asked."""
    if not (others and model.profile.has("examples")):
        return ""
    blanks = {"own": _shapes(own), "others": _shapes(others), "request": clipped(request, _JUDGED_CHARACTERS)}
    prompt = load_prompt(__package__, "which_use").fill(**blanks)
    _, use = await model.choose_on_grounds(prompt, [*FIRST_CHANGES, "other"])
    return use or ""


def brings_a_column(sql: str, own: Mapping[str, TypedTable], others: Mapping[str, TypedTable]) -> bool:
    """Whether it is an UPDATE of a column that only another table has."""
    settings = tree.expressions if isinstance(tree := parse(sql), exp.Update) else []
    updated = {each.left.name.lower() for each in settings if isinstance(each, exp.EQ)}
    return bool(updated & _columns(others) - _columns(own))


def _columns(tables: Mapping[str, TypedTable]) -> set[str]:
    return {column.lower() for table in tables.values() for column in table.columns}


def _shapes(tables: Mapping[str, TypedTable]) -> str:
    return clipped("; ".join(f"{name} ({', '.join(t.columns)})" for name, t in tables.items()), _JUDGED_CHARACTERS)
