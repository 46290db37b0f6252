"""Room on a disk, private files, and removing folders whatever they hold."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from uuid import uuid4

from planloop_contracts.limits import MIB

_LEAST_ROOM_BYTES = 16 * MIB
"""Postgres grows its log by this much at a time."""


def is_full(path: Path) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(path).free < _LEAST_ROOM_BYTES
    return False


def write_private(path: Path, text: str) -> None:
    """Replaces a file in one step with one that only its owner can read."""
    with NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def remove_tree(top: Path) -> None:
    """Moves each folder up to the top before emptying it, since code can nest them deeper than a path can name."""
    pending = list(top.iterdir())
    while pending:
        folder = pending.pop()
        folder.chmod(0o700)
        for path in list(folder.iterdir()):
            if stat.S_ISDIR(path.lstat().st_mode):
                path.chmod(0o700)
                pending.append(path.rename(top / uuid4().hex))
            else:
                path.unlink()
        folder.rmdir()
    top.rmdir()
