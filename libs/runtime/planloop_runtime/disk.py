"""Room on a disk, and removing folders whatever they hold."""

import shutil
import stat
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from planloop_contracts.limits import MIB

_LEAST_ROOM_BYTES = 16 * MIB
"""Postgres grows its log by this much at a time."""


def is_full(path: Path) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(path).free < _LEAST_ROOM_BYTES
    return False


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
