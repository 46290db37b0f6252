"""Runs the peers in a virtual environment of their own, on llama-cpp-python's server with planloop's build of it."""

import argparse
import asyncio
import json
import shutil
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import httpx
from peer_packages import environment
from quality_arms import Arm
from quality_items import Item, confined
from quality_results import Result

from planloop_catalog.hardware import usable_cores
from planloop_contracts.base import PlanloopError

_AGENT_PACKAGES = ("smolagents[openai]", "pandas", "matplotlib", "openpyxl")
_SERVER_PACKAGES = ("diskcache", "fastapi", "pydantic-settings", "sse-starlette", "starlette-context", "uvicorn")
_CONTEXT_TOKENS = 16384
_CACHE_BYTES = 2 * 2**30


@asynccontextmanager
async def peers(options: argparse.Namespace) -> AsyncIterator[Callable[[Arm, Item], Awaitable[Result]]]:
    python = with_our_engine(options.results / "peers-venv")
    async with _server(python, options.model, options.results / "peers-server.log") as idle_url:

        async def run(arm: Arm, item: Item) -> Result:
            return await run_peer(python, await idle_url(), arm, item, options)

        yield run


def with_our_engine(folder: Path) -> Path:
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


async def run_peer(python: Path, url: str, arm: Arm, item: Item, options: argparse.Namespace) -> Result:
    script = Path(__file__).absolute().with_name("quality_peer.py")
    shown = {"goal": item.goal, "files": dict(item.files), "is_job": item.is_job}
    with item.folder() as folder:
        # On a new machine this installs bubblewrap, which takes an event loop of its own.
        command = await asyncio.to_thread(confined, folder, python.parent.parent, script, options.peers, network=True)
        command += map(str, (python, "-I", script, options.peers, arm.name, url, options.item_seconds))
        pipe, variables = asyncio.subprocess.PIPE, {"MPLBACKEND": "Agg", "LANG": "C.UTF-8"}
        peer = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables)
        try:
            output, errors = await peer.communicate(json.dumps(shown).encode())
        finally:
            with suppress(ProcessLookupError):
                peer.kill()
        if peer.returncode:
            raise PlanloopError("peer_failed", f"{arm.name} could not run: {errors.decode(errors='replace')[-1000:]}")
        reply = json.loads(output.splitlines()[-1])
        return Result(right=await asyncio.to_thread(item.grade, reply["answer"], folder), **reply)
