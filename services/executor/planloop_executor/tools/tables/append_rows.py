"""Adds rows under those that a file has."""

from planloop_contracts.tools import Guide
from planloop_executor.tools.tables.save_table import save, table_of
from planloop_executor.tools.tables.sql import conventions_of
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import TypedTable


@tool(
    effects="workspace",
    guide=Guide(title="Add the rows to {path}", listing="never", writes=("path",), tables=("table",)),
)
async def append_rows(step: StepContext, path: str, table: str | list[TypedTable], sheet: str | None = None) -> str:
    """Adds a table's rows at the end of a CSV file or a workbook's table, and makes the file if it is missing."""
    from planloop_workspace.editing.appending import append_onto

    name = step.files.spelled(path)
    tables = [await table_of(step, table)] if isinstance(table, str) else table
    if count := sum(len(each.rows) for each in tables):
        data = await step.files.read(name) if name in step.files.manifest else b""
        saved = await parse(step.settings, name, append_onto, name, data, tables, conventions_of(step), sheet)
        for warning in saved.warnings:
            step.warn(warning)
        save(step, name, saved.data)
    return f"Added {count} row{'s' * (count != 1)} to {path}"
