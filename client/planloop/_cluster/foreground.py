"""A node's model executors where there is no supervisor, which is on Windows."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from planloop._stack.discovery import as_setting, model_executors
from planloop_contracts.base import PlanloopError
from planloop_runtime.executors import named_executors
from planloop_runtime.settings import Settings

_RESTART_SECONDS = 2


def run_model_executors(settings: Settings, say: Callable[[str], None]) -> None:
    """Until Ctrl-C, which the console sends to each of them too."""
    named = named_executors(model_executors(settings), settings)
    if not (configs := {name: config for name, config in named.items() if config.runs_models}):
        remedy = f"Install planloop's qnn extra and put an ONNX model's folder in {settings.home / 'models'}"
        raise PlanloopError("bad_settings", f"this machine has no model to offer. {remedy}, or start Ollama")

    def start(name: str) -> subprocess.Popen[bytes]:
        say(f"Starting {name}")
        variables = {"PLANLOOP_HOME": str(settings.home), "PLANLOOP_EXECUTORS": as_setting(*configs.values())}
        return subprocess.Popen([sys.executable, "-P", "-m", "planloop", "serve", name], env=os.environ | variables)

    running = {name: start(name) for name in configs}
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(_RESTART_SECONDS)
            running |= {name: start(name) for name, process in running.items() if process.poll() is not None}
    for process in running.values():
        with suppress(subprocess.TimeoutExpired):
            process.wait(_RESTART_SECONDS)
        process.kill()
