"""The files that snapshots made in this home have listed. Only these are ever uploaded on request.

A stamp stands for one file in one state. The listing also keeps its digest, so that it is hashed only once.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry, Manifest, digest_of
from planloop_contracts.protection import KEY_FILE_BYTES, has_key

_KEPT_DAYS = 180
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS holder (id TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS files (
        stamp TEXT PRIMARY KEY, root BLOB NOT NULL, path TEXT NOT NULL,
        is_key INT NOT NULL, day INT NOT NULL, digest TEXT
    ) WITHOUT ROWID;
"""


def holds_key(root: Path, path: str, size: int) -> bool:
    if size >= KEY_FILE_BYTES:
        return False
    with (root / path).open("rb", buffering=0) as file:
        return has_key(file.read(size))


class ListedFile(NamedTuple):
    stamp: str
    root: Path
    path: str
    digest: str | None

    def unchanged(self) -> Path:
        """Where it is, unless it is no longer the file that was listed."""
        try:
            if _stamp(self.root, self.path, (self.root / self.path).lstat()) == self.stamp:
                return self.root / self.path
            cause = "has changed"
        except OSError:
            cause = "has been moved or deleted"
        raise PlanloopError("workspace_changed", f"{cause} since the task listed it; rerun the task")

    def hashed(self) -> "ListedFile":
        if self.digest:
            return self
        with self.unchanged().open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.unchanged()
        return self._replace(digest=digest)


class Listing:
    def __init__(self, home: Path) -> None:
        self._file = home / "listed-files.db"

    def exists(self) -> bool:
        return self._file.exists()

    def holder(self) -> str:
        """The id by which the ledger asks for these files. Unlike a node's name, nobody changes it."""
        with self._opened() as database:
            return _holder(database)

    def add(self, root: Path, statuses: Mapping[str, os.stat_result]) -> Manifest:
        if not statuses:
            return {}
        today, place = int(time.time() // 86_400), os.fsencode(root)
        with self._opened() as database:
            holder = _holder(database)
            known = dict(database.execute("SELECT stamp, is_key FROM files WHERE root = ?", [place]))
        entries, rows = {}, []
        for path, status in statuses.items():
            if (is_key := known.get(stamp := _stamp(root, path, status))) is None:
                is_key = holds_key(root, path, status.st_size)
            rows.append((stamp, place, path, is_key, today))
            entries[path] = FileEntry(
                digest=stamp,
                size=status.st_size,
                mode=status.st_mode & 0o777,
                private="key" if is_key else None,
                holder=holder,
                modified_ns=status.st_mtime_ns,
            )
        with self._opened() as database:
            database.executemany(
                """INSERT INTO files VALUES (?, ?, ?, ?, ?, NULL)
                   ON CONFLICT (stamp) DO UPDATE SET day = excluded.day WHERE day <> excluded.day""",
                sorted(rows),
            )
            database.execute("DELETE FROM files WHERE day < ?", [today - _KEPT_DAYS])
        return entries

    def find(self, stamps: Iterable[str]) -> list[ListedFile]:
        with self._opened() as database:
            query = "SELECT stamp, root, path, digest FROM files WHERE stamp = ?"
            rows = [row for stamp in stamps for row in database.execute(query, [stamp])]
        return [ListedFile(stamp, Path(os.fsdecode(root)), path, digest) for stamp, root, path, digest in rows]

    def keep_digests(self, files: Iterable[ListedFile]) -> None:
        with self._opened() as database:
            database.executemany("UPDATE files SET digest = ? WHERE stamp = ?", [(f.digest, f.stamp) for f in files])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.touch(0o600)
            with closing(sqlite3.connect(self._file, timeout=60)) as database, database:
                database.executescript(_SCHEMA)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise PlanloopError("listing_failed", f"cannot use {self._file}: {error}") from None


def _holder(database: sqlite3.Connection) -> str:
    if not database.execute("SELECT 1 FROM holder").fetchone():
        database.execute("INSERT INTO holder SELECT ? WHERE NOT EXISTS (SELECT 1 FROM holder)", [uuid4().hex[:8]])
    return str(database.execute("SELECT id FROM holder").fetchone()[0])


def _stamp(root: Path, path: str, status: os.stat_result) -> str:
    """No program can change a file and keep its ctime."""
    facts = f"{root}\0{path}\0{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return digest_of(os.fsencode(facts))
