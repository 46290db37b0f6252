"""Text in, text out: the tools that read and write whole files."""

from planloop_contracts.base import PlanloopError
from planloop_executor.support.reading import read_text
from planloop_executor.support.writing import write_text
from planloop_executor.tools.files.changes import files_named
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.formats import is_packed


@tool(effects="none")
async def echo(text: str) -> str:
    """Returns the text as it is."""
    return text


@tool(effects="none", uses_files=True)
async def list_files(step: StepContext, path: str = ".") -> list[str]:
    """Lists the paths of the workspace's files, or of those in a folder or a glob."""
    return sorted(step.files.manifest) if path in ("", ".", "./") else files_named(step, path)


@tool(effects="none", uses_files=True)
async def read_file(step: StepContext, path: str, raw: bool = False) -> str | bytes:
    """Returns the whole text of a file, be it plain text, PDF, Word, Excel, slides, email, HTML or a scan."""
    name = step.files.find(path)
    step.cite(name)
    if raw or not is_packed(name):
        step.settings.enforce("max_result_bytes", step.files.manifest[name].size, name)
    try:
        if not raw:
            return (await read_text(step, name)).text
    except PlanloopError as error:
        if error.code != "not_text":
            raise
    return await step.files.read(name)


@tool(effects="workspace")
async def write_file(step: StepContext, path: str, text: str, replace: bool = False) -> str:
    """Saves text as a file, replacing any file of that name. A .docx, .pdf or .xlsx name gets a real one."""
    if path.endswith("/"):
        raise PlanloopError("bad_path", f"{path!r} names a folder; add the file's name")
    return f"Wrote {await write_text(step, path, text, replace)}"
