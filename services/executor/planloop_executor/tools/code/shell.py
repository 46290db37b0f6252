"""Shell commands, run in the sandbox on a copy of the workspace, in the environment that the project declares."""

import asyncio
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import OneOrMore
from planloop_contracts.references import Code
from planloop_contracts.tools import Guide
from planloop_executor.sandbox.environment import environment_of
from planloop_executor.sandbox.overwrites import note_reads
from planloop_executor.sandbox.running import Finished, Launch, choose_engine, run_on_workspace
from planloop_executor.sandbox.shell_script import script_files
from planloop_runtime.sandbox.layout import Mounts
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_SHOWN_BYTES = 1500


_GUIDE = Guide(
    title="Run {command}",
    summary="Runs a shell command, such as the tests. may_fail: just report failures",
    listing="standing",
    needs=("code",),
    advanced=("replace",),
    explicit=("replace",),
)


@tool(effects="workspace", sandboxed=True, guide=_GUIDE)
async def shell(
    step: StepContext, command: Code, may_fail: bool = False, replace: Annotated[list[str] | None, OneOrMore] = None
) -> bytes:
    """Runs a shell command in the workspace, with no network, and returns what it prints.

    `replace` lists the existing files that it is meant to overwrite without reading them.
    """
    finished = await run_shell(step, command, one_stream=may_fail, keep_failed=may_fail)
    await note_reads(step, finished.read, replace or ())
    if may_fail:
        return (finished.output + f"\nExit status {finished.status}".encode()).lstrip(b"\n")
    if finished.status != 0:
        raise PlanloopError("shell_error", describe_failure(finished))
    if finished.errors:
        step.log(finished.errors)
    return finished.output


async def run_shell(
    step: StepContext,
    command: Code,
    *,
    given: bytes = b"",
    one_stream: bool = False,
    keep_failed: bool = False,
    read_only: Mapping[PurePosixPath, Path] | None = None,
) -> Finished:
    """With `one_stream`, standard error is part of the output. `read_only` are further folders that it sees."""
    environment = await environment_of(step)
    usual, image = environment.mounts(step.files.manifest), environment.declared.image
    mounts = Mounts(read_only={**usual.read_only, **(read_only or {})})
    job = script_files(command, [*environment.preamble(), *["exec 2>&1"] * one_stream])
    engine = await asyncio.to_thread(choose_engine, step.settings, image)
    return await run_on_workspace(step, Launch("shell", given, job, mounts, engine, image), keep_failed=keep_failed)


def describe_failure(finished: Finished) -> str:
    printed = finished.output[-_SHOWN_BYTES:].decode(errors="replace").strip()
    return "\n".join(filter(None, [f"the command exited with status {finished.status}", printed, finished.errors]))
