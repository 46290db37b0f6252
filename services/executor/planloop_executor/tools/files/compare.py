"""Sorts the lines of two files into those that they share and those that differ, which a small model cannot."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.tools import Guide
from planloop_executor.tools.files.basic import read_file
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.diffs.shared_rows import Keyed, keyed_rows
from planloop_workspace.tables.formats import format_of

_SHARED_CHARACTERS = 1200


@tool(
    effects="none",
    uses_files=True,
    guide=Guide(
        title="Compare {first} with {second}",
        summary="Lists the lines that two texts share, and those that differ.",
        listing="standing",
        needs=("texts", "code"),
        by_lines=True,
        for_tables="compare_tables",
        reads=("first", "second"),
    ),
)
async def compare_files(step: StepContext, first: str, second: str) -> str:
    """Lists the lines that are only in the first file, only in the second, and in both."""
    (header, one), (other_header, other) = await _keyed(step, first, second)
    sections = []
    if header != other_header:
        sections.append(f"Columns of {first}: {header}\nColumns of {second}: {other_header}")
    elif header:
        sections.append(f"Columns: {header}")
    shared = [line for key, line in one.items() if key in other]
    is_short = sum(map(len, shared)) <= _SHARED_CHARACTERS
    sections.append(_section("In both files", shared) if is_short else f"In both files: {len(shared)} lines, not shown")
    sections.append(_section(f"In {first} but not in {second}", [one[key] for key in one if key not in other]))
    sections.append(_section(f"In {second} but not in {first}", [other[key] for key in other if key not in one]))
    return "\n\n".join(sections)


async def _keyed(step: StepContext, first: str, second: str) -> tuple[Keyed, Keyed]:
    one, other = await _text(step, first), await _text(step, second)
    if all(format_of(path) == "delimited" and not path.lower().endswith(".txt") for path in (first, second)):
        try:
            return await parse(step.settings, f"{first} or {second}", keyed_rows, (first, one), (second, other))
        except PlanloopError as error:
            step.warn(f"The files were compared line by line, since {error.message}.")
    return (None, _lines(one)), (None, _lines(other))


async def _text(step: StepContext, path: str) -> str:
    text = await read_file.function(step, path)
    if not isinstance(text, str):
        raise PlanloopError("not_text", f"{path} is not text, so it has no lines to compare")
    return text


def _lines(text: str) -> dict[str, str]:
    return {line: line for line in map(str.strip, text.splitlines()) if line}


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([f"{heading} ({len(lines)}):", *lines])
