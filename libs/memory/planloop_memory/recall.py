"""A project's memory: how it is stored, and what of it bears on a text."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import JsonValue, ValidationError

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Record, Use
from planloop_contracts.figures import figures_in
from planloop_contracts.files import Manifest
from planloop_contracts.jobs import JobId
from planloop_contracts.memory import Memory
from planloop_contracts.protection import protected_among
from planloop_contracts.task import Task
from planloop_contracts.words import share_of
from planloop_memory.dependencies import contents_of, fingerprint
from planloop_runtime.records import ALL, Records
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)
STORED_KINDS = ("rule", "lesson", "episode", "template", "result", "example")
RELEVANT = 0.6
"""The share of terms that makes two texts bear on each other."""
PATTERN_PREFIX = "pattern-"
"""Of the lessons that hold for a whole project."""
_USE = "use"
_CANDIDATES = 20


def memory_id(*parts: object) -> str:
    return fingerprint(parts)[:12]


def template_id(
    project: str, goal: str, constraints: Sequence[str], read_only: Sequence[str], inputs: Mapping[str, JsonValue]
) -> str:
    return fingerprint([project, constraints, read_only, inputs, goal.strip()])


class MemoryStore:
    def __init__(self, records: Records) -> None:
        self.records = records

    async def find(self, *kinds: str, **conditions: Any) -> list[Memory]:
        found = []
        for record in await self.records.find(*kinds or STORED_KINDS, **conditions):
            try:
                found.append(_memory(record))
            except ValidationError:
                log.warning("the memory %s is damaged, and is left out", record.key)
        return found

    async def change(
        self, kind: str, project: str, key: str, revise: Callable[[Memory | None], Memory | None]
    ) -> Record | None:
        def revised(old: Record | None) -> Record | None:
            if (new := revise(_memory(old) if old else None)) is None:
                return None
            text = "\n".join(filter(None, [new.goal[:4000], new.cause, new.text]))
            body = new.model_dump(mode="json", exclude_defaults=True, exclude={"retired", "updated_at"})
            return Record(kind=kind, project=project, key=key, text=text, body=body, task_id=new.task_id)

        return await self.records.change(kind, project, key, revised)

    async def recall(self, project: str, text: str, kinds: Sequence[str], protected: Sequence[str]) -> list[Memory]:
        """What may be used, best first. A file can have become protected since a task read it."""
        found = await self.find(*kinds, project=project, text=text, limit=_CANDIDATES)
        return [memory for memory in found if is_usable(memory, protected)]

    async def rules(self, project: str, settings: Settings) -> list[Memory]:
        """All that may be used, the latest first."""
        if not settings.remembers(project):
            return []
        found = await self.find("rule", project=project, limit=min(settings.max_memories, ALL))
        return [rule for rule in found if is_usable(rule, settings.protected)]

    async def note_use(self, job: JobId, project: str, memories: Iterable[Memory]) -> None:
        """So that they get the credit or the blame for how the task ends."""
        for memory in memories:
            body: dict[str, JsonValue] = {"kind": memory.kind, "id": memory.id}
            key = f"{job.task_id}/{memory.id}"
            with suppress(PlanloopError):
                await self.records.note_use(Use(project=project, key=key, text="", body=body, task_id=job.task_id))

    async def used_by(self, task_id: str) -> list[tuple[str, str]]:
        """Each one's kind and id."""
        uses = await self.records.find(_USE, task_id=task_id, limit=ALL)
        return [(str(use.body["kind"]), str(use.body["id"])) for use in uses]


def working_memory(task: Task) -> list[Memory]:
    """A task's facts and to-do list. They are a view of its events, and stored nowhere else."""
    lines = [*task.progress.facts, *(f"To do: {item}" for item in task.progress.todo)]
    place = {"project": task.project, "task_id": task.id, "goal": task.goal, "updated_at": task.updated_at}
    return (
        [Memory.model_validate({"id": task.id, "kind": "working", "text": "\n".join(lines), **place})] if lines else []
    )


def is_usable(memory: Memory, protected: Sequence[str]) -> bool:
    expired = memory.lasts_until is not None and memory.lasts_until < datetime.now(UTC)
    return not (memory.retired or expired or protected_among(protected, dict.fromkeys(memory.dependencies.files)))


def is_fresh(result: Memory, snapshot: Manifest) -> bool:
    return contents_of(result.dependencies, snapshot) == result.dependencies.contents


def builds_on(goal: str, earlier: str) -> bool:
    """The answer to an earlier goal helps one that goes further, and would mislead one that asks much the same."""
    return share_of(earlier, goal) >= RELEVANT > share_of(goal, earlier) and figures_in(earlier) <= figures_in(goal)


def _memory(record: Record) -> Memory:
    return Memory.model_validate(record.body | {"updated_at": record.stored_at})
