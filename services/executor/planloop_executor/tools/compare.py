"""Sorts the lines of two files into those that they share and those that differ, which a small model cannot."""

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.basic import read_file
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.formats import format_of

_SHARED_CHARACTERS = 1200


@tool(effects="none", uses_files=True)
async def compare_files(step: StepContext, first: str, second: str) -> str:
    """Lists the lines that are only in the first file, only in the second, and in both."""
    one, other = await _lines(step, first), await _lines(step, second)
    shared = [line for line in one if line in other]
    sections = []
    if shared and format_of(first) == "delimited" and not first.lower().endswith(".txt"):
        sections.append(f"Columns: {shared.pop(0)}")
    is_short = sum(map(len, shared)) <= _SHARED_CHARACTERS
    sections.append(_section("In both files", shared) if is_short else f"In both files: {len(shared)} lines, not shown")
    sections.append(_section(f"In {first} but not in {second}", [line for line in one if line not in other]))
    sections.append(_section(f"In {second} but not in {first}", [line for line in other if line not in one]))
    return "\n\n".join(sections)


async def _lines(step: StepContext, path: str) -> dict[str, None]:
    text = await read_file.function(step, path)
    if not isinstance(text, str):
        raise PlanloopError("not_text", f"{path} is not text, so it has no lines to compare")
    return dict.fromkeys(line.strip() for line in text.splitlines() if line.strip())


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([f"{heading} ({len(lines)}):", *lines])
