"""Large and binary content between steps, and the end of a step that overruns."""

import random

from tests.e2e.crashes.harness import ended, kill, living, sandboxed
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
