"""The workspace's files as a table, and in a few words for a model that is to query it."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import aclosing
from datetime import datetime
from itertools import accumulate, takewhile
from pathlib import PurePosixPath

from sqlglot import exp

from planloop_contracts.files import FileEntry, Manifest
from planloop_executor.support.reading import read_each
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.worker.context import StepContext
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.model import ResultKind

FILES = "files"
TOP = "."
_COLUMNS: dict[str, ResultKind] = {
    **dict.fromkeys(("path", "folder", "name", "stem", "suffix"), "text"),
    "size": "number",
    "date": "timestamp",
    "digest": "text",
    "content": "text",
}


async def file_table(step: StepContext, used: Collection[str]) -> TypedTable:
    """Files are read only if the columns that are `used` need that."""
    files, contents = step.files.own, {}
    if "digest" in used:
        # A listed file has no digest until it is uploaded, and it can equal only a file of its size.
        sizes = Counter(entry.size for entry in files.values())
        await step.files.locate(path for path, entry in files.items() if entry.listed and sizes[entry.size] > 1)
    if "content" in used:
        async with aclosing(read_each(step, sorted(files), markup=True)) as documents:
            contents = {path: document.text async for path, document in documents}
    rows = [
        [*_names(path), str(entry.size), _date(entry), step.files.content_digest(path), contents.get(path, "")]
        for path, entry in sorted(files.items())
    ]
    return TypedTable(columns=list(_COLUMNS), kinds=list(_COLUMNS.values()), rows=rows)


def _names(path: str) -> tuple[str, ...]:
    parsed = PurePosixPath(path)
    return path, str(parsed.parent), parsed.name, parsed.stem, parsed.suffix.lower()


def _date(entry: FileEntry) -> str:
    """In local time. A file that this task wrote is of now."""
    moment = datetime.now() if entry.modified_ns is None else datetime.fromtimestamp(max(entry.modified_ns, 0) // 10**9)
    return moment.isoformat(" ", "seconds")


def folders_of(files: Manifest) -> set[str]:
    return {path[:at] for path in files for at, letter in enumerate(path) if letter == "/"} | {TOP}


def below(folder: str, table: str | None = None) -> exp.Expr:
    """The test for a file in that folder, at any depth."""
    return exp.StartsWith(this=exp.column("path", table or None), expression=exp.Literal.string(f"{folder}/"))


def overview(files: Manifest, request: str, tokens: int) -> str:
    """The folders and some of the names, first those that occur in the request."""
    said, folders = request.casefold(), sorted({path.rpartition("/")[0] for path in files} - {""})
    folders.sort(key=lambda folder: (folder.casefold() not in said, folder.rpartition("/")[2].casefold() not in said))
    named = tuple(f"{folder}/" for folder in folders if folder.casefold() in said)
    turns, order = Counter[str](), dict[str, tuple[bool, bool, int]]()
    for path in sorted(files, key=lambda path: (-sum(map(path.startswith, named[:20])), path)):
        turns[suffix := path.rpartition(".")[2]] += 1
        order[path] = (path.rpartition("/")[2].casefold() not in said, turns[suffix] > 2, len(order))
    paths = sorted(order, key=order.__getitem__)
    return f"Folders: {_first(folders, tokens // 3) or 'none'}\nPaths: {_first(paths, tokens * 2 // 3)}"


def _first(names: list[str], tokens: int) -> str:
    costs: Iterable[int] = accumulate(estimate_tokens(name) + 1 for name in names)
    count = len(list(takewhile(lambda cost: cost <= tokens, costs)))
    return ", ".join([*sorted(names[:count]), *["..."] * (count < len(names))])
