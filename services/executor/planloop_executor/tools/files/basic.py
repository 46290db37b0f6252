"""Text in, text out: the tools that read and write whole files."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.tools import Guide
from planloop_executor.support.reading import read_text
from planloop_executor.support.writing import append_text, write_text
from planloop_executor.tools.files.changes import files_named
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.formats import is_packed


@tool(effects="none", guide=Guide(title="Give the text as it is", listing="never"))
async def echo(text: str) -> str:
    """Returns the text as it is."""
    return text


@tool(
    effects="none",
    uses_files=True,
    guide=Guide(
        title="List the files in {path}",
        summary="Lists the files in a folder or glob.",
        listing="standing",
        needs=("files",),
        reads=("path",),
    ),
)
async def list_files(step: StepContext, path: str = ".") -> list[str]:
    """Lists the paths of the workspace's files, or of those in a folder or a glob."""
    return sorted(step.files.manifest) if path in ("", ".", "./") else files_named(step, path)


@tool(
    effects="none",
    uses_files=True,
    guide=Guide(
        title="Read {path}",
        summary="Gives the text of one file.",
        listing="standing",
        needs=("files",),
        reads=("path",),
        advanced=("raw",),
    ),
)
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


@tool(
    effects="workspace",
    guide=Guide(
        title="Write {path}",
        summary="Saves text as a file, or appends it to one.",
        listing="standing",
        writes=("path",),
        advanced=("replace",),
        explicit=("replace", "append"),
    ),
)
async def write_file(step: StepContext, path: str, text: str, replace: bool = False, append: bool = False) -> str:
    """Saves text as a file, or with `append` adds it at the end. A .docx, .pdf or .xlsx name gets a real one."""
    if path.endswith("/"):
        raise PlanloopError("bad_path", f"{path!r} names a folder; add the file's name")
    if append and replace:
        raise PlanloopError("bad_arguments", "set append or replace, not both")
    if append and step.files.spelled(path) in step.files.manifest:
        return f"Added to {await append_text(step, path, text)}"
    return f"Wrote {await write_text(step, path, text, replace)}"
