"""Real Ollama and llama.cpp servers on loopback, installed from conda-forge into planloop's cache."""

import hashlib
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from functools import partial

import httpx
import psutil

from planloop._stack.programs import Program, _from_conda_forge
from planloop_catalog.install import install
from planloop_catalog.models import SMOLLM2_135M
from planloop_runtime.settings import Settings

OLLAMA_MODEL = "tiny"


def tiny_model():
    cache = Settings().cache
    return install((SMOLLM2_135M,), cache).path(cache)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def installed(command, folder, spec):
    fetch = partial(_from_conda_forge, spec)
    program = Program(command, folder, fetch, suits=lambda _: False, remedy="Check that conda-forge can be reached.")
    return program.ensure(Settings().cache, print)


@contextmanager
def ollama(folder):
    """Yields its address. It holds SmolLM2-135M as OLLAMA_MODEL."""
    program = installed("ollama", "ollama-0.24", "ollama 0.24.* cpu*")
    url = f"http://127.0.0.1:{free_port()}"
    variables = {"OLLAMA_HOST": url, "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1"}
    with _serving([program, "serve"], variables, folder, url), httpx.Client(base_url=url, trust_env=False) as client:
        weights = tiny_model().read_bytes()
        digest = f"sha256:{hashlib.sha256(weights).hexdigest()}"
        client.post(f"/api/blobs/{digest}", content=weights, timeout=60).raise_for_status()
        # Ollama counts the machine's cores, which a container may not have.
        parameters = {"num_thread": 1}
        model = {"model": OLLAMA_MODEL, "files": {"tiny.gguf": digest}, "parameters": parameters, "stream": False}
        client.post("/api/create", json=model, timeout=60).raise_for_status()
        yield url


@contextmanager
def llama_server(folder, context_tokens, key):
    """Yields its address."""
    program = installed("llama-server", "llama.cpp-9222", "llama.cpp ==9222 cpu*")
    port = free_port()
    command = [program, "--model", tiny_model(), "--host", "127.0.0.1", "--port", port, "--api-key", key]
    command += ["--ctx-size", context_tokens, "--parallel", 1, "--threads", 1, "--no-warmup", "--offline"]
    with _serving(command, {}, folder, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


@contextmanager
def _serving(command, variables, folder, health_url):
    log = folder / "server.log"
    with log.open("wb") as output:
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
        process = psutil.Popen(list(map(str, command)), env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + 120
        while not _answers(health_url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.HTTPError:
        return False
