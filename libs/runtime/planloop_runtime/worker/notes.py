"""What a step's model is told beside its prompt: what memory has on it, and how its last attempt failed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from planloop_contracts import endpoints
from planloop_contracts.content import as_text
from planloop_contracts.endpoints import TaskQuery
from planloop_contracts.events import TaskCreated
from planloop_contracts.inference import Generation, Role
from planloop_contracts.jobs import Assignment, StepRequest
from planloop_contracts.memory import Memory
from planloop_contracts.protection import lists_any
from planloop_contracts.words import share_of
from planloop_runtime.bus.connection import Bus
from planloop_runtime.corrections import heeds
from planloop_runtime.footing import creation_of, texts_in
from planloop_runtime.inference.client import Model, OnText, Reply
from planloop_runtime.recall import RELEVANT, STORED_KINDS, MemoryStore, builds_on, is_fresh, working_memory
from planloop_runtime.records import Records
from planloop_runtime.settings import Settings

_NOTES = 2
_QUOTED = 240
_QUOTED_RESULT = 1200
_RETRY_TEMPERATURE = 0.6
_PART_OF_THE_GOAL = 0.8


class StepMemory:
    def __init__(self, bus: Bus, settings: Settings, assignment: Assignment) -> None:
        self._bus = bus
        self._store = MemoryStore(Records(bus))
        self._settings = settings
        self._job = assignment.job
        self._project = assignment.project

    async def recall(self, text: str) -> list[Memory]:
        """All that bears on the text, but for results that are stale."""
        found = await self._find(text, *STORED_KINDS)
        if any(memory.kind == "result" for memory in found):
            snapshot = (await creation_of(self._bus, self._job.task_id)).origin.snapshot
            found = [memory for memory in found if memory.kind != "result" or is_fresh(memory, snapshot)]
        if not lists_any(self._settings.protected):
            task = await self._bus.request(endpoints.GET_TASK, TaskQuery(task_id=self._job.task_id))
            found = [*working_memory(task), *found]
        return [memory for memory in found if share_of(text, f"{memory.goal} {memory.text}") >= RELEVANT]

    async def for_step(self, request: StepRequest, uses_files: bool) -> list[Memory]:
        text = " ".join(texts_in({name: value for name, value in request.step.args.items() if name != "path"}))
        found = [
            memory
            for memory in await self._find(text, "lesson", "result")
            if share_of(memory.goal, text) >= RELEVANT or share_of(text, memory.goal) >= _PART_OF_THE_GOAL
        ]
        chosen = [memory for memory in found if memory.kind == "lesson" and memory.source == "person"]
        # A step with material of its own must answer from that.
        has_material = uses_files or bool(request.results or request.step.needs)
        if results := [
            each for each in found if each.kind == "result" and (each.source == "person" or not has_material)
        ]:
            created = await creation_of(self._bus, self._job.task_id)
            chosen += [each for each in results if is_fresh(each, created.origin.snapshot) and _serves(each, created)]
        await self._store.note_use(self._job, self._project, chosen[:_NOTES])
        return chosen[:_NOTES]

    async def _find(self, text: str, *kinds: str) -> list[Memory]:
        if not self._settings.remembers(self._project):
            return []
        return await self._store.recall(self._project, text, kinds, self._settings.protected)


def with_notes(model: Model, notes: list[str], request: StepRequest, attempt: int) -> Model:
    """They go into the last message, so that the prompt's cached prefix stays as it is."""
    before, after = "".join(f"{note}\n\n" for note in notes), _last_setback(request)
    is_retry = attempt > 1 and request.step.retries > 0

    async def send(generation: Generation, role: Role, version: str, on_text: OnText | None) -> Reply:
        *prefix, question = generation.messages
        changes: dict[str, Any] = {}
        if role != "judge":
            question = question.model_copy(update={"content": f"{before}{question.content}{after}"})
            changes["messages"] = [*prefix, question]
            # The same call would fail in the same way.
            if is_retry:
                changes["temperature"] = max(generation.temperature, _RETRY_TEMPERATURE)
                changes["seed"] = (generation.seed or 0) + 1000 * attempt
        return await model.send(generation.model_copy(update=changes), role, version, on_text)

    room = len((before + after).encode()) // 2
    return replace(model, send=send, context_tokens=model.context_tokens - room)


def unheeded(memories: list[Memory], request: StepRequest, result: bytes) -> Iterator[str]:
    """Warnings for a step that answers a whole goal, and not as a person corrected it."""
    for memory in memories:
        if memory.goal in texts_in(request.step.args) and not heeds(as_text(result), memory):
            yield f"The result of step {request.step.id} differs from your correction: {memory.text}"


def _serves(result: Memory, created: TaskCreated) -> bool:
    goal = created.goal.strip()
    if result.source == "person":
        return result.goal == goal and not created.request.inputs
    return created.request.plan is None and builds_on(goal, result.goal)


def note_on(memory: Memory) -> str:
    goal, text = (_clipped(" ".join(each.split()), _QUOTED) for each in (memory.goal, memory.text))
    if memory.source == "person":
        return f'On "{goal}", the user corrected an earlier answer: {text}'
    return f'The answer to "{goal}" was: {text}'


def _last_setback(request: StepRequest) -> str:
    if not request.setbacks or request.step.args.get("lesson"):
        return ""
    setback = request.setbacks[-1]
    gave = f" gave:\n{_clipped(setback.result, _QUOTED_RESULT)}\nIt" if setback.result else ""
    return f"\n\nYour last attempt{gave} failed: {_clipped(setback.error.message, _QUOTED_RESULT)}\nAvoid that mistake."


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]} [...]"
