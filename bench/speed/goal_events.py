"""Sends goals as any NATS client would, and times them by their facts."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from uuid import uuid4

import nats
from nats.aio.msg import Msg

_ENDINGS = ("plan_completed", "task_failed", "goal_rejected")
_WORD = "done"


def chain(length: int, tool: str = "echo", **fields: Any) -> dict[str, Any]:
    """Each step needs the one before it. With `read_file`, the goal's files must include word.txt."""
    steps = []
    for number in range(length):
        text = f"{{{{s{number - 1}}}}}" if number else _WORD
        args = {"text": text} if tool == "echo" else {"path": "word.txt"}
        steps.append({"id": f"s{number}", "tool": tool, "args": args, "needs": [f"s{number - 1}"] * bool(number)})
    return {"goal": "Pass a word along", "autonomy": 4, "plan": {"steps": steps}, **fields}


def workspace(files: int) -> dict[str, str]:
    return {f"notes/{number}.txt": "" for number in range(files - 1)} | {"word.txt": _WORD}


class Publisher:
    def __init__(self, connection: nats.NATS) -> None:
        self._connection = connection
        self._endings: dict[str, asyncio.Future[dict[str, Any]]] = {}

    async def seconds_for(self, goal: dict[str, Any], tasks: int = 1) -> float:
        """From the first goal's publication until the last one's answer, each of which is checked."""
        endings = {uuid4().hex: asyncio.get_running_loop().create_future() for _ in range(tasks)}
        bodies = [json.dumps(goal | {"id": task_id}).encode() for task_id in endings]
        self._endings |= endings
        started = time.perf_counter()
        for body in bodies:
            await self._connection.publish("planning.goal_submitted", body)
        ended = await asyncio.gather(*endings.values())
        seconds = time.perf_counter() - started
        assert not (wrong := [data for data in ended if data.get("answer") != _WORD]), wrong[0]
        return seconds

    async def hear(self, message: Msg) -> None:
        fact = json.loads(message.data)
        if ending := self._endings.pop(fact["subject"], None):
            ending.set_result(fact["data"])


@asynccontextmanager
async def publisher(nats_url: str) -> AsyncIterator[Publisher]:
    async with await nats.connect(nats_url, pending_size=2**28) as connection:
        sender = Publisher(connection)
        for ending in _ENDINGS:
            await connection.subscribe(f"planning.{ending}", cb=sender.hear)
        await connection.flush()
        yield sender
