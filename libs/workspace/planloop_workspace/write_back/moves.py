"""Finds the moves among a task's changes, which only say what each path held before and holds after."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from posixpath import basename, split

from planloop_contracts.files import FileChange


def find_moves(changes: Iterable[FileChange]) -> dict[str, str]:
    """The source of each path whose new content has left another path."""
    left: dict[str, str] = {}
    arrived: dict[str, str] = {}
    for change in sorted(changes, key=lambda change: change.path):
        before, after = change.before, change.after
        # All empty files are alike, so emptying or filling one is no sign of a move.
        if before and after and (before.digest == after.digest or not (before.size and after.size)):
            continue
        if before:
            left[change.path] = before.digest
        if after:
            arrived[change.path] = after.digest
    sources: dict[str, str] = {}
    # Among files with the same content, those that keep their name are paired first.
    keys: tuple[Callable[[str], str], ...] = (basename, lambda _: "")
    for key in keys:
        waiting: dict[tuple[str, str], deque[str]] = defaultdict(deque)
        for path, digest in left.items():
            waiting[digest, key(path)].append(path)
        for path, digest in arrived.items():
            if path not in sources and (alike := waiting[digest, key(path)]):
                sources[path] = alike.popleft()
                del left[sources[path]]
    return sources


def moved_folders(source: str, target: str) -> Iterator[tuple[str, str]]:
    """The folders of the target, each with the source's folder that it would be if whole folders were moved."""
    (source, name), (target, new_name) = split(source), split(target)
    while source and target and name == new_name:
        yield target, source
        (source, name), (target, new_name) = split(source), split(target)
