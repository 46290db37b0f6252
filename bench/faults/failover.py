"""Runs tasks on two real backends, kills one midway, and counts the tasks that complete. See docs/measurements.md."""

import argparse
import asyncio
import os
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from planloop import Client, Task, connect
from tests.support import real_servers
from tests.support.running import goal_with, step
from tests.support.stack import Stack

_AT_ONCE = 8


def kill(victim: str, stack: Stack, ollama_url: str) -> None:
    if victim == "llamacpp":
        os.kill(stack.pid("executor-llamacpp"), signal.SIGKILL)
        return
    port = urlsplit(ollama_url).port
    [server] = [
        child for child in psutil.Process().children() if any(c.laddr.port == port for c in child.net_connections())
    ]
    for process in (server, *server.children(recursive=True)):
        process.kill()


async def run(client: Client, count: int, midway: asyncio.Event) -> list[Task]:
    room, ended = asyncio.Semaphore(_AT_ONCE), []

    async def one(number: int) -> None:
        async with room:
            ended.append(await client.run(goal_with(step("a", "ask", prompt=f"What is {number} + 1? Be brief."))))
        if len(ended) == count // 2:
            midway.set()

    await asyncio.gather(*map(one, range(count)))
    return ended


async def measure(stack: Stack, ollama_url: str, victim: str, count: int) -> bool:
    async with connect(stack.home) as client:
        midway = asyncio.Event()
        running = asyncio.create_task(run(client, count, midway))
        await midway.wait()
        kill(victim, stack, ollama_url)
        tasks = await running
        calls = Counter([(c.summary.backend, c.summary.outcome) for task in tasks for c in await client.calls(task.id)])
    completed = sum(task.status == "completed" for task in tasks)
    print(f"Killed {victim} after {count // 2} tasks: {completed} of {count} completed.")
    for (backend, outcome), number in sorted(calls.items()):
        print(f"  {backend}, {outcome}: {number} calls")
    return completed == count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kill", choices=("ollama", "llamacpp"), default="ollama")
    parser.add_argument("--tasks", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, real_servers.ollama(Path(folder)) as url:
        executors = [{"backend": "ollama", "url": url}, {"backend": "llamacpp", "model": "smollm2-135m"}]
        with Stack(Path(folder, "home"), {"executors": executors}) as stack:
            all_completed = asyncio.run(measure(stack, url, options.kill, options.tasks))
    sys.exit(not all_completed)


if __name__ == "__main__":
    main()
