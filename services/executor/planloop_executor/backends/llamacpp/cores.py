"""How a model's threads share the machine's cores."""

import os
from contextlib import suppress
from pathlib import Path

import psutil


def usable_cores(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """Threads wait for each other at every layer, so one too many costs far more than one too few."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # No container, or no quota.
        quota, period = quota_file.read_text().split()
        limits.append(int(quota) // int(period))
    return max(1, min(limits))


def shorten_spinning() -> None:
    """Call before llama_cpp is imported.

    By default a thread that waits for another spins for many milliseconds. While a step or another service takes a
    core, the spinning thread keeps the one that it waits for from running, and generation all but stops.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
