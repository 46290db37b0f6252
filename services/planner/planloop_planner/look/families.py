"""Finds the globs that name tables of one shape."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from planloop_contracts.files import Manifest, matching_files
from planloop_planner.look.opening import Opened
from planloop_workspace.tables.formats import format_of

_SMALLEST = 3


def families(opened: Mapping[str, Opened], paths: Manifest) -> dict[str, list[str]]:
    """Each glob with its files. It takes in no file that is known to have another shape."""
    shapes: dict[object, list[str]] = defaultdict(list)
    for path, each in sorted(opened.items()):
        if tables := each.outline.tables:
            columns = [column.lower() for column in tables[0].columns]
            # Records leave fields out, so they count as one shape if they begin alike.
            shape = frozenset(columns[:1] if format_of(path) in ("json", "log") else columns)
            # With no header, only names that differ in their numbers show that files belong together.
            is_bare = format_of(path) in ("delimited", "spreadsheet") and tables[0].header_row is None
            series = "".join(letter for letter in path if not letter.isdigit()) * is_bare
            shapes[format_of(path), shape, series].append(path)
    known = {*opened, *(path for path, entry in paths.items() if not entry.size and format_of(path) != "log")}
    found: dict[str, list[str]] = {}
    for members in shapes.values():
        by_folder: dict[str, list[str]] = defaultdict(list)
        for path in members:
            by_folder[path.rpartition("/")[0]].append(path)
        parts = (_family(part, known, paths) for part in by_folder.values())
        found |= _family(members, known, paths) or {glob: files for part in parts for glob, files in part.items()}
    return found


def _family(members: list[str], known: Collection[str], paths: Collection[str]) -> dict[str, list[str]]:
    if len(members) >= (2 if format_of(members[0]) == "log" else _SMALLEST):
        for glob in _globs(members):
            if matching_files(glob, known) == members:
                start = glob.partition("*")[0]
                return {glob: matching_files(glob, (path for path in paths if path.startswith(start)))}
    return {}


def _globs(paths: list[str]) -> Iterator[str]:
    """The plainest first."""
    names, folders = [PurePosixPath(path).name for path in paths], {PurePosixPath(path).parent for path in paths}
    root = PurePosixPath(*_shared_start([folder.parts for folder in folders]), "**" * (len(folders) > 1))
    start, suffix = "".join(_shared_start(names)).rstrip("0123456789-_"), PurePosixPath(names[0]).suffix
    ending = "".join(_shared_start([name[::-1] for name in names]))[::-1]
    for pattern in (f"*{suffix}", f"{start}*{suffix}", f"*{ending}", f"{start}*", "*.log*"):
        yield str(root / pattern)


def _shared_start(sequences: Sequence[Sequence[str]]) -> list[str]:
    return [alike[0] for alike in takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))]
