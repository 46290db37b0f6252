"""Finds and ends a stack's processes by the mark that they carry, which needs no list of pids that could go stale."""

import hashlib
import os
import signal
import time
from contextlib import suppress

import psutil

from planloop._stack.layout import Layout

MARK_VARIABLE = "PLANLOOP_STACK_MARK"
_TICK = 0.02


def home_mark(layout: Layout) -> str:
    """The start of every mark in this home. It follows a home that is moved, and differs in a copy."""
    folder = layout.control.stat()
    return f"planloop-{hashlib.sha256(f'{folder.st_dev}:{folder.st_ino}'.encode()).hexdigest()[:12]}-"


def marked(mark: str) -> list[psutil.Process]:
    """The live processes, other than this one, whose mark starts with `mark`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and _carries(process, mark):
                found.append(process)
    return found


def _carries(process: psutil.Process, mark: str) -> bool:
    if process.name() == "postgres":
        # Postgres overwrites its environment with its title, so the mark is its cluster's name.
        title = " ".join(process.cmdline())
        if title.startswith(f"postgres: {mark}") or f" --cluster_name={mark}" in title:
            return True
    return process.environ().get(MARK_VARIABLE, "").startswith(mark)


def end_marked(mark: str, grace_seconds: float = 0) -> None:
    """Asks, then kills, and returns once none is left."""
    if grace_seconds:
        end(marked(mark), grace_seconds)
    for _ in range(5):
        if not (left := marked(mark)):
            return
        end(left, 0)


def end(processes: list[psutil.Process], grace_seconds: float, request: int = signal.SIGINT) -> None:
    """On SIGTERM, Postgres would wait for its clients to leave, and a service for its work to end."""
    if grace_seconds:
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(request)
        thaw(processes)
        processes = _outlasting(processes, grace_seconds)
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    _outlasting(processes, 5)


def thaw(processes: list[psutil.Process]) -> None:
    """A frozen process cannot answer a request to stop."""
    for process in processes:
        with suppress(psutil.Error):
            process.resume()


def _outlasting(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    # Counting ticks, not reading a clock, gives a machine that slept meanwhile its full time.
    for _ in range(int(seconds / _TICK)):
        if not (processes := [process for process in processes if _alive(process)]):
            break
        time.sleep(_TICK)
    return processes


def _alive(process: psutil.Process) -> bool:
    try:
        # A process whose main thread has ended shows as a zombie while its other threads still hold its ports.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False
