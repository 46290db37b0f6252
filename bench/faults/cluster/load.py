"""Tasks whose outside effects are counted. Run as a program, it is the executor that has their tools."""

import asyncio
import os
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import planloop
from planloop import Client, Goal, Task

AT_ONCE = 8


@planloop.tool(effects="none")
async def wait(seconds: float) -> str:
    """Waits, as for a slow server."""
    await asyncio.sleep(seconds)
    return "waited"


@planloop.tool(effects="outside", repeatable=False)
def stamp(name: str) -> str:
    """Adds a line to a file outside any workspace."""
    with Path(os.environ["STAMPS"]).open("a") as file:
        print(name, file=file)
    time.sleep(0.2)
    return name


class Load:
    """Keeps tasks running from `async with` until its end, and then says whether any was lost or repeated."""

    def __init__(self, client: Client, stamps: Path) -> None:
        self.tasks: list[Task] = []
        self.ended_at: list[float] = []
        self._client, self._stamps, self._submitted, self._is_on = client, stamps, 0, True

    async def __aenter__(self) -> "Load":
        self._work = asyncio.gather(*(self._run_tasks() for _ in range(AT_ONCE)))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_on = False
        await asyncio.wait_for(self._work, 120)

    async def _run_tasks(self) -> None:
        while self._is_on:
            self._submitted += 1
            name = f"task-{self._submitted}"
            steps = [
                {"id": "first", "tool": "wait", "args": {"seconds": 0.2}},
                {"id": "stamp", "tool": "stamp", "args": {"name": name}, "needs": "first"},
                {"id": "last", "tool": "echo", "args": {"text": "{{stamp}}"}},
            ]
            task = await self._client.run(Goal(id=name, goal=name, autonomy=2, plan={"steps": steps}), yes=True)
            # An unknown outcome waits for the cut-off node's late report, and nobody settles it.
            while not task.status.ended:
                await asyncio.sleep(0.2)
                task = await self._client.get(name)
            self.tasks.append(task)
            self.ended_at.append(time.monotonic())

    def longest_gap(self, since: float) -> float:
        ends = [since, *(end for end in self.ended_at if end > since)]
        return max(later - earlier for earlier, later in pairwise(ends))

    def report(self) -> bool:
        counts = Counter(self._stamps.read_text().split())
        right = sum(task.status == "completed" and task.answer == task.id for task in self.tasks)
        once = sum(counts[task.id] == 1 for task in self.tasks)
        print(f"Of {self._submitted} tasks, {right} completed, and {once} had their outside effect exactly once.")
        return right == once == self._submitted


if __name__ == "__main__":
    planloop.serve(wait, stamp, name="load", slots=int(sys.argv[1]))
