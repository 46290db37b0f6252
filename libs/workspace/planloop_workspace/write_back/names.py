"""The names of the files that write-back adds to a folder."""

from collections.abc import Iterator
from itertools import count
from posixpath import join, split, splitext

from planloop_contracts.files import MAX_NAME_BYTES, composed


def names_beside(path: str, task_id: str) -> Iterator[str]:
    """NAME.planloop-TASK.EXT, and then the same with a number."""
    folder, name = split(path)
    stem, suffix = splitext(name)
    for number in count(1):
        ending = f".planloop-{task_id}{f'-{number}' * (number > 1)}{suffix[:20]}"
        yield join(folder, stem.encode()[: MAX_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending)


def draft_name(path: str, task_id: str) -> str:
    """Where new content is written before it takes the file's name."""
    return join(split(path)[0], f".planloop-{task_id}.draft")


def folders_of(path: str) -> Iterator[str]:
    """The nearest first."""
    while path := split(path)[0]:
        yield path


def folded(path: str) -> str:
    """Equal for the paths that some file system takes for one."""
    return composed(path).casefold()
