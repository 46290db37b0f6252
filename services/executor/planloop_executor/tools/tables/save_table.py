"""Saves a table: into the file of that name, or as a new one in the format that the name asks for."""

import asyncio

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import check_workspace
from planloop_contracts.limits import MIB
from planloop_contracts.tools import Guide
from planloop_executor.tools.tables.sql import conventions_of
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.editing.model import EDITED_SUFFIXES, TypedTable
from planloop_workspace.editing.new_files import SUFFIXES, new_file
from planloop_workspace.editing.values import table_in, values_of
from planloop_workspace.tables.cells import csv_text

_PREVIEW_ROWS = 20
_TYPED_SUFFIXES = (".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm")
_MAX_REREAD_BYTES = 16 * MIB


@tool(
    effects="workspace",
    guide=Guide(
        title="Save the table as {path}",
        summary="Saves a step's table as CSV, Excel, JSON or Markdown.",
        listing="standing",
        writes=("path",),
        suffixes=tuple(dict.fromkeys((*SUFFIXES, *EDITED_SUFFIXES))),
        tables=("table",),
        advanced=("keyed", "sheet", "replace", "new_sheet"),
        explicit=("replace", "new_sheet"),
    ),
)
async def save_table(
    step: StepContext,
    path: str,
    table: str,
    keyed: bool = False,
    sheet: str | None = None,
    replace: bool = False,
    new_sheet: str | None = None,
) -> str:
    """Saves a table as a CSV, TSV, Excel, JSON, Markdown, HTML or text file. An existing table is changed in place.

    `new_sheet` adds it to a workbook under that name, and changes nothing else.
    """
    typed, name = await table_of(step, table), step.files.spelled(path)
    if new_sheet:
        if sheet or replace or not name.lower().endswith((".xlsx", ".xlsm")):
            raise PlanloopError("bad_arguments", "new_sheet: it needs an .xlsx path, and neither sheet nor replace")
        sheet = new_sheet
    if new_sheet and name in step.files.manifest:
        data = await _with_sheet(step, name, typed, new_sheet)
    elif name in step.files.manifest and not replace:
        data = await _changed(step, name, typed, sheet, keyed)
    else:
        data = await asyncio.to_thread(new_file, name, await _with_codes(step, name, typed), keyed, sheet)
    save(step, name, data)
    # A chart of "the saved table" may well refer to this step.
    step.table, rows = typed, typed.shown
    shown = rows if len(rows) <= _PREVIEW_ROWS else [*rows[:3], ["..."]]
    return f"Saved {len(rows)} row{'s' * (len(rows) != 1)} to {path}\n{csv_text([typed.columns, *shown])}"


async def table_of(step: StepContext, text: str) -> TypedTable:
    """The one that an earlier step made, if this is its result, and else what the text holds."""
    return await step.table_behind(text) or await asyncio.to_thread(table_in, text)


def save(step: StepContext, path: str, data: bytes) -> None:
    step.files.write(path, data)
    check_workspace(step.files.own, step.settings)


async def _with_codes(step: StepContext, name: str, table: TypedTable) -> TypedTable:
    """Between two formats that tell text from numbers, digits that were text stay text."""
    source = next(iter(table.origin.files), "") if table.origin else ""
    are_typed = all(path.lower().endswith(_TYPED_SUFFIXES) for path in (name, source))
    entry = step.files.manifest.get(source)
    if not (are_typed and entry and entry.size <= _MAX_REREAD_BYTES and "number" in table.kinds):
        return table
    from planloop_workspace.editing.stored import code_columns

    data = await step.files.read(source)
    codes = await parse(step.settings, source, code_columns, data, source, table, conventions_of(step))
    return table.model_copy(update={"kinds": ["text" if c in codes else kind for c, kind in enumerate(table.kinds)]})


async def _with_sheet(step: StepContext, name: str, table: TypedTable, title: str) -> bytes:
    from planloop_workspace.workbooks.adding import add_table

    data = await step.files.read(name)
    try:
        return (await parse(step.settings, name, add_table, data, name, title, table.columns, values_of(table))).data
    except PlanloopError as error:
        if error.code != "cannot_keep":
            raise
        raise PlanloopError(error.code, f"no new sheet {title!r} can be added: {error.message}") from None


async def _changed(step: StepContext, name: str, table: TypedTable, sheet: str | None, keyed: bool) -> bytes:
    from planloop_workspace.editing.saving import save_onto

    data = await step.files.read(name)
    try:
        saved = await parse(step.settings, name, save_onto, name, data, table, conventions_of(step), sheet, keyed)
    except PlanloopError as error:
        if error.code != "cannot_keep":
            raise
        remedy = "Save under another name, or set replace to give up all that the file holds now"
        raise PlanloopError(error.code, f"{error.message.rstrip('.')}. {remedy}") from None
    for warning in saved.warnings:
        step.warn(warning)
    return saved.data
