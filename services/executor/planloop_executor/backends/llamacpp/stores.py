"""Saved model states by the tokens that they hold, on disk. The least recently used are dropped."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from planloop_executor.backends.llamacpp.engine import State

Tokens = tuple[int, ...]

log = logging.getLogger(__name__)


class DiskStore:
    """Processes and models share the folder and its limit. A file that is missing or damaged is only a miss."""

    def __init__(self, folder: Path, state_format: str, limit_bytes: int) -> None:
        self._folder = folder
        self._format = state_format
        self._limit_bytes = limit_bytes
        self._index: dict[Path, Tokens] = {}

    def saved(self) -> list[Tokens]:
        index = {}
        for path in self._folder.glob(f"{self._format}-*.owned.npz"):
            if path in self._index:
                index[path] = self._index[path]
            elif (tokens := self._load(path, "tokens")) is not None:
                index[path] = tuple(tokens.tolist())
        self._index = index
        return list(index.values())

    def forget_index(self) -> None:
        self._index = {}

    def get(self, tokens: Tokens) -> State | None:
        self.touch(tokens)
        return self._load(self._path(tokens), "state")

    def touch(self, tokens: Tokens) -> bool:
        """Marks the state as just used, and says whether it is there."""
        try:
            os.utime(self._path(tokens))
        except OSError:
            return False
        return True

    def put(self, tokens: Tokens, state: State, note: Callable[[Path], None] = lambda _: None) -> None:
        """`note` hears of the file before it is written."""
        if state.size > self._limit_bytes:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            note(self._path(tokens))
            self._shrink_to(self._limit_bytes - state.size)
            # Only its owner can read a temporary file, which suits the text of prompts.
            descriptor, name = tempfile.mkstemp(dir=self._folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    np.savez(file, tokens=np.array(tokens, np.int32), state=state)
                Path(name).replace(self._path(tokens))
            finally:
                Path(name).unlink(missing_ok=True)
        except OSError as error:
            log.warning("could not keep a prompt prefix in %s: %s", self._folder, error)

    def _shrink_to(self, limit_bytes: int) -> None:
        files = sorted(((path.stat(), path) for path in self._folder.iterdir()), key=lambda file: -file[0].st_mtime_ns)
        for stat, path in files:
            limit_bytes -= stat.st_size
            if limit_bytes < 0:
                path.unlink(missing_ok=True)

    def _path(self, tokens: Tokens) -> Path:
        return self._folder / f"{self._format}-{hashlib.sha256(repr(tokens).encode()).hexdigest()[:32]}.owned.npz"

    def _load(self, path: Path, part: str) -> State | None:
        try:
            with path.open("rb") as file, np.load(file) as parts:  # The archive checks its own CRC.
                return np.asarray(parts[part])
        except (OSError, EOFError, ValueError, KeyError, BadZipFile):
            with suppress(OSError):
                path.unlink()
            return None
