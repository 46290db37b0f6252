"""What memory has for one step: house rules, answers that a person gave, and results that its goal builds on."""

from collections.abc import Callable

from planloop_contracts import endpoints
from planloop_contracts.content import as_text
from planloop_contracts.endpoints import TaskQuery
from planloop_contracts.events import TaskCreated
from planloop_contracts.jobs import Assignment, StepRequest
from planloop_contracts.memory import Memory
from planloop_contracts.phrases import clipped
from planloop_contracts.protection import lists_any
from planloop_contracts.references import texts_in
from planloop_contracts.words import share_of
from planloop_memory.corrections import corrected_answers, heeds
from planloop_memory.examples import examples_for
from planloop_memory.recall import RELEVANT, STORED_KINDS, MemoryStore, builds_on, is_fresh, working_memory
from planloop_memory.rules.choosing import choose_rules
from planloop_memory.rules.gathering import gather_rules
from planloop_memory.versions import use_versions
from planloop_runtime.records import Records
from planloop_runtime.service import Service
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.snapshots import creation_of

_NOTES = 2
_QUOTED = 240
_PART_OF_THE_GOAL = 0.8


class StepMemory:
    def __init__(self, service: Service, assignment: Assignment) -> None:
        self._bus = service.bus
        self._store = MemoryStore(Records(service.bus))
        self._settings = service.settings
        self._assignment = assignment
        self._job = assignment.job
        self._project = assignment.project
        self._noted: list[Memory] = []

    async def use_versions(self) -> None:
        await use_versions(self._store.records, self._assignment)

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

    async def examples(self, question: str, fits: Callable[[Memory], bool]) -> list[Memory]:
        found = await examples_for(self._store, self._project, question, fits, self._settings)
        await self._store.note_use(self._job, self._project, found)
        return found

    async def rules_for(self, step: StepContext, request: StepRequest, asked: str) -> list[str]:
        """`asked` is what the step wants of its model. Where that is the whole goal, the planner has chosen."""
        chosen = request.guidance
        if chosen and chosen.goal and asked.strip().startswith(chosen.goal):
            return chosen.rules
        stored = await self._store.rules(self._project, self._settings)
        named = " ".join([asked, *texts_in(request.step.args)])
        if not (rules := await gather_rules(request.guidance_files, stored, named, step.files, step.warn)):
            return []
        goals, likely = (
            [self._assignment.understood or "", chosen.goal if chosen else ""],
            chosen.rules if chosen else [],
        )
        used = await choose_rules(asked, rules, step.model, self._settings, step.warn, goals, likely)
        await self._store.note_use(self._job, self._project, [each for each in stored if each.text in used])
        return used

    async def notes_for(self, request: StepRequest, uses_files: bool) -> list[str]:
        text = " ".join(texts_in({name: value for name, value in request.step.args.items() if name != "path"}))
        found = [
            memory
            for memory in await self._find(text, "result")
            if share_of(memory.goal, text) >= RELEVANT or share_of(text, memory.goal) >= _PART_OF_THE_GOAL
        ]
        chosen: list[Memory] = []
        # A step with material of its own must answer from that.
        has_material = uses_files or bool(request.results or request.step.needs)
        if results := [each for each in found if each.source == "person" or not has_material]:
            created = await creation_of(self._bus, self._job.task_id)
            is_restated = self._assignment.understood is not None and not created.parent
            fresh = (each for each in results if is_fresh(each, created.origin.snapshot))
            chosen = [each for each in fresh if _serves(each, created, is_restated)]
        understood, protected = self._assignment.understood, self._settings.protected
        if self._settings.remembers(self._project):
            told = await corrected_answers(
                self._bus, self._job.task_id, self._project, protected, understood, request.earlier
            )
            chosen = [*told, *(each for each in chosen if each not in told)]
        self._noted = chosen[:_NOTES]
        await self._store.note_use(self._job, self._project, self._noted)
        return [_note_on(memory) for memory in self._noted]

    def warnings_on(self, request: StepRequest, result: bytes) -> list[str]:
        """For a step that answers a whole goal, and not as a person corrected it."""
        whole = [memory for memory in self._noted if memory.goal in texts_in(request.step.args)]
        unheeded = [memory for memory in whole if not heeds(as_text(result), memory)]
        return [f"The answer differs from your correction: {memory.text}" for memory in unheeded]

    async def _find(self, text: str, *kinds: str) -> list[Memory]:
        if not self._settings.remembers(self._project):
            return []
        return await self._store.recall(self._project, text, kinds, self._settings.protected)


def _serves(result: Memory, created: TaskCreated, is_restated: bool) -> bool:
    goal = created.goal.strip()
    if result.source == "person":
        return result.goal == goal and not (created.request.inputs or is_restated)
    return created.request.plan is None and builds_on(goal, result.goal)


def _note_on(memory: Memory) -> str:
    goal, text = (clipped(" ".join(each.split()), _QUOTED) for each in (memory.goal, memory.text))
    if memory.source == "person":
        return f'On "{goal}", the user corrected an earlier answer: {text}'
    return f'The answer to "{goal}" was: {text}'
