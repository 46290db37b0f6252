"""A user's own tools, when their executor dies or falls silent."""

import asyncio

import psutil

from tests.e2e.crashes.harness import LEASE_SECONDS, OWN_TOOLS, ended, frozen, starts
from tests.support.running import goal_with, own_executor, statuses, step, until


async def held(client, task_id):
    task = await until(client, task_id, lambda task: task.needs_person)
    assert (task.status, task.blocker.code) == ("on_hold", "unknown_outcome")
    return task


async def test_only_a_repeatable_tool_runs_again_unasked_and_a_person_settles_the_others(stack, client, gates):
    tools = {"safe": "put", "done": "charge", "retry": "charge", "fail": "charge"}
    tasks = {}
    with own_executor(stack, OWN_TOOLS):
        for name, tool in tools.items():
            goal = goal_with(gates.step(name, tool, retries=3), step("then", "echo", text=f"{{{{{name}}}}}"))
            tasks[name] = (await client.submit(goal)).id
            await gates.started(name)
    gates.let_go(*tools)
    with own_executor(stack, OWN_TOOLS):
        assert (await ended(client, tasks["safe"])).answer == "safe by attempt 2"
        first, second = gates.runs("safe")
        assert first["key"] == second["key"] != gates.runs("done")[0]["key"]
        for verdict in ("done", "retry", "fail"):
            assert statuses(await held(client, tasks[verdict])) == {verdict: "unknown", "then": "pending"}
            assert len(gates.runs(verdict)) == 1
            await client.settle(tasks[verdict], verdict, verdict, result="seen by a person")
        assert (await ended(client, tasks["done"])).answer == "seen by a person"
        assert (await ended(client, tasks["retry"])).answer == "retry by attempt 2"
        assert (await ended(client, tasks["fail"])).error.code == "settled_as_failed"
    assert [len(gates.runs(name)) for name in ("done", "retry", "fail")] == [1, 2, 1]


async def test_slow_work_is_left_alone_and_a_silent_workers_late_report_counts_only_if_nobody_took_over(
    stack, client, gates
):
    with own_executor(stack, OWN_TOOLS) as silent:
        safe = await client.submit(goal_with(gates.step("safe", "put")))
        once = await client.submit(goal_with(gates.step("once", "charge")))
        await gates.started("safe")
        await gates.started("once")
        with own_executor(stack, OWN_TOOLS) as other:
            await asyncio.sleep(LEASE_SECONDS * 1.5)
            assert (await starts(client, safe.id), len(gates.runs("safe"))) == (["safe"], 1)

            with frozen(psutil.Process(silent.pid)):
                assert (await gates.started("safe", times=2))["pid"] == other.pid
                await held(client, once.id)
                gates.let_go("safe", "once", attempt=1)
            assert (await ended(client, once.id)).answer == "once by attempt 1"
            assert statuses(await client.get(safe.id)) == {"safe": "running"}
            gates.let_go("safe")
            assert (await ended(client, safe.id)).answer == "safe by attempt 2"
    assert len(gates.runs("once")) == 1
