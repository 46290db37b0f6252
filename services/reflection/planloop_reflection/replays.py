"""Reruns one finished task, and compares the two runs."""

import time
from collections.abc import Mapping
from contextlib import suppress
from uuid import uuid4

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Cancel
from planloop_contracts.endpoints import ListQuery, TaskQuery
from planloop_contracts.events import ModelCalled
from planloop_contracts.improvement import REPLAY_PROJECT, START_REPLAY, Audit, Run, StartReplay, Trial
from planloop_contracts.task import Status
from planloop_memory.dependencies import fingerprint
from planloop_reflection.comparison import SCORES, judge_alone, judge_replay, run_of
from planloop_reflection.story import Story, read_family
from planloop_runtime.audits import AuditStore
from planloop_runtime.blobs import Blobs
from planloop_runtime.bus.connection import Bus
from planloop_runtime.records import Records

_HOLD_SECONDS = 30
_GOAL_PREVIEW = 300


def has_used(family: list[Story], name: str) -> bool:
    """Whether that prompt was sent, or the planner chose that tool."""
    kind, _, short = name.partition("/")
    if kind == "tool":
        plans = [plan for story in family for plan in story.plans if plan.author == "planner"]
        return any(step.tool == short for plan in plans for step in plan.plan.all_steps)
    return any(
        each.call.prompt_version.startswith(f"{short}@") for story in family for each in story.events(ModelCalled)
    )


async def try_again(bus: Bus, audit: Audit, earlier: list[Story]) -> Trial:
    task = earlier[0].task
    before = run_of(earlier, *judge_alone(earlier[0]))
    after, replayed = await _replay(bus, audit, earlier[0], dict([audit.candidate] if audit.candidate else []))
    if audit.candidate:
        name = audit.candidate[0]
        if name.startswith("prompt/") and not has_used(replayed, name):
            raise PlanloopError("not_replayable", f"the replay of task {task.id} did not use {name}")
        # Models change too, so a version is held only against what the one in force does today.
        if after.quality != "good":
            before, _ = await _replay(bus, audit, earlier[0], {})
    gain = SCORES[after.quality] - SCORES[before.quality]
    change = "better" if gain > 0 else "worse" if gain < 0 else "same"
    return Trial.model_validate(
        {"task_id": task.id, "goal": task.goal[:_GOAL_PREVIEW], "before": before, "after": after, "change": change}
    )


async def remove_replays(bus: Bus, audit: Audit) -> None:
    replays = await bus.request(endpoints.LIST_TASKS, ListQuery(project=REPLAY_PROJECT, limit=10_000))
    for task in replays.tasks:
        if task.parent is None and task.id.startswith(_prefix(audit)):
            with suppress(PlanloopError):
                await bus.request(endpoints.CANCEL, Cancel(id=uuid4().hex, task_id=task.id, actor="audit"))
            await bus.request(endpoints.DELETE_TASK, TaskQuery(task_id=task.id))


async def _replay(bus: Bus, audit: Audit, earlier: Story, versions: Mapping[str, int]) -> tuple[Run, list[Story]]:
    # The id follows from the audit, so that after a restart it waits for the same replay.
    new_id = _prefix(audit) + fingerprint([earlier.task.id, versions])
    task = await bus.request(START_REPLAY, StartReplay(task_id=earlier.task.id, new_id=new_id, versions=dict(versions)))
    moved_at = time.monotonic()
    while not task.status.ended:
        if task.status not in (Status.ON_HOLD, Status.DRAFT, Status.PAUSED):
            moved_at = time.monotonic()
        if task.needs_person or time.monotonic() - moved_at > _HOLD_SECONDS:
            raise PlanloopError("not_replayable", task.blocker.message if task.blocker else f"it is {task.status}")
        if (await AuditStore(Records(bus)).get(audit.id)).ended_at:
            raise PlanloopError("cancelled", "the audit was cancelled")
        task = await bus.request(endpoints.GET_TASK, TaskQuery(task_id=new_id, after=task.sequence))
    family = await read_family(bus, new_id)
    return run_of(family, *await judge_replay(earlier, family[0], Blobs(bus))), family


def _prefix(audit: Audit) -> str:
    return f"replay-{audit.id}-"
