"""Reruns one finished task, and compares the two runs."""

import time
from collections.abc import Mapping
from contextlib import suppress
from uuid import uuid4

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Cancel
from planloop_contracts.endpoints import ListQuery, TaskQuery
from planloop_contracts.events import ModelCalled, StepFailed
from planloop_contracts.improvement import REPLAY_PROJECT, START_REPLAY, Audit, StartReplay, Trial
from planloop_contracts.task import Rating, Status
from planloop_memory.corrections import corrected_answers, heeds
from planloop_memory.dependencies import fingerprint
from planloop_memory.recall import MemoryStore
from planloop_reflection.comparison import Verdict, change_between, judge_replay, judge_task, run_of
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
    story = await _with_corrections(bus, earlier[0])
    task, before = story.task, judge_task(story)
    after, replayed = await _replay(bus, audit, story, dict([audit.candidate] if audit.candidate else []))
    if audit.candidate:
        name = audit.candidate[0]
        if name.startswith("prompt/") and not has_used(replayed, name):
            raise PlanloopError("not_replayable", f"the replay of task {task.id} did not use {name}")
        # Models change too, so a version is held only against what the one in force does today.
        if after.quality != "good":
            before, earlier = await _replay(bus, audit, story, {})
    change = change_between(before, after)
    is_completed = replayed[0].task.status == Status.COMPLETED
    if change == "worse" and is_completed and not audit.candidate and await _was_taught(bus, earlier):
        change, after = "inconclusive", after._replace(reason=f"{after.reason}, without the task's help from memory")
    runs = {"before": run_of(earlier, before), "after": run_of(replayed, after)}
    return Trial(task_id=task.id, goal=story.goal[:_GOAL_PREVIEW], change=change, **runs)


async def _with_corrections(bus: Bus, story: Story) -> Story:
    """A task that goes against a correction of the same goal on the same files is as wrong as the one that got it."""
    task = story.task
    found = await corrected_answers(bus, task.id, task.project, (), story.goal)
    wrong = next((each for each in found if task.answer and not heeds(task.answer, each)), None)
    return story.unless_rated(Rating(good=False, correction=wrong.answer)) if wrong else story


async def _was_taught(bus: Bus, family: list[Story]) -> bool:
    """Whether memory showed its models anything. A known plan is only one that they wrote before."""
    store = MemoryStore(Records(bus))
    kinds = {kind for story in family for kind, _ in await store.used_by(story.task.id)}
    return bool(kinds - {"template"})


async def remove_replays(bus: Bus, audit: Audit) -> None:
    replays = await bus.request(endpoints.LIST_TASKS, ListQuery(project=REPLAY_PROJECT, limit=10_000))
    for task in replays.tasks:
        if task.parent is None and task.id.startswith(_prefix(audit)):
            with suppress(PlanloopError):
                await bus.request(endpoints.CANCEL, Cancel(id=uuid4().hex, task_id=task.id, actor="audit"))
            await bus.request(endpoints.DELETE_TASK, TaskQuery(task_id=task.id))


async def _replay(bus: Bus, audit: Audit, earlier: Story, versions: Mapping[str, int]) -> tuple[Verdict, list[Story]]:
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
    # What a replay may not do says nothing about the models.
    for failure in (failure for story in family for failure in story.events(StepFailed)):
        if failure.error.code == "not_replayed":
            raise PlanloopError("not_replayable", failure.error.message)
    return await judge_replay(earlier, family[0], Blobs(bus)), family


def _prefix(audit: Audit) -> str:
    return f"replay-{audit.id}-"
