"""Python code, run in the sandbox on a copy of the workspace."""

import asyncio
import marshal
import re
import time
from contextlib import suppress
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import Limits
from planloop_contracts.references import Code
from planloop_executor.sandbox.bubblewrap import WORKING_FOLDER, Mounts, sandbox_problem
from planloop_executor.sandbox.bytecode import precompile
from planloop_executor.sandbox.folder import check_growth, copy_back, copy_in, scratch_folder
from planloop_executor.sandbox.fonts import font_list
from planloop_executor.sandbox.process import Program, start
from planloop_executor.sandbox.programs.limits import OUT_OF_SPACE
from planloop_executor.sandbox.programs.script import mark
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_DRAWS = re.compile(r"plot|pylab|\.hist\b")


@tool(effects="workspace", sandboxed=True)
async def python(step: StepContext, code: Code) -> bytes:
    """Runs Python code (with pandas and matplotlib) in the workspace, and returns what it prints."""
    return await run_python(step, code)


async def run_python(step: StepContext, code: Code) -> bytes:
    """Returns what the code prints. Its changes to files go to `step.files`, unless it fails."""
    if problem := sandbox_problem():
        raise PlanloopError("no_sandbox", problem)
    settings = step.settings
    source, values = _marked(code)
    if "pandas" in source or "numpy" in source or _DRAWS.search(source):
        await precompile("pandas", "matplotlib.pyplot", "matplotlib.backends.backend_agg")
    fonts = await font_list(settings) if _DRAWS.search(source) else {}
    async with scratch_folder() as folder:
        await copy_in(step, folder)
        mounts = Mounts(read_only=fonts, writable={WORKING_FOLDER: folder})
        async with start("script", settings, mounts, file_bytes=settings.max_workspace_bytes) as program:
            watching = asyncio.create_task(_watch_growth(program, folder, settings))
            try:
                await program.send(marshal.dumps((source, values)), last=True)
                output = await _read_output(program, settings)
                status, errors = await program.wait()
            finally:
                watching.cancel()
        if status == OUT_OF_SPACE:
            raise PlanloopError(
                "limit_exceeded",
                f"the code ran out of room: a file may hold {settings.max_workspace_bytes:,} bytes (setting "
                f"max_workspace_bytes), and /tmp a quarter of the setting sandbox_memory_mib\n{errors}",
            )
        if status != 0:
            raise PlanloopError("python_error", errors or f"the code exited with status {status}")
        if errors:
            step.log(errors)
        await copy_back(step, folder)
    with suppress(UnicodeDecodeError):
        output = output.decode().removesuffix("\n").encode()
    settings.enforce("max_result_bytes", len(output), "what the code printed")
    return output


def _marked(code: Code) -> tuple[str, list[object]]:
    source = ""
    values: list[object] = []
    for part in code.parts:
        if isinstance(part, str):
            source += part
        else:
            source += mark(len(values))
            values.append(part.value)
    return source.removeprefix("\ufeff"), values


async def _read_output(program: Program, limits: Limits) -> bytes:
    output = bytearray()
    while chunk := await program.read():
        output += chunk
        # The last newline is no part of the result.
        limits.enforce("max_result_bytes", len(output) - 1, "what the code printed so far")
    return bytes(output)


async def _watch_growth(program: Program, folder: Path, limits: Limits) -> None:
    spent = 0.0
    try:
        while True:
            await asyncio.sleep(max(0.25, 5 * spent))
            started = time.monotonic()
            await asyncio.to_thread(check_growth, folder, limits)
            spent = time.monotonic() - started
    except PlanloopError as breach:
        program.abort(breach)
