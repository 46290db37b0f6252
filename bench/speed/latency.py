"""How long people wait for planloop itself, with no model: a three-step plan, some commands, and an idle stack.

python -m bench.speed.latency
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import planloop

ROUNDS = 5
IDLE_SECONDS = 40
THREE_STEPS = [
    {"id": "read", "tool": "read_file", "args": {"path": "in.txt"}},
    {"id": "shout", "tool": "python", "args": {"code": "print({{read}}.upper())"}},
    {"id": "write", "tool": "write_file", "args": {"path": "out.txt", "text": "{{shout}}"}},
]
NAP_SECONDS = f"600.{os.getpid()}"


def command(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "planloop", *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def three_steps(folder: Path) -> float:
    seconds = command(folder, "run", "Shout", "--plan", "plan.json", "--yes")
    assert (folder / "out.txt").read_text() == "HELLO"
    (folder / "out.txt").unlink()
    return seconds


def is_napping() -> bool:
    return any(process.info["cmdline"] == ["sleep", NAP_SECONDS] for process in psutil.process_iter(["cmdline"]))


async def until_nap_is(napping: bool, start: float) -> float:
    while is_napping() != napping:
        await asyncio.sleep(0.01)
    return time.perf_counter() - start


async def reactions(folder: Path) -> dict[str, list[float]]:
    """From the command's start until the step's process is gone, or is back."""
    code = f"import subprocess; subprocess.run(['sleep', '{NAP_SECONDS}'])"
    plan = planloop.Plan(steps=[planloop.Step(id="nap", tool="python", args={"code": code})])
    times: dict[str, list[float]] = {"pause": [], "resume": [], "cancel": []}
    async with planloop.connect() as client:
        for _ in range(ROUNDS):
            task = await client.submit(planloop.Goal(goal="Nap", plan=plan, autonomy=4))
            await until_nap_is(True, 0)
            for verb, seconds in times.items():
                start = time.perf_counter()
                command(folder, verb, task.id)
                seconds.append(await until_nap_is(verb == "resume", start))
    return times


def idle_stack(folder: Path) -> str:
    command(folder, "up", "--detach")
    status = subprocess.run([sys.executable, "-m", "planloop", "status", "--json"], check=True, capture_output=True)
    supervisor = psutil.Process(json.loads(status.stdout)["services"][0]["pid"]).parent()
    assert supervisor
    time.sleep(IDLE_SECONDS)
    processes = [supervisor, *supervisor.children(recursive=True)]

    def seconds_used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = seconds_used()
    time.sleep(IDLE_SECONDS)
    share, memory = (seconds_used() - before) / IDLE_SECONDS, sum(p.memory_full_info().pss for p in processes)
    return f"An idle stack takes {share:.1%} of a core, and {memory / 1e6:.0f} MB."


def main() -> None:
    times: dict[str, list[float]] = {"new home": [], "stopped stack": [], "running stack": []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "in.txt").write_text("hello")
        (folder / "plan.json").write_text(json.dumps({"steps": THREE_STEPS}))
        try:
            for number in range(ROUNDS):
                os.environ["PLANLOOP_HOME"] = str(folder / f"home-{number}")
                for case in ("new home", "stopped stack"):
                    times[case].append(three_steps(folder))
                    times["running stack"].append(three_steps(folder))
                    command(folder, "down")
            idle = idle_stack(folder)
            times |= asyncio.run(reactions(folder))
            times["list"] = [command(folder, "list") for _ in range(2 * ROUNDS)]
        finally:
            command(folder, "down")
    for case, seconds in times.items():
        print(f"{case:<14} median {statistics.median(seconds):5.2f} s, worst {max(seconds):5.2f} s")
    print(idle)


if __name__ == "__main__":
    main()
