"""Throughput from 1 to 8 executors, on steps that wait."""

import argparse
import asyncio
import tempfile
import time
from contextlib import ExitStack

from bench.faults.cluster import load as cluster_load
from planloop import connect
from tests.support.running import goal_with, own_executor, step
from tests.support.stack import Stack

_STEPS_IN_A_TASK = 4


async def steps_a_second(stack: Stack, slots: int, options: argparse.Namespace) -> float:
    steps = [step(f"step{number}", "wait", seconds=options.seconds) for number in range(_STEPS_IN_A_TASK)]
    tasks = slots * options.rounds // _STEPS_IN_A_TASK
    async with connect(stack.home) as client:
        started = time.monotonic()
        ended = await asyncio.gather(*(client.run(goal_with(*steps)) for _ in range(tasks)))
        assert all(task.status == "completed" for task in ended)
        return tasks * _STEPS_IN_A_TASK / (time.monotonic() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=4, help="of each executor")
    parser.add_argument("--seconds", type=float, default=0.5, help="that each step waits")
    parser.add_argument("--rounds", type=int, default=20, help="steps for each slot")
    options = parser.parse_args()
    print("| Executors | Steps a second | Of linear |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as home, Stack(home, {"executors": []}) as stack, ExitStack() as executors:
        for count in range(1, 9):
            executors.enter_context(own_executor(stack, cluster_load.__file__, str(options.slots)))
            if count.bit_count() == 1:
                speed = asyncio.run(steps_a_second(stack, count * options.slots, options))
                if count == 1:
                    alone = speed
                print(f"| {count} | {speed:.1f} | {speed / alone / count:.0%} |", flush=True)


if __name__ == "__main__":
    main()
