"""Finds the lines of the workspace's files that match a pattern."""

import asyncio
import io
import time
from collections.abc import Iterator
from contextlib import aclosing
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.tools import Guide
from planloop_executor.support.reading import read_each
from planloop_executor.tools.files.changes import files_named
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.documents.model import Document

_MAX_LINES = 500
_SHOWN_CHARACTERS = 300
_SECONDS_FOR_A_FILE = 10
_CITED_FILES = 100


@tool(
    effects="none",
    uses_files=True,
    guide=Guide(
        title="Find the lines that match {pattern}",
        summary="Lists the lines of files that match a pattern.",
        listing="standing",
        needs=("files",),
        reads=("path",),
        for_tables="query_table",
        by_lines=True,
        advanced=("ignore_case", "plain"),
    ),
)
async def grep(
    step: StepContext, pattern: str, path: str | list[str] = ".", ignore_case: bool = False, plain: bool = False
) -> str:
    """Lists the lines that match a regular expression, in all files or in some files, folders or globs."""
    import regex

    try:
        compiled = regex.compile(regex.escape(pattern) if plain else pattern, regex.IGNORECASE * ignore_case)
    except (regex.error, RecursionError) as error:
        raise PlanloopError("bad_arguments", f"pattern: {error}; set plain to look for the text as it is") from None
    paths = [path] if isinstance(path, str) else path
    found_in = (step.files.manifest if each in ("", ".", "./") else files_named(step, each) for each in paths)
    names = sorted({name for each in found_in for name in each})
    shown: list[str] = []
    count = 0
    async with aclosing(read_each(step, names, markup=True)) as documents:
        async for name, document in documents:
            found = await asyncio.to_thread(list, _matches(compiled, name, document))
            if found and len(step.sources) < _CITED_FILES:
                step.cite(name)
            count += len(found)
            shown += found[: _MAX_LINES - len(shown)]
    if count > len(shown):
        shown.append(f"And {count - len(shown):,} more lines.")
        step.warn(f"grep shows the first {_MAX_LINES} of {count:,} lines.")
    if not shown:
        step.found_nothing("no line matches")
    return "\n".join(shown) or f"No line matches {pattern[:200]!r}."


def _matches(pattern: Any, name: str, document: Document) -> Iterator[str]:
    deadline = time.monotonic() + _SECONDS_FOR_A_FILE
    for page, text in enumerate(document.pages, 1):
        for number, ended in enumerate(io.StringIO(text, newline=None), 1):
            line = ended.removesuffix("\n")
            try:
                # Unlike `re`, this module can be stopped, and lets the executor's other steps go on meanwhile.
                found = pattern.search(line, timeout=max(deadline - time.monotonic(), 0.1), concurrent=True)
            except TimeoutError:
                raise PlanloopError("limit_exceeded", f"the pattern is too slow on {name}; simplify it") from None
            if found:
                start = max(0, min(found.start() - _SHOWN_CHARACTERS // 3, len(line) - _SHOWN_CHARACTERS))
                end = start + _SHOWN_CHARACTERS
                place = f"{document.page_name} {page}" if document.is_paged else number
                yield f"{name}:{place}:{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))}"
