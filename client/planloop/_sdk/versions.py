"""Versions of prompts and tools: proposing, promoting and rolling back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from planloop._sdk.audits import open_audit
from planloop._sdk.link import Link
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.improvement import LIST_TOOLS, Audit, Version
from planloop_memory.versions import PACKAGED, VersionStore
from planloop_runtime.prompts import revise_prompt
from planloop_runtime.records import Records

_DESCRIPTION_LENGTH = 240


class Versions(ABC):
    _kind: str

    def __init__(self, link: Link) -> None:
        self._link = link
        self._store = VersionStore(Records(link.bus, link.settings.request_seconds))

    async def all(self, name: str | None = None) -> list[Version]:
        """By name, oldest first."""
        packaged, promotions = await self._packaged(), await self._store.promotions()
        if name is not None and name not in packaged:
            raise PlanloopError("not_found", f"there is no {self._kind} {name}; see `planloop {self._kind}s list`")
        stored, versions = await self._store.stored(), []
        for each in [name] if name else sorted(packaged):
            key = self._key(each)
            first = Version(name=each, version=PACKAGED, content=packaged[each], note="As packaged.")
            for version in (first, *(version for version in stored if version.name == key)):
                in_force = version.version == promotions.get(key, [PACKAGED])[-1]
                versions.append(version.model_copy(update={"name": each, "in_force": in_force}))
        return versions

    async def get(self, name: str, version: int | None = None) -> Version:
        """With no number, the one in force."""
        for each in await self.all(name):
            if each.in_force if version is None else each.version == version:
                return each
        raise PlanloopError("not_found", f"the {self._kind} {name} has no version {version}")

    async def propose(self, name: str, content: str, note: str) -> Version:
        """Stores the next version, which nothing uses until it is promoted."""
        if not note.strip():
            raise PlanloopError("bad_input", "note: say what this version changes")
        self._link.settings.enforce("max_goal_bytes", len((content + note).encode()), f"the {self._kind}")
        content = self._checked(name, (await self.get(name, PACKAGED)).content, content)
        stored = await self._store.add(self._key(name), content, note.strip(), self._link.actor)
        return await self.get(name, stored.version)

    async def promote(
        self, name: str, version: int | None = None, *, project: str | None = None, sample: int | None = None
    ) -> Audit:
        """Starts an audit, which puts the version (by default the newest) in force if no replayed task does worse."""
        wanted = (await self.all(name))[-1] if version is None else await self.get(name, version)
        if wanted.in_force:
            raise PlanloopError("bad_input", f"version {wanted.version} of {name} is in force already")
        return await open_audit(self._link, project, sample, (self._key(name), wanted.version))

    async def roll_back(self, name: str, to: int | None = None) -> Version:
        """At once, to the version that was in force before, or to one that was in force before that."""
        await self.all(name)
        *earlier, _ = (await self._store.promotions()).get(self._key(name), [PACKAGED])
        if not earlier:
            raise PlanloopError("bad_input", f"the {self._kind} {name} has no earlier version to go back to")
        if to is not None and to not in earlier:
            known = ", ".join(map(str, earlier))
            raise PlanloopError("bad_input", f"{name} can go back to version {known}; any other must be promoted")
        await self._store.roll_back(self._key(name), earlier[-1] if to is None else to)
        return await self.get(name)

    def _key(self, name: str) -> str:
        return f"{self._kind}/{name}"

    @abstractmethod
    async def _packaged(self) -> Mapping[str, str]: ...

    @abstractmethod
    def _checked(self, name: str, packaged: str, content: str) -> str: ...


class Prompts(Versions):
    _kind = "prompt"

    async def _packaged(self) -> Mapping[str, str]:
        packages = {service.module.partition(".")[0] for service in entry_points(group="planloop.services")}
        specs = map(find_spec, [*packages, "planloop_memory", "planloop_runtime"])
        folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
        return {path.stem: path.read_text("utf-8") for folder in folders for path in folder.rglob("prompts/*.toml")}

    def _checked(self, name: str, packaged: str, content: str) -> str:
        revise_prompt(name, packaged, content)
        return content


class Tools(Versions):
    _kind = "tool"

    async def _packaged(self) -> Mapping[str, str]:
        return {tool.name: tool.description for tool in (await self._link.ask(LIST_TOOLS, Nothing())).tools}

    def _checked(self, name: str, packaged: str, content: str) -> str:
        if not 0 < len(description := " ".join(content.split())) <= _DESCRIPTION_LENGTH:
            raise PlanloopError("bad_input", f"a tool's description has 1 to {_DESCRIPTION_LENGTH} characters")
        return description
