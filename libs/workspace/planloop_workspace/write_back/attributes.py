"""What a file or a folder has beside its content."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from planloop_contracts.base import Message

CAN_COPY_ALL = sys.platform == "linux"
"""Elsewhere Python reaches neither extended attributes nor access lists."""


class Attributes(Message):
    mode: int
    owner: tuple[int, int]
    extended: dict[str, bytes] = {}
    dates: tuple[int, int] | None
    """When it was last read and last changed, in nanoseconds. None leaves those as they are."""

    @classmethod
    def of(cls, path: Path) -> "Attributes":
        status = path.lstat()
        return cls(
            mode=stat.S_IMODE(status.st_mode),
            owner=(status.st_uid, status.st_gid),
            extended=_extended(path),
            dates=(status.st_atime_ns, status.st_mtime_ns),
        )

    def but(self, **changes: object) -> "Attributes":
        return self.model_copy(update=changes)

    def give_to(self, path: Path) -> bool:
        """Gives what this user and this file system allow, and tells whether that was everything."""
        if sys.platform != "win32":
            for user in (-1, self.owner[0]):
                with suppress(OSError):
                    os.chown(path, user, self.owner[1])
        if sys.platform == "linux":
            present = _extended(path)
            for name in present.keys() - self.extended.keys():
                with suppress(OSError):
                    os.removexattr(path, name)
            for name, value in self.extended.items() - present.items():
                with suppress(OSError):
                    os.setxattr(path, name, value)
        with suppress(OSError):
            path.chmod(self.mode)
        if self.dates:
            with suppress(OSError):
                os.utime(path, ns=self.dates)
        return Attributes.of(path).but(dates=self.dates) == self


def _extended(path: Path) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(path):
                found[name] = os.getxattr(path, name)
    return found
