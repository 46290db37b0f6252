"""Sets up a project's environment: the one step whose sandbox reaches the network, through the egress proxy."""

import asyncio
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath
from uuid import uuid4

from planloop_contracts.base import PlanloopError
from planloop_contracts.environment import DECLARATION
from planloop_contracts.references import Code
from planloop_contracts.tools import Guide
from planloop_executor.sandbox.containers import ContainerEngine
from planloop_executor.sandbox.environment import HOME_FOLDER, WORK_FOLDER, Environment, environment_of
from planloop_executor.sandbox.folder import copy_in, finish_in_thread, measure
from planloop_executor.sandbox.running import Launch, choose_engine, run
from planloop_executor.sandbox.shell_script import script_files
from planloop_executor.tools.code.shell import describe_failure
from planloop_executor.tools.outside.gate import Pass
from planloop_executor.tools.outside.proxy import Proxy
from planloop_runtime.disk import remove_tree
from planloop_runtime.sandbox.layout import HOME, JOB_FOLDER, ROOT, WORKING_FOLDER, Mounts
from planloop_runtime.sandbox.programs import relay
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool, tool

_SOCKET = ROOT / "proxy" / "socket"
_PORT = 3128
_UNUSED_SECONDS = 30 * 24 * 3600
_DRAFT_SECONDS = 24 * 3600
_PREAMBLE = (
    "exec 2>&1",
    f"python3 -I -S {JOB_FOLDER}/relay.py {_PORT} {_SOCKET} </dev/null >/dev/null 2>{HOME}/.cache/relay"
    f" || {{ echo 'a setup command needs python3, to reach the proxy'; cat {HOME}/.cache/relay; exit 127; }}",
    *(f"export {name}=http://127.0.0.1:{_PORT}" for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")),
    # The system's own packages are read-only here, so pip installs under the home, which is kept.
    f"export TMPDIR={HOME}/.cache PIP_BREAK_SYSTEM_PACKAGES=1 PIP_DISABLE_PIP_VERSION_CHECK=1",
)


def setup_tool(proxy: Proxy) -> Tool:
    turns: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
    guide = Guide(title="Set up the environment", listing="never")

    @tool(effects="outside", repeatable=True, sandboxed=True, uses_files=True, guide=guide)
    async def setup(step: StepContext, command: str = "", image: str = "", variables: str = "") -> str:
        """Sets up the environment that planloop.yaml declares, unless it is there. The arguments repeat that file."""
        environment = await environment_of(step)
        declared = environment.declared
        if not declared.needs_setup:
            raise PlanloopError("bad_environment", f"the workspace has no {DECLARATION} with a `setup` or an `image`")
        for name, shown in {"command": command.strip(), "image": image, "variables": variables}.items():
            if shown != (wanted := declared.to_approve.get(name, "")):
                raise PlanloopError("bad_arguments", f"{name}: {DECLARATION} declares {wanted!r}, and not {shown!r}")
        engine = await asyncio.to_thread(choose_engine, step.settings, image)
        if engine and image:
            await engine.pull(image)
        async with turns[environment.kept]:
            if environment.kept.is_dir():
                return "The environment was set up already."
            await _build(step, environment, engine, proxy)
        return "Set up the environment."

    return setup


async def _build(step: StepContext, environment: Environment, engine: ContainerEngine | None, proxy: Proxy) -> None:
    shelf = environment.kept.parent
    shelf.mkdir(mode=0o700, parents=True, exist_ok=True)
    await finish_in_thread(lambda: _sweep(shelf))
    draft = shelf / f"draft-{uuid4().hex}"
    try:
        for folder in (draft / HOME_FOLDER / ".cache", draft / WORK_FOLDER):
            folder.mkdir(parents=True)
        if environment.declared.setup:
            await copy_in(step, draft / WORK_FOLDER, environment.setup_files)
            await _run_command(step, environment, draft, engine, proxy)
        with suppress(OSError):  # Another executor in this home has been quicker.
            draft.rename(environment.kept)
    finally:
        if draft.exists():
            await finish_in_thread(lambda: remove_tree(draft))


async def _run_command(
    step: StepContext, environment: Environment, draft: Path, engine: ContainerEngine | None, proxy: Proxy
) -> None:
    if sys.platform == "win32":
        raise PlanloopError("no_sandbox", "a setup command cannot run on Windows; put what it installs in an `image`")
    settings, declared, holder = step.settings, environment.declared, Pass([f"{step.task_id}/{step.step_id}"])

    def check_disk() -> None:
        settings.enforce("max_environment_bytes", measure(draft)[1], "the environment")

    job = script_files(Code((declared.setup,)), [*_PREAMBLE, *environment.preamble()])
    job["relay.py"] = Path(relay.__file__).read_bytes()
    # A socket's path must be short, which one under the home may not be.
    with tempfile.TemporaryDirectory() as sockets:
        lent: dict[PurePosixPath, Path] = {**environment.host_folders, _SOCKET.parent: Path(sockets)}
        mounts = Mounts(lent, writable={HOME: draft / HOME_FOLDER, WORKING_FOLDER: draft / WORK_FOLDER})
        launch = Launch("shell", job=job, mounts=mounts, engine=engine, image=declared.image)
        async with proxy.socket_for(holder, Path(sockets, _SOCKET.name)):
            finished = await run(launch, settings, settings.max_environment_bytes, check_disk)
    step.log(finished.output.decode(errors="replace"))
    if finished.status != 0:
        refusal = f"\nThe egress proxy said: {holder.refusal.message}" if holder.refusal else ""
        raise PlanloopError("setup_failed", f"{describe_failure(finished)}{refusal}")
    await asyncio.to_thread(check_disk)


def _sweep(shelf: Path) -> None:
    """Removes the environments that have long gone unused, and the drafts of executors that died."""
    for folder in shelf.iterdir():
        with suppress(OSError):
            age = time.time() - folder.stat().st_mtime
            if age > (_DRAFT_SECONDS if folder.name.startswith("draft-") else _UNUSED_SECONDS):
                remove_tree(folder.rename(shelf / f"draft-{uuid4().hex}"))
