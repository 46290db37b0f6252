"""Runs everyday goals through the command line, and reports how many come out right and how long they take.

    python bench/everyday.py [--set NAME] [--seed N] [--results FILE] [--only NAME ...]

Each goal's result is appended to the results file, and a second run goes on from there.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from everyday_goals import SETS, Goal, goals

_SECONDS_PER_GOAL = 1800


def planloop(*arguments: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "planloop", *arguments]
    return subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_SECONDS_PER_GOAL
    )


def run_goal(goal: Goal) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, text in goal.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        started = time.monotonic()
        run = planloop("run", goal.text, "--workspace", name, "--yes", "--json", cwd=folder)
        seconds = time.monotonic() - started
        after = {
            p.relative_to(folder).as_posix(): p.read_text("utf-8", "replace") for p in folder.rglob("*") if p.is_file()
        }
    task = json.loads(run.stdout or "{}")
    written = {path: text for path, text in after.items() if goal.files.get(path) != text}
    answer = task.get("answer") or ""
    return {
        "right": run.returncode == 0 and goal.is_met(answer, written),
        "seconds": round(seconds, 1),
        "answer": answer,
        "written": written,
        "warnings": task.get("warnings"),
        "error": task.get("error") or (run.stderr[-500:] if run.returncode else None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--set", choices=SETS, default="unseen")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--results", type=Path, default=Path(tempfile.gettempdir()) / "planloop-everyday.jsonl")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    lines = options.results.read_text("utf-8").splitlines() if options.results.exists() else []
    known = {result["name"]: result for result in map(json.loads, lines) if result["seed"] == options.seed}
    chosen = [goal for goal in goals(options.set, options.seed) if not options.only or goal.name in options.only]
    if not chosen:
        parser.error("no goal has that name")
    for goal in chosen:
        if goal.name not in known:
            known[goal.name] = {"name": goal.name, "seed": options.seed, "goal": goal.text} | run_goal(goal)
            with options.results.open("a", encoding="utf-8") as results:
                print(json.dumps(known[goal.name]), file=results)
        result = known[goal.name]
        verdict, said = "right" if result["right"] else "WRONG", result["answer"] or result["error"]
        print(f"{goal.name:<16} {verdict} {result['seconds']:6.1f} s  {str(said)[:100]!r}", flush=True)
    right = sum(known[goal.name]["right"] for goal in chosen)
    median = statistics.median(known[goal.name]["seconds"] for goal in chosen)
    print(f"{right} of {len(chosen)} right, in a median of {median:.1f} s. Results are in {options.results}")


if __name__ == "__main__":
    main()
