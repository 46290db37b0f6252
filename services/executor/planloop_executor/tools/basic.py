"""Text in, text out: the tools that read and write whole files."""

import asyncio

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_contracts.files import check_workspace
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.formats import format_of
from planloop_workspace.tables.spreadsheets import is_workbook, workbook_text
from planloop_workspace.text import decode


@tool(effects="none")
async def echo(text: str) -> str:
    """Returns the text as it is."""
    return text


@tool(effects="none", uses_files=True)
async def list_files(step: StepContext) -> list[str]:
    """Lists the paths of the workspace's files."""
    return sorted(step.files.manifest)


@tool(effects="none", uses_files=True)
async def read_file(step: StepContext, path: str) -> str | bytes:
    """Returns the whole text of a file."""
    name = step.files.find(path)
    step.settings.enforce("max_result_bytes", step.files.manifest[name].size, name)
    data = await step.files.read(name)
    step.cite(name)
    if format_of(name) == "spreadsheet" and is_workbook(data):
        return await asyncio.to_thread(workbook_text, data, name)
    try:
        return await asyncio.to_thread(decode, data, name, step.settings.legacy_encoding)
    except PlanloopError:
        return data


@tool(effects="workspace")
async def write_file(step: StepContext, path: str, text: str) -> str:
    """Saves text as a file, replacing any file of that name."""
    if path.endswith("/"):
        raise PlanloopError("bad_path", f"{path!r} names a folder; add the file's name")
    name = step.files.write(path, as_bytes(text))
    check_workspace(step.files.manifest, step.settings)
    return f"Wrote {name}"
