"""A step's code, run to its end in whichever sandbox this machine has."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from planloop_contracts.base import PlanloopError
from planloop_executor.sandbox.containers import ContainerEngine, find_engine
from planloop_executor.sandbox.folder import scratch_folder
from planloop_executor.sandbox.working_copy import ContentNeeded, WorkingCopy, first_uploads, further_uploads
from planloop_runtime.sandbox import programs
from planloop_runtime.sandbox.bubblewrap import sandbox_problem
from planloop_runtime.sandbox.layout import JOB_FOLDER, WORKING_FOLDER, Mounts
from planloop_runtime.sandbox.process import Program, start
from planloop_runtime.sandbox.programs import shell
from planloop_runtime.sandbox.programs.limits import OUT_OF_SPACE
from planloop_runtime.settings import Settings
from planloop_runtime.worker.context import StepContext

_IN_A_CONTAINER = {"script": ("python3", "-m", f"{programs.__name__}.script"), "shell": shell.COMMAND}
_FILE_TOO_LARGE = (OUT_OF_SPACE, 128 + 25)


@dataclass(frozen=True)
class Launch:
    program: Literal["script", "shell"]
    given: bytes = b""
    """Its standard input."""
    job: Mapping[str, bytes] = field(default_factory=dict)
    """The files of the job folder."""
    mounts: Mounts = field(default_factory=Mounts)
    engine: ContainerEngine | None = None
    image: str | None = None


@dataclass(frozen=True)
class Finished:
    status: int
    output: bytes
    """Without the newline that ends UTF-8 text."""
    errors: str
    """The end of its standard error."""
    read: set[str] | None = None
    """The workspace's files that it read, if that is known."""


def choose_engine(settings: Settings, image: str | None = None) -> ContainerEngine | None:
    """None stands for bubblewrap, which runs no image. Raises `no_sandbox`, with each cause."""
    causes = []
    if settings.sandbox in ("auto", "bubblewrap"):
        if not (problem := f"the image {image} needs Docker or Podman" if image else sandbox_problem()):
            return None
        causes.append(problem)
    for name in (name for name in ("podman", "docker") if settings.sandbox in ("auto", name)):
        if not isinstance(engine := find_engine(name), str):
            return engine
        causes.append(engine)
    raise PlanloopError("no_sandbox", f"there is no sandbox for code (setting sandbox): {'; '.join(causes)}")


async def run_on_workspace(step: StepContext, launch: Launch, *, keep_failed: bool = False) -> Finished:
    """Runs it on a copy of the step's files. Its changes go to `step.files` if it succeeds."""
    offered = {WORKING_FOLDER / place: root for place, root in step.files.mounted.items()}
    launch = replace(launch, mounts=replace(launch.mounts, read_only={**launch.mounts.read_only, **offered}))
    uploads, is_first = first_uploads(step), True
    while True:
        try:
            return await _run_on_copy(step, launch, uploads, keep_failed)
        except ContentNeeded as needed:
            uploads, is_first = further_uploads(step, uploads, needed.paths, widely=not is_first), False


async def _run_on_copy(step: StepContext, launch: Launch, uploads: set[str], keep_failed: bool) -> Finished:
    settings, code = step.settings, b"\n".join([launch.given, *launch.job.values()])
    async with scratch_folder() as folder, WorkingCopy(step, folder, code).filled(uploads) as copy:
        for inside in (path for path in launch.mounts.read_only if path.is_relative_to(WORKING_FOLDER)):
            # An engine would make the place as root, and it could then not be removed.
            (folder / inside.relative_to(WORKING_FOLDER)).mkdir(parents=True, exist_ok=True)
        launch = replace(launch, mounts=replace(launch.mounts, writable={WORKING_FOLDER: folder}))
        try:
            finished = await run(launch, settings, settings.max_workspace_bytes, copy.check_running)
        except PlanloopError:
            # A placeholder's bytes may be what it failed on.
            await copy.check_ended()
            raise
        finished = replace(finished, read=await copy.files_read())
        await copy.check_ended()
        if finished.status in _FILE_TOO_LARGE:
            raise PlanloopError(
                "limit_exceeded",
                f"the code ran out of room: a file may hold {settings.max_workspace_bytes:,} bytes (setting "
                f"max_workspace_bytes), and /tmp a quarter of the setting sandbox_memory_mib\n{finished.errors}",
            )
        if finished.status == 0 or keep_failed:
            await copy.copy_back()
    return finished


async def run(launch: Launch, settings: Settings, file_bytes: int, check_disk: Callable[[], None]) -> Finished:
    """`check_disk` is called again and again, and ends the code by raising."""
    async with _started(launch, settings, file_bytes) as program:
        watching = asyncio.create_task(_watch_disk(program, check_disk))
        try:
            output = await _read_output(program, settings)
            status, errors = await program.wait()
        finally:
            watching.cancel()
    if launch.engine:
        launch.engine.check_started(status, errors)
    with suppress(UnicodeDecodeError):
        output = output.decode().removesuffix("\n").encode()
    settings.enforce("max_result_bytes", len(output), "what the code printed")
    return Finished(status, output, errors)


@asynccontextmanager
async def _started(launch: Launch, settings: Settings, file_bytes: int) -> AsyncIterator[Program]:
    async with scratch_folder() as job:
        for name, data in {**launch.job, **({"input": launch.given} if launch.engine else {})}.items():
            (job / name).write_bytes(data)
        mounts = replace(launch.mounts, read_only={**launch.mounts.read_only, JOB_FOLDER: job})
        if launch.engine:
            image = launch.image or await launch.engine.default_image(settings)
            mounts = replace(mounts, packages={programs.__name__: Path(programs.__path__[0])})
            command = _IN_A_CONTAINER[launch.program]
            async with launch.engine.start(command, image, settings, mounts, file_bytes=file_bytes) as program:
                yield program
            return
        # Where bubblewrap fails, `start` would run it in a plain process.
        if problem := sandbox_problem():
            raise PlanloopError("no_sandbox", problem)
        async with start(launch.program, settings, mounts, file_bytes=file_bytes) as program:
            # A command may write much before it reads anything.
            sending = asyncio.create_task(program.send(launch.given, last=True))
            try:
                yield program
            finally:
                sending.cancel()


async def _read_output(program: Program, settings: Settings) -> bytes:
    output = bytearray()
    while chunk := await program.read():
        output += chunk
        # The last newline is no part of the result.
        settings.enforce("max_result_bytes", len(output) - 1, "what the code printed so far")
    return bytes(output)


async def _watch_disk(program: Program, check: Callable[[], None]) -> None:
    spent = 0.0
    try:
        while True:
            await asyncio.sleep(max(0.25, 5 * spent))
            started = time.monotonic()
            await asyncio.to_thread(check)
            spent = time.monotonic() - started
    except PlanloopError as breach:
        program.abort(breach)
