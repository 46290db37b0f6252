"""Stand-ins for the listed files in the folder that code works in, so that a file is uploaded only if code reads it.

A placeholder is a sparse file with the real one's name, size, mode and date. Code can list, move and delete it. Reading
it changes its access time, and the run is then void: it starts again with the real file. That is safe because sandboxed
code changes nothing but its own copy of the files.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

from planloop_contracts.files import FileEntry

_HELD_OPEN = 64
_MARK_BYTES = 48
_LONG_AGO_NS = 10**18


def reads_are_visible(folder: Path) -> bool:
    """Whether its file system keeps access times."""
    (probe := folder / uuid4().hex).write_bytes(b"-")
    os.utime(probe, ns=(_LONG_AGO_NS, _LONG_AGO_NS))
    probe.read_bytes()
    is_visible = probe.stat().st_atime_ns != _LONG_AGO_NS
    probe.unlink()
    return is_visible


class Placeholders(ExitStack):
    def __init__(self, folder: Path, entries: Mapping[str, FileEntry], *, readable: bool) -> None:
        """Where reads are not visible, they must not be `readable`."""
        super().__init__()
        self._folder, self._entries, self._readable = folder, entries, readable
        self._made: dict[int, tuple[str, os.stat_result]] = {}
        """By inode."""
        self._open: dict[int, int] = {}
        """The largest are held open, so that one that was deleted still shows whether it was read first."""
        self._marks: dict[bytes, list[str]] = defaultdict(list)

    def make(self) -> None:
        for parent in {(self._folder / name).parent for name in self._entries}:
            parent.mkdir(parents=True, exist_ok=True)
        for name, entry in sorted(self._entries.items(), key=lambda pair: -pair[1].size):
            # A copying program would skip a file that is all hole, or clone it unread. The mark shows in the copy.
            mark = (b"\0planloop\0" + entry.digest.encode())[: min(entry.size, _MARK_BYTES)]
            with (path := self._folder / name).open("xb", buffering=0) as file:
                file.write(mark)
                file.truncate(entry.size)
                path.chmod(entry.mode if self._readable else 0)
                os.utime(path, ns=(_LONG_AGO_NS, entry.modified_ns or _LONG_AGO_NS))
                status = path.stat()
                if len(self._open) < _HELD_OPEN and sys.platform != "win32":
                    self._open[status.st_ino] = descriptor = os.dup(file.fileno())
                    self.callback(os.close, descriptor)
            self._made[status.st_ino] = name, status
            self._marks[mark].append(name)

    def entry_at(self, status: os.stat_result) -> FileEntry | None:
        """The listed file that this one stands for, if it is a placeholder that nothing has read or written."""
        if status.st_ino not in self._made:
            return None
        name, made = self._made[status.st_ino]
        is_unread = status.st_atime_ns == made.st_atime_ns or not made.st_size
        if not is_unread or (status.st_size, status.st_mtime_ns) != (made.st_size, made.st_mtime_ns):
            return None
        entry = self._entries[name]
        return entry if status.st_mode == made.st_mode else entry.model_copy(update={"mode": status.st_mode & 0o777})

    def touched(self, statuses: Iterable[os.stat_result]) -> set[str]:
        """Those that the code has read or written so far."""
        present = (status for status in (*statuses, *map(os.fstat, self._open.values())) if status.st_ino in self._made)
        return {self._made[status.st_ino][0] for status in present if not self.entry_at(status)}

    def needed(self, files: Mapping[str, os.stat_result]) -> set[str]:
        """Those whose content may have mattered to code that has ended, and has left these files."""
        needed = self.touched(files.values())
        if self._readable:
            known = {status.st_ino for status in files.values()} | self._open.keys()
            needed |= {name for inode, (name, _) in self._made.items() if inode not in known}
        for name, status in files.items() if self._made else ():
            if status.st_size and status.st_ino not in self._made:
                with suppress(OSError), (self._folder / name).open("rb") as file:
                    needed.update(self._marks.get(file.read(_MARK_BYTES), ()))
        return needed
