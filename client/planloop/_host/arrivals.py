"""Tells which files in a watched folder are whole, and are not another program's working files."""

import hashlib
import os
import signal
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from time import monotonic

import psutil

from planloop_contracts.limits import MIB
from planloop_workspace.write_back.names import folded

_UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".opdownload", ".filepart", ".aria2", ".!qb", ".tmp")
"""What browsers and copiers add to the name of a file that is on its way."""
_WORKING_FILES = (
    *(f"*{ending}" for ending in _UNFINISHED),
    *(".*", "~*", "*~", "#*#", "*.temp", "*.swp", "*.lock", "*.laccdb", "*.planloop-*"),
    *("thumbs.db", "desktop.ini", "icon\r", "*:zone.identifier"),
)
_EMPTY_SECONDS = 60
"""Many programs make a file well before they fill it."""


@dataclass
class _Sighting:
    stamp: str
    changed_ns: int
    since: float
    is_dealt_with: bool = False


class Arrivals:
    """It polls, since network shares and synced folders send no events, and a restart must look anyway."""

    def __init__(self, folder: Path, match: Sequence[str], own: Sequence[str], settle_seconds: float) -> None:
        """`match` and `own` are globs of the names to take, and of those to leave."""
        self._folder, self._settle_seconds = folder, settle_seconds
        self._match = [folded(glob) for glob in match] or ["*"]
        self._passed_over = [*_WORKING_FILES, *map(folded, own)]
        self._sightings: dict[str, _Sighting] = {}
        self.held: dict[str, str] = {}
        """Why each file that has long been still is not taken."""

    @property
    def names(self) -> Collection[str]:
        return self._sightings.keys()

    def whole_files(self) -> dict[str, str]:
        """The stamps of those that are yet to be dealt with, by name, in the order in which they came."""
        now, sightings, whole = monotonic(), {}, {}
        with os.scandir(self._folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in (entry for entry in entries if entry.name in self._sightings or self._is_wanted(entry.name)):
            with suppress(FileNotFoundError):
                if entry.is_file(follow_symlinks=False):
                    status, old = os.lstat(entry.path), self._sightings.get(entry.name)
                    new = _Sighting(stamp_of(status), status.st_ctime_ns, now)
                    is_same = old and (old.stamp, old.changed_ns) == (new.stamp, new.changed_ns)
                    sightings[entry.name] = sighting = old if old and is_same else new
                    wait = self._settle_seconds if status.st_size else max(self._settle_seconds, _EMPTY_SECONDS)
                    if is_same and not sighting.is_dealt_with and now - sighting.since >= wait:
                        whole[entry.name] = sighting
        self._sightings, self.held = sightings, {}
        for name, sighting in list(whole.items()):
            if cause := self._why_unfinished(name):
                del whole[name]
                if now - sighting.since > _EMPTY_SECONDS:
                    self.held[name] = cause
        return {name: each.stamp for name, each in sorted(whole.items(), key=lambda pair: pair[1].since)}

    def mark(self, name: str, is_dealt_with: bool) -> None:
        """One that is dealt with is not given again until it changes."""
        if name in self._sightings:
            self._sightings[name].is_dealt_with = is_dealt_with

    def _is_wanted(self, name: str) -> bool:
        name = folded(name)
        is_passed_over = any(fnmatchcase(name, glob) for glob in self._passed_over)
        return not is_passed_over and any(fnmatchcase(name, glob) for glob in self._match)

    def _why_unfinished(self, name: str) -> str | None:
        if part := next((name + end for end in _UNFINISHED if os.path.lexists(self._folder / (name + end))), None):
            return f"{name} is still arriving, as {part} shows"
        return why_in_use(self._folder / name)


def why_in_use(path: Path) -> str | None:
    """Whether an office program has the file open, or any program is writing it."""
    name = path.name
    # Word puts its mark in place of the first letters of a longer name.
    shortened = (name[1:], name[2:]) if path.suffix.lower().startswith(".doc") else ()
    for lock in (f".~lock.{name}#", *(f"~${rest}" for rest in (name, *shortened))):
        if os.path.lexists(path.with_name(lock)):
            return f"{name} is open in another program. Close it, or if it is not open, delete {lock}"
    return f"{name} is open in another program. Close it" if _is_open_for_writing(path) else None


def _is_open_for_writing(path: Path) -> bool:
    if sys.platform == "win32":
        try:
            # Windows lets nobody rename a file that is open.
            path.rename(path)
        except OSError as error:
            return error.winerror == 32
    elif sys.platform == "linux":
        import fcntl

        try:
            with path.open("rb") as file:
                # Linux refuses a read lease while any process has the file open for writing. A writer that comes
                # during the lease would end this process with SIGIO, and SIGURG is ignored.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            # A network file system refuses every lease that its server has not granted.
            return isinstance(error, BlockingIOError) and not _is_on_a_share(path)
    return False


def _is_on_a_share(path: Path) -> bool:
    mounts = (each for each in psutil.disk_partitions(all=True) if path.is_relative_to(each.mountpoint))
    mount = max(mounts, key=lambda each: len(each.mountpoint), default=None)
    return mount is not None and mount.fstype.startswith(("nfs", "cifs", "smb"))


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def digest_of_file(path: Path, size: int) -> str:
    """Of its first `size` bytes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(size, MIB)):
            digest.update(block)
            size -= len(block)
    return digest.hexdigest()
