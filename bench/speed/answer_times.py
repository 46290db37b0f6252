"""How long answers take on a new stack with an empty prefix cache, beside another checkout of planloop.

    python -m bench.speed.answer_times --model MODEL.gguf --against CHECKOUT --eval FOLDER

The two take turns at the README's goal, a follow-up to it, and work items on tables.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.quality.data import Evaluation, select
from bench.quality.results import Attempt
from bench.quality.scorer import is_right
from bench.speed.whole_job import GOAL, WORKSPACE
from planloop_runtime.settings import Settings

_FOLLOW_UP = "And which region had the lowest revenue?"
_SETS = ("spider", "wtq_large")
_IDLE_PERCENT = 30
_READ = re.compile(r"read (\d+) tokens \((\d+) cached\)")


@dataclass(frozen=True)
class Timed:
    seconds: float
    tokens: int
    """Those that the model read and had not cached."""
    answer: str
    warmed: int
    """Those that it read after the answer, ahead of a follow-up."""

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.tokens:,} tokens" + f", and {self.warmed:,} afterwards" * bool(self.warmed)


class Checkout:
    """Its command line, with a home and a cache of its own."""

    def __init__(self, root: Path, scratch: Path, model: Path) -> None:
        self.scratch, self._home, cache = scratch, scratch / "home", scratch / "cache"
        for folder in (self._home, cache):
            folder.mkdir()
        (cache / "programs").symlink_to(Settings().cache / "programs")
        config = {"executors": [{"backend": "llamacpp", "model": str(model)}], "egress_allow": ["web.invalid"]}
        (self._home / "config.yaml").write_text(json.dumps(config))
        packages = [root / "client", root / "contracts", *root.glob("libs/*"), *root.glob("services/*")]
        own = {"PLANLOOP_HOME": self._home, "PLANLOOP_CACHE": cache, "PYTHONPATH": os.pathsep.join(map(str, packages))}
        self._variables = os.environ | {name: str(value) for name, value in own.items()}

    def command(self, *arguments: str | Path) -> str:
        command = [sys.executable, "-m", "planloop", *arguments]
        return subprocess.run(command, env=self._variables, cwd=self.scratch, capture_output=True, text=True).stdout

    def run(self, goal: str, folder: Path, *more: str) -> Timed:
        before, started = self._tokens_read(), time.perf_counter()
        task = json.loads(self.command("run", goal, "--workspace", folder, "--yes", "--json", *more))
        seconds, answered = time.perf_counter() - started, self._tokens_read()
        # A warm-up would slow the other checkout's turn.
        while psutil.cpu_percent(interval=2) > _IDLE_PERCENT:
            pass
        return Timed(seconds, answered - before, task.get("answer") or "", self._tokens_read() - answered)

    def _tokens_read(self) -> int:
        logs = "".join(path.read_text("utf-8") for path in self._home.glob("logs/executor-llamacpp*"))
        return sum(int(read) - int(cached) for read, cached in _READ.findall(logs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, required=True, help="a GGUF file")
    parser.add_argument("--against", type=Path, required=True, help="a checkout that runs in this environment")
    parser.add_argument("--eval", type=Path, required=True, help="as for bench.quality")
    parser.add_argument("--items", type=int, default=4, help="of each set; default: %(default)s")
    options = parser.parse_args()
    items = select(Evaluation(options.eval.absolute()), _SETS, part=slice(options.items))
    with ExitStack() as stack:
        sides = []
        for root in (Path(__file__).parents[2], options.against.absolute()):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            sides.append(side := Checkout(root, scratch, options.model.absolute()))
            stack.callback(side.command, "down")
            shutil.copytree(WORKSPACE, scratch / "sales")
        print(f"| | This checkout | {options.against.name} |\n|---|---|---|")
        for goal in (GOAL, _FOLLOW_UP):
            runs = [side.run(goal, side.scratch / "sales", "--conversation", "sales") for side in sides]
            print(f"| {goal} |", *(f"{run}: {run.answer[:80]!r} |" for run in runs), flush=True)
        seconds: list[list[float]] = [[] for _ in sides]
        for item in items:
            cells = []
            for side, times in zip(sides, seconds, strict=True):
                with item.workspace() as folder:
                    times.append((run := side.run(item.goal, folder)).seconds)
                    cells.append(f"{run}, {'right' if is_right(item, Attempt(run.answer), folder) else 'wrong'} |")
            print(f"| {item.id} |", *cells, flush=True)
        for title, measure in (("The median item", statistics.median), ("The slowest", max)):
            print(f"| {title} |", *(f"{measure(times):.0f} s |" for times in seconds))


if __name__ == "__main__":
    main()
