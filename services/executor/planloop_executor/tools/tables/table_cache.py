"""Loaded tables, kept by the content of their files, so that later queries need not read those again."""

import functools
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

import planloop_workspace
from planloop_contracts.files import digest_of
from planloop_contracts.limits import KIB, MIB
from planloop_runtime.settings import Settings
from planloop_runtime.task_caches import belongs_to
from planloop_workspace.tables.model import Contents, Conventions

DATABASE = "tables.duckdb"
LEAST_BYTES = 100 * KIB
"""Smaller files load as quickly as a saved database opens."""
MAX_BYTES = 4096 * MIB
_CONTENTS = "contents.json"
_LIBRARIES = ("chardet", "duckdb", "pypdfium2")


class CachedTables:
    """One entry: a folder with a database and a list of what it holds. It may go at any moment."""

    def __init__(
        self,
        settings: Settings,
        digests: Mapping[str, Mapping[str, str]],
        conventions: Conventions,
        for_questions: bool,
    ) -> None:
        """`digests` holds each table's files. Their names count too: they tell the format, and warnings cite them."""
        self._settings = settings
        # Logs with no year, and years of two digits, are read by this one.
        key = [digests, conventions.model_dump(), for_questions, _reader_version(), date.today().year]
        self.folder = settings.cache / "tables" / digest_of(json.dumps(key).encode())

    def contents(self) -> Contents | None:
        """Counts as a use of the entry."""
        with suppress(OSError, ValidationError):
            os.utime(self.folder)
            return Contents.model_validate_json((self.folder / _CONTENTS).read_bytes())
        return None

    def keep(self, database: Path, contents: Contents, task_id: str) -> None:
        """Takes the database out of its folder. A full disk only leaves it uncached."""
        root = self.folder.parent
        with suppress(OSError):
            if (size := database.stat().st_size) > MAX_BYTES:
                return
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            _make_room(root, MAX_BYTES - size)
            draft = Path(tempfile.mkdtemp(dir=root))
            try:
                for folder in (draft, self.folder):
                    belongs_to(self._settings, task_id, folder)
                _take(database, draft / DATABASE)
                (draft / _CONTENTS).write_text(contents.model_dump_json(), "utf-8")
                self.discard()
                draft.rename(self.folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _take(file: Path, place: Path) -> None:
    """Another disk, or Windows while the file is open, allows only a copy."""
    try:
        file.rename(place)
    except OSError:
        shutil.copyfile(file, place)


def _make_room(root: Path, most_bytes: int) -> None:
    """Removes the entries that were used longest ago."""
    entries = []
    for entry in root.iterdir():
        with suppress(OSError):
            entries.append((entry.stat().st_mtime, sum(file.stat().st_size for file in entry.iterdir()), entry))
    held = 0
    for _, size, entry in sorted(entries, reverse=True):
        if (held := held + size) > most_bytes:
            shutil.rmtree(entry, ignore_errors=True)


@functools.cache
def _reader_version() -> str:
    """Changes with any line of the reader, so that no one has to remember to raise a number."""
    code = [file.read_bytes() for file in sorted(Path(planloop_workspace.__path__[0]).rglob("*.py"))]
    return digest_of(b"\0".join([*code, *(version(library).encode() for library in _LIBRARIES)]))
