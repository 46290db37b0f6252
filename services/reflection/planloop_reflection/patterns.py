"""Looks over all projects now and then, for errors that keep coming back and for memories to drop."""

import asyncio
from collections import Counter, defaultdict
from functools import partial

from planloop_contracts.memory import Memory
from planloop_memory.recall import PATTERN_PREFIX, MemoryStore, memory_id
from planloop_runtime.records import ALL, Records
from planloop_runtime.service import Service

_FIRST_SECONDS = 60
_EVERY_SECONDS = 3600
_TASKS_FOR_A_PATTERN = 3


async def review_forever(service: Service) -> None:
    await asyncio.sleep(_FIRST_SECONDS)
    while True:
        await review_memory(MemoryStore(Records(service.bus)), service.settings.max_memories)
        await asyncio.sleep(_EVERY_SECONDS)


async def review_memory(store: MemoryStore, most: int, project: str | None = None) -> None:
    by_project: dict[str, list[Memory]] = defaultdict(list)
    for memory in await store.find(project=project, limit=ALL):
        by_project[memory.project].append(memory)
    for name, memories in by_project.items():
        for lesson in _patterns(name, memories):
            await store.change("lesson", name, lesson.id, partial(_unless_known, lesson))
        # They come latest first, and a use counts as a change. What people said goes last.
        for memory in sorted(memories, key=lambda memory: not (memory.source == "person" or memory.withdrawn))[most:]:
            await store.records.delete(memory.kind, project=name, key=memory.id)


def _unless_known(lesson: Memory, old: Memory | None) -> Memory | None:
    return None if old and old.text == lesson.text else lesson


def _patterns(project: str, memories: list[Memory]) -> list[Memory]:
    """They name tools and error codes alone, so they hold nothing of any task's content."""
    cures: dict[tuple[str, str], dict[str | None, str]] = defaultdict(dict)
    for memory in memories:
        if memory.failed and memory.cured_by and memory.failed[0] not in memory.cured_by:
            cures[memory.failed][memory.task_id] = " and ".join(memory.cured_by)
    lessons = []
    for (tool, code), by_task in cures.items():
        ((cure, count),) = Counter(by_task.values()).most_common(1)
        if count >= _TASKS_FOR_A_PATTERN:
            lesson = Memory(
                id=PATTERN_PREFIX + memory_id(project, tool, code),
                kind="lesson",
                project=project,
                task_id=None,
                goal="",
                text=f"Here {tool} often fails ({code}) where {cure} works.",
                source="pattern",
                failed=(tool, code),
            )
            lessons.append(lesson)
    return lessons
