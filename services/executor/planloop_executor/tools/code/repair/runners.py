"""Finds the command that runs a project's tests."""

import shlex
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.environment import DECLARATION
from planloop_runtime.worker.declaration import declaration_in
from planloop_runtime.worker.files import StepFiles

_BY_MANIFEST = {"package.json": "npm test", "Cargo.toml": "cargo test", "go.mod": "go test ./..."}


async def find_test_command(files: StepFiles) -> str:
    """The declared command, or else the usual one for the project's files."""
    if declared := (await declaration_in(files)).test:
        return declared
    tests = [path for path in map(PurePosixPath, sorted(files.manifest)) if _is_python_test(path)]
    if not tests:
        if command := next((line for name, line in _BY_MANIFEST.items() if name in files.manifest), None):
            return command
        raise PlanloopError("bad_arguments", f"found no tests to judge a fix by; name their command in {DECLARATION}")
    first, folder = await files.read(str(tests[0])), tests[0].parent
    if b"import unittest" not in first or b"pytest" in first:
        return "python -m pytest -q"
    # unittest looks only into folders that are packages.
    if folder.parts and f"{folder}/__init__.py" not in files.manifest:
        return f"python -m unittest discover -s {shlex.quote(str(folder))}"
    return "python -m unittest"


def _is_python_test(path: PurePosixPath) -> bool:
    return path.match("test_*.py") or path.match("*_test.py")
