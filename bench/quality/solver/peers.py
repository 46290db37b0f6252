"""Runs the peers in a virtual environment of their own, on llama-cpp-python's server with planloop's build of it."""

import argparse
import asyncio
import json
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import httpx

from bench.peer_packages import environment
from bench.quality.data import Item
from bench.quality.results import Attempt, Run
from planloop._stack.programs import BUBBLEWRAP
from planloop_catalog.hardware import usable_cores
from planloop_catalog.models import find_model
from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import Settings

_AGENT_PACKAGES = ("smolagents[openai]", "pandas", "matplotlib", "openpyxl")
_SERVER_PACKAGES = ("diskcache", "fastapi", "pydantic-settings", "sse-starlette", "starlette-context", "uvicorn")
_QUESTION_SETS = ("wtq", "hotpotqa")
_CONTEXT_TOKENS = 16384
_CACHE_BYTES = 2 * 2**30


@asynccontextmanager
async def peer(options: argparse.Namespace, _: Run) -> AsyncIterator[Callable[[Item, Path], Awaitable[Attempt]]]:
    folder = options.results / "peers-venv"
    if options.url:
        yield partial(_solve, environment(folder, _AGENT_PACKAGES), options.url, options)
        return
    model = Path(options.model) if options.model.endswith(".gguf") else find_model(options.model).path(Settings().cache)
    python = _with_our_engine(folder)
    async with _server(python, model, options.results / "peers-server.log") as idle_url:

        async def solve(item: Item, workspace: Path) -> Attempt:
            return await _solve(python, await idle_url(), options, item, workspace)

        yield solve


def _with_our_engine(folder: Path) -> Path:
    python, engine = environment(folder, (*_AGENT_PACKAGES, *_SERVER_PACKAGES)), find_spec("llama_cpp")
    assert engine and engine.origin
    target = next(folder.glob("lib/*/site-packages")) / "llama_cpp"
    shutil.copytree(Path(engine.origin).parent, target, dirs_exist_ok=True)
    return python


@asynccontextmanager
async def _server(python: Path, model: Path, log: Path) -> AsyncIterator[Callable[[], Awaitable[str]]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    threads = usable_cores()
    flags = {"model": model, "host": "127.0.0.1", "port": port, "n_ctx": _CONTEXT_TOKENS, "verbose": False}
    flags |= {"n_threads": threads, "n_threads_batch": threads, "interrupt_requests": False, "logits_all": False}
    # Or smolagents's last call for an item would push its long system prompt out, to be read again for the next.
    flags |= {"cache": True, "cache_size": _CACHE_BYTES}
    command = [python, "-m", "llama_cpp.server", *(f"--{name}={value}" for name, value in flags.items())]
    with log.open("wb") as output:
        server = await asyncio.create_subprocess_exec(*command, stdout=output, stderr=output)
    url = f"http://127.0.0.1:{port}/v1"

    async def idle_url() -> str:
        """The server answers nothing while it loads, or while it finishes a call whose item ran out of time."""
        async with httpx.AsyncClient(trust_env=False, timeout=None) as client:
            while server.returncode is None:
                with suppress(httpx.HTTPError):
                    (await client.get(f"{url}/models")).raise_for_status()
                    return url
                await asyncio.sleep(0.5)
        raise PlanloopError("no_model", f"the peers' model server has stopped: see {log}")

    try:
        yield idle_url
    finally:
        with suppress(ProcessLookupError):
            server.kill()
        await server.wait()


async def _solve(python: Path, url: str, options: argparse.Namespace, item: Item, workspace: Path) -> Attempt:
    if item.tools:
        raise PlanloopError("bad_input", f"the peers cannot call the tools of {item.set}: leave it out of --sets")
    script = Path(__file__).absolute().with_name("peer.py")
    paths = sorted(path for path in workspace.rglob("*") if path.is_file())
    files = {path.relative_to(workspace).as_posix(): path.read_text("utf-8", "replace") for path in paths}
    # The peers' own agent sees files only through a tool that reads, which will do for a short question.
    shown = {"goal": item.goal, "files": files, "is_job": bool(files) and item.set not in _QUESTION_SETS}
    # On a new machine this installs bubblewrap, which takes an event loop of its own.
    command = await asyncio.to_thread(_confined, workspace, python.parent.parent, script, options.peers)
    command += map(str, (python, "-I", script, options.peers, options.solver, url, options.item_seconds))
    pipe, variables = asyncio.subprocess.PIPE, {"MPLBACKEND": "Agg", "LANG": "C.UTF-8"}
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables)
    try:
        output, errors = await process.communicate(json.dumps(shown).encode())
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise PlanloopError("peer_failed", f"{options.solver} could not run: {errors.decode(errors='replace')[-1000:]}")
    return Attempt(**json.loads(output.splitlines()[-1]))


def _confined(folder: Path, *readable: Path) -> list[str]:
    """The start of a command that can write only to the folder. It keeps the network, to reach the model."""
    command = [BUBBLEWRAP.ensure(Settings().cache, print), "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/"]
    command += ["--share-net", "--dev", "/dev", "--tmpfs", "/tmp", "--setenv", "HOME", "/tmp"]
    for path in (Path(sys.prefix), Path(sys.base_prefix), *readable):
        command += ["--ro-bind", path, path]
    return [str(part) for part in (*command, "--bind", folder, folder, "--chdir", folder)]
