"""A process's place in the home. Whoever gets a seat's lock knows that the process which had it is dead.

So it clears away that one's files, and says in its id whom it replaces: the dead one's jobs need not wait out
their leases.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from secrets import token_hex
from threading import Thread
from uuid import uuid4

from filelock import FileLock, Timeout

from planloop_runtime.disk import remove_tree

log = logging.getLogger(__name__)
_scratch: Path | None = None


@dataclass(frozen=True)
class Seat:
    process: str = field(default_factory=lambda: uuid4().hex[:12])
    replaces: tuple[str, ...] = ()
    login: str | None = None
    """An executor's, which begins its id and its tokens, so that it cannot pass them off as another's."""

    @property
    def id(self) -> str:
        return self._prefix + "-".join((self.process, *self.replaces))

    def new_token(self) -> str:
        return f"{self._prefix}{self.process}-{token_hex(10)}"

    @property
    def _prefix(self) -> str:
        return f"{self.login}." if self.login else ""


def process_of(id_or_token: str) -> str:
    login, dot, rest = id_or_token.rpartition(".")
    return login + dot + rest.partition("-")[0]


def replaced_by(member_id: str) -> list[str]:
    """Only processes of its own login."""
    login, dot, rest = member_id.rpartition(".")
    return [login + dot + process for process in rest.split("-")[1:]]


def scratch_root() -> Path | None:
    """Where this process keeps folders that must not outlive it. None, for the system's place, if it has no seat."""
    return _scratch


@contextmanager
def take_seat(home: Path, service: str) -> Iterator[Seat]:
    global _scratch
    seat = Seat()
    with ExitStack() as held:
        try:
            folder = _lock_free_seat(home / "work", service, held)
            left = sorted(folder.iterdir())
            (folder / seat.process).mkdir(mode=0o700)
            _scratch, seat = folder / seat.process, Seat(seat.process, tuple(path.name for path in left[:8]))
            Thread(target=_sweep, args=(left,), daemon=True).start()
        except OSError as error:
            log.warning("cannot keep files in the home: %s", error)
        try:
            yield seat
        finally:
            _scratch = None


def _lock_free_seat(root: Path, service: str, held: ExitStack) -> Path:
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count(1):
        with suppress(Timeout):
            held.enter_context(FileLock(root / f"{service}.{number}.lock", timeout=0, mode=0o600))
            break
    (folder := root / f"{service}.{number}").mkdir(mode=0o700, exist_ok=True)
    return folder


def _sweep(folders: list[Path]) -> None:
    for folder in folders:
        try:
            remove_tree(folder)
        except OSError as error:
            log.warning("cannot remove what an earlier process left: %s", error)
