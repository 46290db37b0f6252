"""The record of what one task did to one folder, in a file that only grows.

An operation is written down before it begins, and its verdict after it ends. So after a kill at most the last one is
in doubt, and the folder shows what became of it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from planloop_contracts.base import Message
from planloop_contracts.files import FileEntry
from planloop_workspace.write_back.attributes import Attributes


class Move(Message):
    kind: Literal["move"] = "move"
    source: str
    target: str
    entry: FileEntry | None
    """What the file must still hold to be moved back. None for one in the trash."""


class Put(Message):
    """Creates, changes or removes a file."""

    kind: Literal["put"] = "put"
    path: str
    before: FileEntry | None
    after: FileEntry | None
    old: Attributes | None
    new: Attributes | None
    inode: int | None = None
    """Of the finished draft that is about to take the name."""
    backup: str | None = None
    """Where the old content is while the file is rewritten in place."""


class MakeFolder(Message):
    kind: Literal["make_folder"] = "make_folder"
    path: str
    attributes: Attributes | None
    successor_of: str | None = None


class RemoveFolder(Message):
    kind: Literal["remove_folder"] = "remove_folder"
    path: str
    attributes: Attributes


class FolderDates(Message):
    """From before the first change in a folder."""

    kind: Literal["folder_dates"] = "folder_dates"
    path: str
    dates: tuple[int, int]
    listing: str
    """A digest of the names that it held."""


class Unrecorded(Message):
    """Stands for a write-back that this home has no record of, such as one by an earlier release."""

    kind: Literal["unrecorded"] = "unrecorded"


Operation = Annotated[Move | Put | MakeFolder | RemoveFolder | FolderDates | Unrecorded, Field(discriminator="kind")]


class _Line(Message):
    begins: Operation | None = None
    undoes: int | None = None
    """The number of the operation that this one takes back, or -1 if it only helps to take one back."""
    happened: bool | None = None


class JournalError(Exception):
    """Nothing more may be done to the folder, since it could not be recorded."""


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.standing: dict[int, Operation] = {}
        """The operations that happened and have not been taken back, oldest first."""
        self._pending: _Line | None = None
        self._count = 0
        with self._errors():
            data = path.read_bytes()
            # A kill can tear the last line, and a power cut can leave zeros in place of the last few.
            whole = data[: data.partition(b"\0")[0].rfind(b"\n") + 1]
            if whole != data:
                os.truncate(path, len(whole))
        for line in whole.splitlines():
            self._take(_Line.model_validate_json(line))

    @property
    def in_doubt(self) -> Operation | None:
        return self._pending.begins if self._pending else None

    def begin(self, operation: Operation, undoes: int | None = None, *, sync: bool = False) -> None:
        """Beginning again before the end adds details to the same operation."""
        self._append(_Line(begins=operation, undoes=undoes), sync)

    def end(self, happened: bool) -> None:
        self._append(_Line(happened=happened))

    def note(self, operation: Operation) -> None:
        self._append(_Line(begins=operation, happened=True))

    def strike(self, number: int) -> None:
        """For an operation that needs nothing more to be taken back."""
        self._append(_Line(begins=self.standing[number], undoes=number, happened=True))

    def sync(self) -> None:
        self._append(_Line(), sync=True)

    def places(self) -> dict[str, str]:
        """Where each file that was moved is now, by its first path."""
        first_paths: dict[str, str] = {}
        places = {}
        for move in (operation for operation in self.standing.values() if isinstance(operation, Move)):
            first = first_paths[move.target] = first_paths.pop(move.source, move.source)
            places[first] = move.target
        return places

    def _append(self, line: _Line, sync: bool = False) -> None:
        with self._errors(), self.path.open("ab") as file:
            file.write(line.model_dump_json().encode() + b"\n")
            file.flush()
            if sync:
                os.fsync(file.fileno())
        self._take(line)

    def _take(self, line: _Line) -> None:
        if line.begins:
            self._pending = line
        if line.happened and self._pending and self._pending.begins:
            if self._pending.undoes is None:
                self.standing[self._count] = self._pending.begins
            else:
                self.standing.pop(self._pending.undoes, None)
            self._count += 1
        if line.happened is not None:
            self._pending = None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise JournalError(f"cannot write the journal {self.path}: {error.strerror}") from None


def start_journal(path: Path, *, pulled_before: bool = False) -> None:
    """Makes one if there is none. `pulled_before` tells whether the folder may already have the task's changes."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        first = _Line(begins=Unrecorded(), happened=True) if pulled_before else _Line()
        (draft := path.with_suffix(".draft")).write_bytes(first.model_dump_json().encode() + b"\n")
        draft.replace(path)
