"""Saves what was extracted from many files as one table."""

import json
from contextlib import suppress

from pydantic import Json, JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.tools import Guide
from planloop_executor.tools.tables.save_table import save_table
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.cells import csv_text

_NAMED_FILES = 100


@tool(effects="workspace", guide=Guide(title="Save the records as {path}", listing="never", writes=("path",)))
async def save_records(
    step: StepContext, path: str, files: list[str] | Json[list[str]], records: Json[list[JsonValue]]
) -> str:
    """Saves the results of a `for_each` over files as a table with a row for each, and lists those that failed."""
    if len(files) != len(records):
        raise PlanloopError("bad_arguments", f"there are {len(files)} files, but {len(records)} records")
    rows = {file: _record(file, record) for file, record in zip(files, records, strict=True) if record is not None}
    failed = [file for file in files if file not in rows]
    listed = ", ".join(failed[:_NAMED_FILES]) + ", ..." * (len(failed) > _NAMED_FILES)
    if not rows:
        raise PlanloopError("empty_table", f"no file gave a row; the task's warnings say why. Failed: {listed}")
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    header = ["source_file" if "file" in map(str.lower, columns) else "file", *columns]
    table = csv_text([header, *([file, *map(row.get, columns)] for file, row in rows.items())])
    saved: str = await save_table.function(step, path, table)
    if not failed:
        return saved
    retry = f"`planloop rerun {step.task_id} --failed` tries just those again."
    return f"{saved}\n\n{len(failed)} of {len(files)} files failed: {listed}\n{retry}"


def _record(file: str, record: JsonValue) -> dict[str, JsonValue]:
    with suppress(ValueError, RecursionError):
        record = json.loads(record) if isinstance(record, str) else record
    if not isinstance(record, dict):
        raise PlanloopError("bad_arguments", f"records: the one for {file} is not a JSON object")
    return record
