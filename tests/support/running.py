"""Helpers for tests on a running stack."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nats

from planloop import Goal, connect
from planloop_contracts.goal import parse_goal
from planloop_runtime.bus import connection
from planloop_runtime.fleet import roll_call


def step(step_id, tool, options=None, **args):
    return {"id": step_id, "tool": tool, "args": args, **(options or {})}


def goal_with(*steps, merge=None, **fields) -> Goal:
    """Unattended, unless the fields say otherwise."""
    plan = {"steps": list(steps), **({"merge": merge} if merge else {})}
    return parse_goal({"goal": "A test's goal", "autonomy": 4, "plan": plan, **fields})


def plan_file(folder, *steps):
    path = folder / "plan.json"
    path.write_text(json.dumps({"steps": list(steps)}))
    return path


def statuses(task):
    return {each.id: str(each.status) for each in task.steps}


async def until(client, task_id, condition, seconds=60):
    """The task, as soon as the condition holds of it."""
    async with asyncio.timeout(seconds):
        while not condition(task := await client.get(task_id)):
            await asyncio.sleep(0.05)
    return task


async def eventually(probe, seconds=60):
    """The first true value that the probe gives."""
    async with asyncio.timeout(seconds):
        while not (value := await result if asyncio.iscoroutine(result := probe()) else result):
            await asyncio.sleep(0.05)
    return value


@asynccontextmanager
async def plain_nats(stack):
    async with connect(stack.home) as client:
        plain = await nats.connect(client._link.bus.client.connected_url.geturl())
    try:
        yield plain
    finally:
        await plain.close()


@contextmanager
def own_executor(stack, script, *arguments, **environment):
    """Runs a script that calls `planloop.serve`, and yields its process once the ledger knows its tools."""
    process = subprocess.Popen([sys.executable, str(script), *arguments], env=stack.env | environment)
    try:
        url, deadline = stack.status()["nats_url"], time.monotonic() + 60
        while not _in_own_loop(_announces(url, process.pid)):
            assert process.poll() is None and time.monotonic() < deadline
        yield process
    finally:
        process.kill()
        process.wait()


async def _announces(url, pid):
    bus = await connection.connect(url, "test")
    try:
        return any(beat.pid == pid for beat in await roll_call(bus, 0.3))
    finally:
        await bus.close()


def _in_own_loop(coroutine):
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


@contextmanager
def webhook_receiver(status=200):
    """A server on loopback. Its `received` holds the path and the JSON of each POST."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            server.received.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
