"""The tables that a step is given: in a file, by an earlier step, or inside a text."""

from contextlib import suppress

from planloop_contracts.base import PlanloopError
from planloop_runtime.worker.context import StepContext
from planloop_workspace.documents.markdown import escaped, markdown_table
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.editing.values import table_in


async def table_source(step: StepContext, given: str, called: str) -> tuple[str, bytes | TypedTable]:
    """A file's name and content, or else `called` and the table that is an earlier result or is written out."""
    if table := await step.table_behind(given):
        return called, table
    if "\n" in given.strip():
        return called, table_in(given)
    name = step.files.find(given)
    return name, await step.files.read(name)


async def shown_table(step: StepContext, result: str) -> tuple[str, TypedTable] | None:
    """The words that lead an earlier result, and the whole table that it shows. None for a single value or a text."""
    result = result.strip()
    if "\n" not in result or not (table := await step.table_behind(result)):
        return None
    with suppress(PlanloopError):
        shown = table_in(result)
        if shown.columns[0] in table.columns:
            # A result may show counts in place of its rows.
            return "", table if shown.columns == table.columns else shown
    lead, gap, _ = result.partition("\n\n")
    return lead if gap else "", table


def as_markdown(lead: str, table: TypedTable) -> str:
    return f"{escaped(lead)}\n\n{markdown_table([table.columns, *table.shown])}".strip()
