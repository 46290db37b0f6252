"""Versions of prompts and tools. Each is text under a name, and one of a name's versions is in force."""

from collections.abc import Callable, Mapping

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Record
from planloop_contracts.improvement import Version
from planloop_contracts.jobs import Assignment
from planloop_contracts.tools import ToolSpec
from planloop_runtime.prompts import revisions
from planloop_runtime.records import ALL, EVERY_PROJECT, Records

PACKAGED = 0
_VERSION, _IN_FORCE = "version", "in_force"
VERSION_KINDS = (_VERSION, _IN_FORCE)


class VersionStore:
    def __init__(self, records: Records) -> None:
        self._records = records

    async def add(self, name: str, content: str, note: str, author: str) -> Version:
        body = {"content": content, "note": note, "author": author}
        record = Record(kind=_VERSION, project=EVERY_PROJECT, key=name, text="", body={**body}, history=True)
        return _version(await self._records.put(record))

    async def stored(self, name: str | None = None) -> list[Version]:
        """Oldest first."""
        found = await self._records.find(_VERSION, key=name, all_versions=True, limit=ALL)
        return sorted(map(_version, found), key=lambda version: version.version)

    async def get(self, name: str, number: int) -> Version:
        for version in await self.stored(name):
            if version.version == number:
                return version
        raise PlanloopError("not_found", f"{name} has no version {number}")

    async def promotions(self) -> dict[str, list[int]]:
        """For each name, the versions that were put in force and not rolled back. The last is in force."""
        return {record.key: _numbers(record) for record in await self._records.find(_IN_FORCE, limit=ALL)}

    async def promote(self, name: str, number: int) -> None:
        await self._change(name, lambda numbers: [*(other for other in numbers if other != number), number])

    async def roll_back(self, name: str, number: int) -> None:
        """To a version that was in force before."""
        await self._change(name, lambda numbers: numbers[: numbers.index(number) + 1] if number in numbers else numbers)

    async def contents(self, on_trial: Mapping[str, int]) -> dict[str, str]:
        numbers = {name: promoted[-1] for name, promoted in (await self.promotions()).items()} | dict(on_trial)
        return {name: (await self.get(name, number)).content for name, number in numbers.items() if number != PACKAGED}

    async def _change(self, name: str, revise: Callable[[list[int]], list[int]]) -> None:
        def revised(old: Record | None) -> Record:
            numbers = revise(_numbers(old) if old else [PACKAGED])
            return Record(kind=_IN_FORCE, project=EVERY_PROJECT, key=name, text="", body={"numbers": [*numbers]})

        await self._records.change(_IN_FORCE, EVERY_PROJECT, name, revised)


async def use_versions(records: Records, assignment: Assignment | None = None) -> None:
    """Puts them in force for the rest of this job, which has an asyncio task of its own."""
    on_trial = assignment.replay.versions if assignment and assignment.replay else {}
    revisions.set(await VersionStore(records).contents(on_trial))


def revised_description(tool: ToolSpec) -> str | None:
    return revisions.get({}).get(f"tool/{tool.name}")


def _version(record: Record) -> Version:
    known = {"name": record.key, "version": record.version, "created_at": record.stored_at}
    return Version.model_validate(record.body | known)


def _numbers(record: Record) -> list[int]:
    numbers = record.body["numbers"]
    assert isinstance(numbers, list)
    return [number for number in numbers if isinstance(number, int)]
