"""A running program: started in a sandbox, watched, and ended with everything that it started."""

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import MIB
from planloop_runtime.sandbox import programs
from planloop_runtime.sandbox.bubblewrap import python_command, sandbox_problem
from planloop_runtime.sandbox.layout import Mounts
from planloop_runtime.sandbox.programs.limits import OUT_OF_MEMORY
from planloop_runtime.settings import Settings

_ERROR_TAIL_BYTES = 2000
_CHUNK_BYTES = MIB
_WATCH_SECONDS = 0.1
_RESTING_SECONDS = 1
# What native libraries print as they abort for want of memory, and the status after the kernel's own kill.
_ALLOCATION_FAILURES = ("bad_alloc", "memory allocation", "failed to map segment", "cannot allocate memory")
_KILLED = (-9, 128 + 9)
_OUT_OF_CPU_TIME = (-24, 128 + 24)
_CPU_TURNS = count()


def out_of_memory(settings: Settings) -> PlanloopError:
    return PlanloopError(
        "out_of_memory", f"the step needs more than {settings.sandbox_memory_mib:,} MiB (setting sandbox_memory_mib)"
    )


def _out_of_cpu_time(settings: Settings) -> PlanloopError:
    message = f"the step used more than {settings.sandbox_cpu_seconds:,} s of CPU time (setting sandbox_cpu_seconds)"
    return PlanloopError("limit_exceeded", message)


class Program:
    def __init__(self, process: asyncio.subprocess.Process, settings: Settings, watched: bool) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._input, self._output, self._errors = process.stdin, process.stdout, process.stderr
        self._settings = settings
        self._error_tail = b""
        self._breach: PlanloopError | None = None
        self._leaders: list[psutil.Process] = []
        self._has_answered = False
        self._reading_errors = asyncio.create_task(self._read_errors())
        self._watching = asyncio.create_task(self._watch(watched))

    def adopt(self, first: psutil.Process) -> None:
        """The first process of a sandbox takes all the others with it, and counts as ended only after them."""
        self._leaders.append(first)

    async def send(self, data: bytes, *, last: bool = False) -> None:
        self._has_answered = False
        with suppress(ConnectionError):  # It has ended, and `wait` tells why.
            self._input.write(data)
            await self._input.drain()
        if last:
            self._input.close()

    def rest(self) -> None:
        """It has answered, and has nothing to do until the next `send`."""
        self._has_answered = True

    async def read(self, count: int = _CHUNK_BYTES) -> bytes:
        """Up to `count` bytes of its output, and none once that has ended."""
        return await self._output.read(count)

    async def read_exactly(self, count: int) -> bytes:
        return await self._output.readexactly(count)

    async def wait(self) -> tuple[int, str]:
        """Its exit status and the end of its standard error. Raises if it went past a limit."""
        status = await self._process.wait()
        await asyncio.shield(self._reading_errors)
        errors = self._error_tail.decode(errors="replace").strip()
        if self._breach:
            raise self._breach
        aborted = status != 0 and any(sign in errors.lower() for sign in _ALLOCATION_FAILURES)
        if status in (OUT_OF_MEMORY, *_KILLED) or aborted:
            raise out_of_memory(self._settings)
        if status in _OUT_OF_CPU_TIME:
            raise _out_of_cpu_time(self._settings)
        return status, errors

    def abort(self, reason: PlanloopError) -> None:
        """Ends it, and makes `wait` raise the reason."""
        self._breach = self._breach or reason
        self._kill()

    async def close(self) -> None:
        self._watching.cancel()
        self._kill()
        self._input.close()
        while await self.read():
            pass
        await self._process.wait()
        await self._reading_errors
        while any(map(_is_alive, self._leaders)):
            await asyncio.sleep(0.002)

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(psutil.Error):
                # Stopped, bubblewrap cannot start a child that the list below would miss.
                root = psutil.Process(self._process.pid)
                root.suspend()
                self._leaders += [*root.children(), root]
            if sys.platform != "win32":
                # A child that was being born as it stopped is still in its group.
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)
        for process in self._leaders:
            with suppress(psutil.Error):
                process.kill()

    async def _read_errors(self) -> None:
        while chunk := await self._errors.read(_CHUNK_BYTES):
            self._error_tail = (self._error_tail + chunk)[-_ERROR_TAIL_BYTES:]

    async def _watch(self, watched: bool) -> None:
        """The kernel's limits hold for each process alone, and its cap on their number does not hold for root."""
        spent, started = 0.0, 0.0
        while watched and self._process.returncode is None:
            await asyncio.sleep(min(1, max(_WATCH_SECONDS, 10 * spent)))
            # A look goes through all the machine's processes, and stalls the threads of a model that is at work.
            if self._has_answered and time.monotonic() - started < _RESTING_SECONDS:
                continue
            started = time.monotonic()
            if breach := await asyncio.to_thread(self._find_breach):
                return self.abort(breach)
            spent = time.monotonic() - started
        return None

    def _find_breach(self) -> PlanloopError | None:
        with suppress(psutil.Error):
            root = psutil.Process(self._process.pid)
            tree = [root, *root.children(recursive=True)]
            if len(tree) > (most := self._settings.sandbox_processes):
                message = f"the code started more than {most} processes (setting sandbox_processes)"
                return PlanloopError("limit_exceeded", message)
            if sum(map(_cpu_seconds, tree)) > self._settings.sandbox_cpu_seconds:
                return _out_of_cpu_time(self._settings)
            limit = self._settings.sandbox_memory_mib * MIB
            # The cheap measure counts memory that processes share once for each of them.
            if all(sum(_memory(process, exact) for process in tree) > limit for exact in (False, True)):
                return out_of_memory(self._settings)
        return None


def _memory(process: psutil.Process, exact: bool) -> int:
    with suppress(psutil.Error):
        if sys.platform == "linux" and exact:
            return int(process.memory_full_info().pss)
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _cpu_seconds(process: psutil.Process) -> float:
    """With those of its children that have ended."""
    with suppress(psutil.Error):
        return float(sum(process.cpu_times()[:4]))
    return 0


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@asynccontextmanager
async def start(name: str, settings: Settings, mounts: Mounts, *, file_bytes: int) -> AsyncIterator[Program]:
    """Runs one of `programs`: under bubblewrap, or, for a caller that accepts having none, in a plain process."""
    sandboxed = sandbox_problem() is None
    memory_bytes = settings.sandbox_memory_mib * MIB
    limits = [memory_bytes, file_bytes, settings.sandbox_cpu_seconds, settings.sandbox_processes * sandboxed]
    arguments = ["-m", f"{programs.__name__}.{name}", *map(str, [*limits, *_cpus(settings.sandbox_cpus)])]
    if not sandboxed:
        environment = {key: os.environ[key] for key in ("PYTHONPATH", "SYSTEMROOT", "TEMP") if key in os.environ}
        async with running([sys.executable, "-P", *arguments], environment, (), settings) as program:
            yield program
        return
    mounts = replace(mounts, packages={**mounts.packages, programs.__name__: Path(programs.__path__[0])})
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as info, os.fdopen(writing, "wb") as bubblewraps_end:
        command = python_command(arguments, mounts, tmp_bytes=memory_bytes // 4, info_fd=writing)
        async with running(command, {}, (writing,), settings) as program:
            bubblewraps_end.close()
            # With no such process bubblewrap has failed, and `wait` tells why.
            with suppress(ValueError, psutil.Error):
                program.adopt(psutil.Process(json.loads(await asyncio.to_thread(info.read))["child-pid"]))
            yield program


def _cpus(wanted: int) -> list[int]:
    """The cores for the next program, taken in turn, so that those which run together do not share any."""
    if sys.platform == "linux" and len(cores := sorted(os.sched_getaffinity(0))) > wanted:
        return [cores[next(_CPU_TURNS) % len(cores)] for _ in range(wanted)]
    return []


@asynccontextmanager
async def running(
    command: list[str], environment: dict[str, str], fds: tuple[int, ...], settings: Settings, *, watched: bool = True
) -> AsyncIterator[Program]:
    pipe = asyncio.subprocess.PIPE
    options: dict[str, Any] = {"limit": _CHUNK_BYTES, "pass_fds": fds, "start_new_session": True}
    starting = asyncio.create_task(
        asyncio.create_subprocess_exec(*command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, **options)
    )
    try:
        # Cancelled, asyncio would kill bubblewrap alone, and then wait for ever on the pipes that its child holds.
        program = Program(await asyncio.shield(starting), settings, watched)
    except asyncio.CancelledError:
        await Program(await starting, settings, watched=False).close()
        raise
    try:
        yield program
    finally:
        await asyncio.shield(program.close())
