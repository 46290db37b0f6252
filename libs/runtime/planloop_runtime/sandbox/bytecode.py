"""Bytecode for the libraries that a sandbox imports. It cannot save any, and some installers make none."""

import asyncio
import importlib.util
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_tried: set[str] = set()


async def precompile(*modules: str) -> None:
    """Imports, once and outside the sandbox, those of the modules whose package has no bytecode yet."""
    missing = [module for module in modules if module not in _tried and _lacks_bytecode(module.partition(".")[0])]
    _tried.update(modules)
    if missing:
        command = [sys.executable, "-P", "-c", f"import {', '.join(modules)}"]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(subprocess.run, command, env=environment, capture_output=True, timeout=60)


def _lacks_bytecode(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    if not (spec and spec.origin and spec.cached):
        return False
    return not Path(spec.cached).exists() and os.access(Path(spec.origin).parent, os.W_OK)
