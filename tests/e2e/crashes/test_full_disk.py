"""A home on a small disk that fills up. The test runs this file as a script, in a namespace that has that disk."""

import asyncio
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from nats.errors import Error as NatsError

from planloop import PlanloopError, connect
from tests.e2e.crashes.harness import OWN_TOOLS, Gates, ended, starts, stored_facts
from tests.support.running import eventually, goal_with, own_executor, plain_nats, step
from tests.support.stack import Stack


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    (tmp_path / "disk").mkdir()
    # Any user is root in the first namespace, and may mount. The second makes it an ordinary user, for Postgres.
    script = 'mount -t tmpfs -o size=160m tmpfs "$1/disk" && exec unshare --map-user=1 --map-group=1 "$0" -m "$2" "$1"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, sys.executable, tmp_path]
    run = subprocess.run(
        [*command, "tests.e2e.crashes.test_full_disk"], cwd=Path(__file__).parents[3], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


async def outlast_a_full_disk(stack, gates, ballast):
    async with connect(stack.home) as client, asyncio.timeout(180):
        goal = goal_with(gates.step("charge", "charge"), step("save", "write_file", path="a.txt", text="{{charge}}"))
        task = await client.submit(goal)
        await gates.started("charge")
        fill(ballast)
        gates.let_go("charge")

        accepted = []
        with pytest.raises(PlanloopError, match="disk is full"):
            for number in range(1000):
                text = random.Random(number).randbytes(20_000).hex()
                accepted.append(((await client.submit(goal_with(step("tell", "echo", text=text)))).id, text))
        plan = gates.folder / "plan.json"
        plan.write_text(goal_with(step("tell", "echo", text=random.randbytes(400_000).hex())).plan.model_dump_json())
        refused = stack.cli("run", "A goal", "--plan", plan, "--yes", cwd=plan.parent)
        assert refused.returncode != 0
        assert "disk is full" in refused.stderr, refused.stderr

        # The broker's own store must meet the full disk too.
        fill(ballast)
        async with plain_nats(stack) as plain:
            for _ in range(3):
                with suppress(NatsError, TimeoutError):
                    await plain.jetstream().publish("planning.goal_submitted", bytes(100_000), timeout=1)
        ballast.unlink()

        async def answers():
            with suppress(PlanloopError):
                return await client.get(task.id)

        await eventually(answers)
        assert (await ended(client, task.id)).answer == "Wrote a.txt"
        assert (len(gates.runs("charge")), (await starts(client, task.id)).count("charge")) == (1, 1)
        for task_id, text in accepted:
            assert (await ended(client, task_id)).answer == text
        assert (await client.run(goal_with(step("tell", "echo", text="again")))).answer == "again"
        async with plain_nats(stack) as plain:
            event = goal_with(step("tell", "echo", text="by event"), id="by-event").model_dump_json().encode()
            await plain.jetstream().publish("planning.goal_submitted", event)
            assert (await stored_facts(plain, "by-event", "planning.plan_completed"))[-1]["data"][
                "answer"
            ] == "by event"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with Stack(folder / "disk" / "home", {"executors": []}) as small, own_executor(small, OWN_TOOLS):
        asyncio.run(outlast_a_full_disk(small, Gates(folder), folder / "disk" / "ballast"))
