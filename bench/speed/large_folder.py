"""Times a goal on one CSV in a large folder, from the command's start until its first step starts.

    python -m bench.speed.large_folder [--files 50000] [--gigabytes 20] [--csv-megabytes 300] [--json]

The folder holds sparse files: half of its bytes in five videos, and the rest in small files, a thousand to a folder.
It uses default settings, on a stack that is already up. A supplied plan with one `sql` step runs twice: on a folder
that planloop has never seen, and again unchanged. Then a goal goes through the planner, with a scripted model that
answers in 0.2 s. Last, the supplied plan runs twice on a large CSV.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from bench.faults.chaos.server import World
from planloop_contracts.events import StepEvent

_GOAL = "What is the total amount in sales.csv?"
_VIDEOS = 5
_SUFFIXES = ("jpg", "pdf", "txt", "docx")


def lay_out(folder: Path, files: int, size: int) -> None:
    sizes = {f"videos/{number}.mp4": size // 2 // _VIDEOS for number in range(_VIDEOS)}
    for number in range(files - _VIDEOS - 1):
        # From nothing to twice the mean.
        sizes[f"{number // 1000:03}/{number}.{_SUFFIXES[number % 4]}"] = size // files * (number % 100) // 99
    for name, length in sizes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
        os.truncate(folder / name, length)
    write_table(folder / "sales.csv", 20_000)


def write_table(path: Path, size: int) -> None:
    with path.open("w") as file:
        file.write("id,region,amount\n")
        for start in range(0, size // 20, 1000):
            file.writelines(f"{number:9},north,{number % 900 + 100}\n" for number in range(start, start + 1000))


def planloop(home: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "planloop", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | {"PLANLOOP_HOME": str(home)}, capture_output=True, text=True)
    # The scripted model cannot write a query, so its task may fail once it has started.
    if done.returncode and (done.returncode != 1 or _GOAL not in arguments):
        sys.exit(done.stderr)
    return done.stdout


def summing(home: Path, table: str) -> tuple[object, ...]:
    step = {"id": "total", "tool": "sql", "args": {"path": table, "query": "SELECT sum(amount) FROM t"}}
    (plan := home / "plan.json").write_text(json.dumps({"steps": [step]}))
    return "--plan", plan


def time_goal(home: Path, folder: Path, *goal: object) -> dict[str, float]:
    started = time.time()
    task = json.loads(planloop(home, "run", *goal, "--workspace", folder, "--yes", "--json"))
    ended = time.time()
    facts = json.loads(planloop(home, "events", task["id"], "--json"))
    first = next(fact["time"] for fact in facts if fact["type"] == StepEvent.TYPE)
    return {
        "first_step": round(datetime.fromisoformat(first).timestamp() - started, 1),
        "answer": round(ended - started, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--gigabytes", type=float, default=20)
    parser.add_argument("--csv-megabytes", type=float, default=300)
    parser.add_argument("--json", action="store_true")
    options, report = parser.parse_args(), {}
    with tempfile.TemporaryDirectory(prefix="planloop-large-") as scratch, World() as world:
        home, folder = Path(scratch, "home"), Path(scratch, "folder")
        lay_out(folder, options.files, int(options.gigabytes * 10**9))
        home.mkdir()
        (home / "config.yaml").write_text(json.dumps({"executors": [{"backend": "openai", "url": f"{world.url}/v1"}]}))
        try:
            planloop(home, "up", "--detach")
            for run in ("first", "again"):
                report[f"small CSV, {run}"] = time_goal(home, folder, *summing(home, "sales.csv"))
            report["small CSV, planned"] = time_goal(home, folder, _GOAL)
            write_table(folder / "large.csv", int(options.csv_megabytes * 10**6))
            for run in ("first", "again"):
                report[f"large CSV, {run}"] = time_goal(home, folder, *summing(home, "large.csv"))
        finally:
            planloop(home, "down")
            world.shutdown()
    if options.json:
        print(json.dumps(report))
        return
    print("| Goal | First step starts, s | Command ends, s |\n|---|---|---|")
    for name, row in report.items():
        print(f"| {name} | {row['first_step']} | {row['answer']} |")


if __name__ == "__main__":
    main()
