"""File locks that can be shared or handed to a child, and that end with their holder."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planloop_contracts.base import PlanloopError


def acquire(path: Path, *, shared: bool = False, wait: bool = True) -> int | None:
    """Returns the descriptor that holds the lock, or None if it is taken and `wait` is off."""
    if sys.platform == "win32":
        raise PlanloopError("no_local_stack", "the local stack needs Linux or macOS: use WSL2, or set nats_url")
    import fcntl

    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
    except BaseException as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return descriptor


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[int | None]:
    descriptor = acquire(path, shared=shared, wait=wait)
    try:
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def is_locked(path: Path) -> bool:
    with locked(path, wait=False) as descriptor:
        return descriptor is None
