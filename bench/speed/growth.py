"""What a step costs at ten times the size, and what 10,000 goals at once do to a person's task."""

import argparse
import asyncio
import statistics
import tempfile
import time
from typing import Any

import psutil

import planloop
from bench.speed.goal_events import Publisher, chain, publisher, workspace
from tests.support.stack import Stack


async def ms_a_step(goals: Publisher, goal: dict[str, Any], tasks: int = 1) -> float:
    seconds = statistics.median([await goals.seconds_for(goal, tasks) for _ in range(3)])
    return seconds * 1000 / tasks / len(goal["plan"]["steps"])


def show(what: str, small: float, large: float) -> None:
    print(f"| {what} | {small:.2f} | {large:.2f} | {large / small:.2f} |", flush=True)


async def flood(stack: Stack, goals: Publisher, count: int) -> str:
    ledger, waits, most_bytes = psutil.Process(stack.pid("ledger")), [], 0
    async with planloop.connect(stack.home) as client:
        flooding = asyncio.create_task(goals.seconds_for(chain(3), count))
        while not (await asyncio.wait([flooding], timeout=0.5))[0]:
            sent_at = time.time()
            task = await client.run(planloop.Goal(**chain(1)))
            started = next(fact for fact in await client.events(task.id) if fact.type == "planning.step_started")
            waits.append(started.time.timestamp() - sent_at)
            most_bytes = max(most_bytes, ledger.memory_info().rss)
    return (
        f"\n{count:,} goals of 3 steps ended in {flooding.result():.0f} s. The ledger took {most_bytes / 1e6:.0f} MB. "
        f"{len(waits)} tasks from the SDK began after {statistics.median(waits):.2f} s, at worst {max(waits):.2f} s."
    )


async def measure(stack: Stack, count: int) -> None:
    async with publisher(stack.status()["nats_url"]) as goals:
        print("| Size | ms a step | At ten times | Ratio |\n|---|---|---|---|")
        await goals.seconds_for(chain(3), 1000)
        young = await ms_a_step(goals, chain(10), 50)
        plans = [await ms_a_step(goals, chain(steps)) for steps in (100, 1000)]
        show("100 steps in a plan", *plans)
        folders = [await ms_a_step(goals, chain(200, "read_file", files=workspace(files))) for files in (200, 2000)]
        show("200 files in the workspace", *folders)
        crowds = [await ms_a_step(goals, chain(10), tasks) for tasks in (100, 1000)]
        show("100 tasks at once", *crowds)
        flooded = await flood(stack, goals, count)
        await asyncio.sleep(5)
        show("1,000 stored tasks", young, await ms_a_step(goals, chain(10), 50))
        print(flooded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goals", type=int, default=10_000, help="to send at once")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Stack(home, {"executors": []}) as stack:
        asyncio.run(measure(stack, options.goals))


if __name__ == "__main__":
    main()
