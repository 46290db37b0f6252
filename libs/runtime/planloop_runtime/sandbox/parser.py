"""Parses users' files in a process with limits, since a file can make its parser crash, hang or fill the memory."""

import asyncio
import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path, PurePosixPath
from typing import ParamSpec, Self, TypeVar
from weakref import WeakKeyDictionary

import planloop_contracts
import planloop_workspace
from planloop_contracts.base import PlanloopError
from planloop_runtime.sandbox.bytecode import precompile
from planloop_runtime.sandbox.layout import Mounts
from planloop_runtime.sandbox.process import Program, start
from planloop_runtime.sandbox.programs.calls import answer_type
from planloop_runtime.sandbox.programs.queries import LENGTH_BYTES
from planloop_runtime.settings import Settings

P = ParamSpec("P")
R = TypeVar("R")
PACKAGES = {package.__name__: Path(package.__path__[0]) for package in (planloop_contracts, planloop_workspace)}
_cores: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class Parser:
    """Starts its process at the first call, and again after a call has ended it.

    It holds one of the cores while its process runs, so a task must close one parser before it uses another.
    """

    def __init__(
        self, settings: Settings, *, seconds: float | None = None, read_only: Mapping[PurePosixPath, Path] | None = None
    ) -> None:
        """`seconds` bounds each call, for a caller that no step's timeout bounds."""
        self._settings = settings
        self._seconds = seconds
        self._mounts = Mounts(read_only=read_only or {}, packages=PACKAGES)
        self._running = AsyncExitStack()
        self._program: Program | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._program = None
        await self._running.aclose()

    async def call(self, name: str, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Calls a function of `planloop_workspace` on the file `name`. Its return type must be one that JSON holds."""
        program = self._program or await self._start(function.__module__)
        try:
            answer = await self._exchange(program, pickle.dumps((function, args, kwargs)))
        except PlanloopError as error:
            await self.__aexit__()
            raise PlanloopError(error.code, f"{name} cannot be read: {error.message}") from None
        except asyncio.CancelledError:
            # Its late answer would pass for the next call's.
            await self.__aexit__()
            raise
        returned: R
        returned, problem = answer_type(function).validate_json(answer)
        if problem:
            raise PlanloopError(problem.code, problem.message)
        return returned

    async def _exchange(self, program: Program, request: bytes) -> bytes:
        try:
            async with asyncio.timeout(self._seconds):
                await program.send(len(request).to_bytes(LENGTH_BYTES) + request)
                size = int.from_bytes(await program.read_exactly(LENGTH_BYTES))
                self._settings.enforce("max_workspace_bytes", size, "what was read from it")
                return await program.read_exactly(size)
        except TimeoutError:
            raise PlanloopError("timeout", f"it takes more than {self._seconds:g} s") from None
        except asyncio.IncompleteReadError:
            status, errors = await program.wait()
            cause = errors.rpartition("\n")[2][-200:]
            raise PlanloopError("bad_document", f"its reader ended with status {status} {cause}") from None

    async def _start(self, module: str) -> Program:
        await precompile("pydantic", "duckdb", "openpyxl", "pypdfium2", "docx", "markdownify", "PIL.Image", module)
        cores = _cores.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(os.cpu_count() or 1))
        await self._running.enter_async_context(cores)
        program = start("calls", self._settings, self._mounts, file_bytes=self._settings.max_workspace_bytes)
        self._program = await self._running.enter_async_context(program)
        return self._program


async def parse(settings: Settings, name: str, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """One call, in a process of its own."""
    async with Parser(settings) as parser:
        return await parser.call(name, function, *args, **kwargs)
