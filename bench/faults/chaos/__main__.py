"""Runs tasks on a real stack while it kills the stack's processes, and counts what that cost.

    python -m bench.faults.chaos [--tasks 1000] [--kills 100] [--seed 1] [--at-once 1] [--only NAME ...]
                          [--client-kills 30] [--home DIR] [--json]

It goes in rounds. Each submits its share of the tasks over a second, half of them as goal events, and sends SIGKILL
to one process at a random moment of that second. The time to recover runs from the kill until all of the round's
tasks have ended and every service answers a roll call. Rounds with no kill show how much of that is the tasks' own.

Last, it kills the client at random points of writing back, or undoing, a task that moves 1,500 files.
"""

import argparse
import asyncio
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from nats.errors import Error as NatsError

import planloop
from bench.faults.chaos import write_back
from bench.faults.chaos.processes import VICTIMS, WIPE, Rig
from bench.faults.chaos.server import MODEL_REPLY, World
from planloop_contracts import subjects
from planloop_contracts.events import StepEvent, StepResultEvent
from planloop_contracts.goal import parse_goal
from planloop_runtime.bus.connection import Bus, connect

FAULTS = ("lost", "stuck", "wrong", "outside_effects_repeated", "finished_steps_rerun", *write_back.FAULTS)
_NO_KILL = "no kill"
_SUBMIT_SECONDS = 1.0
_STUCK_SECONDS = 90
_MAX_STUCK_ROUNDS = 2
_REPUBLISH_SECONDS = 2


def goal_and_answer(number: int) -> tuple[dict[str, Any], str]:
    """One task in ten is planned by the model. The others charge once, and use the model, files or the sandbox."""
    name = f"task-{number}"
    goal: dict[str, Any] = {"id": name, "goal": f"What follows {number}?", "autonomy": 4}
    if number % 10 == 9:
        return goal, MODEL_REPLY
    tool, args, result = [
        ("ask", {"prompt": "Say something of {{charge}}"}, MODEL_REPLY),
        ("write_file", {"path": "receipt.txt", "text": "{{charge}}"}, "Wrote receipt.txt"),
        ("python", {"code": "print(len({{charge}}))"}, str(len(name))),
    ][number % 10 % 3]
    steps = [
        {"id": "find", "tool": "look_up", "args": {"text": name}},
        {"id": "charge", "tool": "charge", "args": {"text": "{{find}}"}},
        {"id": "work", "tool": tool, "args": args},
        {"id": "tell", "tool": "echo", "args": {"text": "{{charge}}: {{work}}"}},
    ]
    return goal | {"plan": {"steps": steps}}, f"{name}: {result}"


class Run:
    def __init__(self, rig: Rig, world: World, client: planloop.Client, bus: Bus, seed: int) -> None:
        self.counts: Counter[str] = Counter()
        self.recoveries: defaultdict[str, list[float]] = defaultdict(list)
        self._rig, self._world, self._client, self._bus = rig, world, client, bus
        self._random = random.Random(seed)
        self._numbers: list[int] = []

    async def play_round(self, victims: list[str], size: int) -> bool:
        """Tells whether everything recovered."""
        numbers = range(len(self._numbers), len(self._numbers) + size)
        self._numbers += numbers
        work = [
            asyncio.create_task(self._see_through(n, self._random.uniform(0, _SUBMIT_SECONDS), WIPE in victims))
            for n in numbers
        ]
        await asyncio.sleep(self._random.uniform(0.2, _SUBMIT_SECONDS))
        killed, killed_at = {self._rig.kill(victim) for victim in victims}, time.monotonic()
        self.counts["kills"] += len(victims)
        try:
            async with asyncio.timeout(_STUCK_SECONDS):
                await asyncio.gather(*work, self._rig.await_everyone(self._bus, killed))
        except TimeoutError:
            self.counts["rounds_not_recovered"] += 1
            return False
        finally:
            self.recoveries[" + ".join(sorted(victims)) or _NO_KILL].append(time.monotonic() - killed_at)
        return True

    async def audit(self) -> None:
        """Holds each task's record against what the server saw."""
        for number in self._numbers:
            goal, answer = goal_and_answer(number)
            self.counts["tasks"] += 1
            if (task := await self._find(goal["id"])) is None:
                self._fault("lost", goal["id"])
            elif not task.status.ended:
                self._fault("stuck", f"{task.id} is {task.status}")
            elif task.answer != answer or ("plan" in goal and not self._world.calls[task.id, "charge"]):
                self._fault("wrong", f"{task.id} is {task.status}, with {task.answer!r} and {task.error}")
            if task:
                await self._audit_attempts(task.id)

    async def _audit_attempts(self, task_id: str) -> None:
        for _ in self._world.calls[task_id, "charge"][1:]:
            self._fault("outside_effects_repeated", task_id)
        finished: dict[str, int] = {}
        rerun = set()
        for event in (fact.data for fact in await self._client.events(task_id)):
            if isinstance(event, StepEvent):
                self.counts["attempts_after_the_first"] += event.attempt > 1
                rerun |= {event.step_id} & finished.keys()
            elif isinstance(event, StepResultEvent):
                finished[event.step_id] = event.attempt
        for step, last in finished.items():
            seen = self._world.calls[task_id, step]
            if step in rerun or len(set(seen)) < len(seen) or max(seen, default=0) > last:
                self._fault("finished_steps_rerun", f"{task_id}, step {step}")

    def _fault(self, kind: str, detail: str) -> None:
        self.counts[kind] += 1
        print(f"{kind}: {detail}", file=sys.stderr)

    async def _see_through(self, number: int, delay: float, store_is_wiped: bool) -> None:
        await asyncio.sleep(delay)
        goal, _ = goal_and_answer(number)
        if number // 10 % 2 == number % 2:
            await self._client.submit(parse_goal(goal))
        else:
            await self._publish(goal, store_is_wiped)
        while not (task := await self._client.wait(goal["id"])).status.ended:
            if not (unknown := [step.id for step in task.steps if step.status == planloop.StepStatus.UNKNOWN]):
                await asyncio.sleep(0.1)
            for step in unknown:
                await self._settle(task.id, step)

    async def _publish(self, goal: dict[str, Any], store_is_wiped: bool) -> None:
        """A goal is accepted once it is a task. Until then it is only in the broker's store, and goes with that."""
        stored, sent_at = False, 0.0
        while not stored or await self._find(goal["id"]) is None:
            if not stored or (store_is_wiped and time.monotonic() - sent_at > _REPUBLISH_SECONDS):
                with suppress(NatsError, TimeoutError):
                    await self._bus.jetstream.publish(subjects.GOAL_SUBMITTED, json.dumps(goal).encode(), timeout=1)
                    stored, sent_at = True, time.monotonic()
            await asyncio.sleep(0.1)

    async def _settle(self, task_id: str, step: str) -> None:
        """As a person would: by asking the server whether the charge went through."""
        verdict = "done" if self._world.calls[task_id, step] else "retry"
        try:
            await self._client.settle(task_id, step, verdict, result=task_id)
            self.counts[f"settled_as_{verdict}"] += 1
        except planloop.PlanloopError as error:
            if error.code not in ("not_unknown", "task_ended"):
                raise

    async def _find(self, task_id: str) -> planloop.Task | None:
        try:
            return await self._client.get(task_id)
        except planloop.PlanloopError as error:
            if error.code != "not_found":
                raise
            return None


def schedule(options: argparse.Namespace) -> list[list[str]]:
    """Each round's victims. Every kind is killed equally often, in a seeded order."""
    chance, names = random.Random(options.seed), options.only or VICTIMS
    order = [name for _ in range(options.kills) for name in chance.sample(names, len(names))][: options.kills]
    return [list(dict.fromkeys(order[at : at + options.at_once])) for at in range(0, len(order), options.at_once)]


async def measure(options: argparse.Namespace, rig: Rig, world: World, nats_url: str) -> dict[str, Any]:
    rounds, started = schedule(options), time.monotonic()
    sizes = [len(range(number, options.tasks, len(rounds))) for number in range(len(rounds))]
    bus = await connect(nats_url, "chaos")
    try:
        async with planloop.connect(rig.home) as client:
            await asyncio.wait_for(rig.await_everyone(bus, set()), _STUCK_SECONDS)
            run = Run(rig, world, client, bus, options.seed)
            calm: list[list[str]] = [[] for _ in range(len(rounds) // 20)]
            for victims, size in zip(calm + rounds, sizes[: len(calm)] + sizes, strict=True):
                await run.play_round(victims, size)
                if run.counts["rounds_not_recovered"] >= _MAX_STUCK_ROUNDS:
                    break
            await run.audit()
            with tempfile.TemporaryDirectory(prefix="planloop-chaos-") as folder:
                kills = options.client_kills
                run.counts.update(await write_back.kill_clients(client, rig.home, Path(folder), kills, options.seed))
    finally:
        await bus.close()
    recovery = {
        name: {"rounds": len(times), "median": round(statistics.median(times), 1), "worst": round(max(times), 1)}
        for name, times in sorted(run.recoveries.items())
    }
    counts = dict.fromkeys(("tasks", "kills", *FAULTS, "rounds_not_recovered"), 0) | run.counts
    return counts | {"seconds": round(time.monotonic() - started), "seconds_to_recover": recovery}


def show(report: dict[str, Any]) -> None:
    for name, value in report.items():
        if name != "seconds_to_recover":
            print(f"{name.replace('_', ' '):26}{value:6}")
    print("\n| Killed | Rounds | Median, s | Worst, s |\n|---|---|---|---|")
    for name, row in report["seconds_to_recover"].items():
        print(f"| {name} | {row['rounds']} | {row['median']} | {row['worst']} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", type=int, default=1000, help="in the rounds that have a kill")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--client-kills", type=int, default=30, help="during write-back")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=1, help="kills in each round")
    parser.add_argument("--only", nargs="+", choices=VICTIMS)
    parser.add_argument("--home", type=Path, help="a new folder, which keeps the stack's logs and tasks")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="planloop-chaos-") as scratch, World() as world:
        rig = Rig(options.home or Path(scratch, "home"), world.url)
        try:
            report = asyncio.run(measure(options, rig, world, rig.start()))
        finally:
            rig.stop()
            world.shutdown()
    print(json.dumps(report)) if options.json else show(report)
    return int(any(report[name] for name in (*FAULTS, "rounds_not_recovered")))


if __name__ == "__main__":
    sys.exit(main())
