"""The step that stands in for an extraction once a person has corrected its cells."""

from planloop_contracts.phrases import counted
from planloop_contracts.tools import Guide
from planloop_contracts.workings import CellSource, Workings
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.cells import csv_text


@tool(effects="none", guide=Guide(title="Take the corrected table", listing="never"))
async def corrected_table(step: StepContext, table: TypedTable, cells: list[CellSource]) -> str:
    """Gives this table, with the sources of its cells."""
    step.table, step.workings = table, Workings(cells=cells)
    if doubted := sum(bool(cell.doubt) for cell in cells):
        step.warn(f"Check what is still marked: {counted(doubted, 'cell')}.")
    return csv_text([table.columns, *table.shown])
