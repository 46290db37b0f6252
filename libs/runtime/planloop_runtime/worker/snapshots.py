"""The snapshots of the tasks that this process has lately worked for, so that a job brings only what has changed."""

import asyncio

from planloop_contracts.endpoints import TaskQuery
from planloop_contracts.events import GET_FACTS, TaskCreated
from planloop_contracts.files import Manifest, overlay
from planloop_contracts.guidance import SKILLS_FOLDER
from planloop_contracts.jobs import Assignment
from planloop_runtime.bus.connection import Bus

_MOST_TASKS, _MOST_FILES = 1000, 100_000


async def creation_of(bus: Bus, task_id: str) -> TaskCreated:
    """A task's first event, which holds its goal and its snapshot."""
    (fact,) = (await bus.request(GET_FACTS, TaskQuery(task_id=task_id, at=1))).facts
    assert isinstance(fact.data, TaskCreated)
    return fact.data


class Snapshots:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._held: dict[str, Manifest] = {}
        """The longest unused come first."""

    async def files_of(self, assignment: Assignment) -> Manifest:
        if (key := assignment.snapshot) is None:
            return overlay({}, assignment.changes)
        while key not in self._held:
            if key not in self._fetching:
                self._fetching[key] = asyncio.create_task(self._fetch(key, assignment.job.task_id))
            await asyncio.shield(self._fetching[key])
        snapshot = self._held[key] = self._held.pop(key)
        return overlay(snapshot, assignment.changes)

    async def _fetch(self, key: str, task_id: str) -> None:
        try:
            snapshot = (await creation_of(self._bus, task_id)).origin.snapshot
        finally:
            del self._fetching[key]
        while len(self._held) >= _MOST_TASKS or sum(map(len, self._held.values())) > _MOST_FILES:
            del self._held[next(iter(self._held))]
        self._held[key] = {path: entry for path, entry in snapshot.items() if not path.startswith(SKILLS_FOLDER)}
