"""The items of the quality benchmark, and how each kind is graded."""

import hashlib
import json
import re
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from everyday_jobs import jobs

from planloop._stack.programs import BUBBLEWRAP
from planloop_runtime.settings import Settings

_TEST_SECONDS = 30


@dataclass(frozen=True)
class Item:
    """Only `goal`, `files` and `tools` are shown to whoever answers it."""

    id: str
    goal: str
    files: Mapping[str, str]
    grade: Callable[[str, Path], bool]
    """Takes the answer, and the folder as the run left it. The answer of an item with tools is the calls made."""
    tools: list[dict[str, Any]] = field(default_factory=list)
    check: Mapping[str, Any] = field(default_factory=dict)
    is_job: bool = False

    @property
    def key(self) -> str:
        """A stored answer does not count for an item that has changed since."""
        return f"{self.id}@{hashlib.sha256(json.dumps([self.goal, dict(self.files)]).encode()).hexdigest()[:8]}"

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="planloop-quality-") as name:
            for path, text in self.files.items():
                Path(name, path).parent.mkdir(parents=True, exist_ok=True)
                Path(name, path).write_bytes(text.encode())
            yield Path(name)


def generated_items(name: str, seed: int) -> list[Item]:
    """Shuffled, so that the first few are of several kinds."""
    made = jobs(name, seed)
    Random(0).shuffle(made)
    return [Item(f"{job.name}-{seed}", job.goal, job.files, job.grade, is_job=True) for job in made]


def stored_items(path: Path, grader: Path) -> list[Item]:
    correct = runpy.run_path(str(grader))["correct"]

    def grade(row: dict[str, Any], answer: str, _: Path) -> bool:
        if row.get("tools"):
            return calls_match(json.loads(answer), row["answer"])
        if tests := row.get("check", {}).get("code"):
            return passes(answer, tests)
        return bool(correct(row, answer))

    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]
    return [
        Item(row["id"], row["goal"], row["files"], partial(grade, row), row.get("tools", []), row.get("check", {}))
        for row in rows
    ]


def confined(folder: Path, *readable: Path, network: bool) -> list[str]:
    """The start of a command that can write only to the folder. It is for code that a model wrote."""
    command = [BUBBLEWRAP.ensure(Settings().cache, print), "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/"]
    command += ["--share-net"] * network + ["--dev", "/dev", "--tmpfs", "/tmp", "--setenv", "HOME", "/tmp"]
    for path in (Path(sys.prefix), Path(sys.base_prefix), *readable):
        command += ["--ro-bind", path, path]
    return [str(part) for part in (*command, "--bind", folder, folder, "--chdir", folder)]


def passes(answer: str, tests: str) -> bool:
    """Of an answer with fenced blocks, the longest that defines a function is the code."""
    blocks = [block for block in re.findall(r"```\w*\n(.*?)(?:```|\Z)", answer, re.S) if "def " in block]
    program = f"{max(blocks, key=len, default=answer)}\n\n{tests}\nprint('\\nall passed')"
    with tempfile.TemporaryDirectory() as folder:
        command = [*confined(Path(folder), network=False), sys.executable, "-I", "-"]
        try:
            ran = subprocess.run(command, input=program.encode(), capture_output=True, timeout=_TEST_SECONDS)
        except subprocess.TimeoutExpired:
            return False
    return ran.stdout.endswith(b"\nall passed\n")


def calls_match(made: list[dict[str, Any]], wanted: list[dict[str, Any]]) -> bool:
    """Each wanted call was made once, in any order, and no other."""
    if len(made) != len(wanted) or not wanted:
        return len(made) == len(wanted)
    ((name, accepted),) = wanted[0].items()
    return any(
        name in call and _fits(call[name], accepted) and calls_match(made[:index] + made[index + 1 :], wanted[1:])
        for index, call in enumerate(made)
    )


def _fits(given: Any, accepted: Any) -> bool:
    """A mapping lists the accepted values of each key, among which "" lets it be left out."""
    if isinstance(accepted, dict):
        return (
            isinstance(given, dict)
            and given.keys() <= accepted.keys()
            and all(any(_fits(given.get(key, ""), value) for value in values) for key, values in accepted.items())
        )
    if isinstance(accepted, list):
        return isinstance(given, list) and len(given) == len(accepted) and all(map(_fits, given, accepted))
    if isinstance(accepted, str) and isinstance(given, str):
        return re.sub(r"[\s,./_-]", "", given).casefold() == re.sub(r"[\s,./_-]", "", accepted).casefold()
    return bool(given == accepted)
