"""Large and binary content between steps, and the end of a step that overruns."""

import asyncio
import random
import threading

import psutil

from tests.e2e.crashes.harness import ended, frozen, kill, living, sandboxed
from tests.support.running import eventually, goal_with, step

SIZE = 20_000_000


async def test_tens_of_megabytes_of_any_bytes_pass_as_files_and_results_through_a_broker_restart(
    stack, client, tmp_path
):
    data = b"\0\xff{{a}}" + random.Random(1).randbytes(SIZE)
    (tmp_path / "in.bin").write_bytes(data)
    goal = goal_with(
        step("print", "python", code="import sys\nsys.stdout.buffer.write(open('in.bin', 'rb').read()[::-1])"),
        step("save", "write_file", path="out.bin", text="{{print}}"),
        step("tell", "echo", {"needs": "save"}, text="{{print}}"),
    )
    task = await client.submit(goal, tmp_path)
    await kill(stack, "nats")
    task = await client.wait(task.id)
    assert task.error is None
    assert (tmp_path / "out.bin").read_bytes() == await client.result(task) == data[::-1]


async def test_waiting_for_an_absent_ledger_is_no_part_of_a_timeout(stack, client, model):
    """A step's model call ends while the ledger is away, and it can hand in neither its record nor its result."""
    ledger_is_away, timeout = threading.Event(), 3
    model.reply = lambda _: ledger_is_away.wait(60) and "Late."
    task = await client.submit(goal_with(step("ask", "ask", {"timeout": timeout}, prompt="Go")))
    await eventually(lambda: model.requests)
    with frozen(psutil.Process(stack.pid("ledger"))):
        ledger_is_away.set()
        await asyncio.sleep(timeout + 1)
    task = await ended(client, task.id)
    assert (task.answer, task.steps[0].attempts) == ("Late.", 1)


async def test_a_timeout_ends_the_whole_process_tree(stack, client):
    code = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
    os.execv("/bin/sleep", ["sleep", "600"])
time.sleep(600)
"""
    task = await client.submit(goal_with(step("code", "python", {"timeout": 4}, code=code)))
    await eventually(lambda: any(process.name() == "sleep" for process in living(sandboxed(stack))))
    processes = sandboxed(stack)
    assert (await ended(client, task.id)).error.code == "timeout"
    assert not living(processes)
