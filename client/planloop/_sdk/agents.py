"""Agents, teams and made tools."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from planloop._sdk.link import Link
from planloop_contracts import agent_queries as q
from planloop_contracts.agent_queries import AgentStatus, Handover
from planloop_contracts.agents import Agent, Change, Entry, Kind, Team
from planloop_contracts.base import PlanloopError, describe_invalid
from planloop_contracts.endpoints import Nothing
from planloop_runtime.documents import read_document

Declared = TypeVar("Declared", Agent, Team)
Named = TypeVar("Named", AgentStatus, Team, Entry)


class Agents:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def all(self) -> list[AgentStatus]:
        """By name, each with its state."""
        return (await self._registry()).agents

    async def get(self, name: str) -> AgentStatus:
        return _named("agent", name, await self.all())

    async def create(self, agent: Agent) -> AgentStatus:
        """Refuses a name that another agent has."""
        if any(old.name == agent.name and old.declared() != agent.declared() for old in await self.all()):
            raise PlanloopError("name_taken", f"there is already an agent {agent.name}; update it instead")
        return await self.put(agent)

    async def update(self, name: str, **changes: Any) -> AgentStatus:
        """Changes just these fields, as its next version."""
        return await self.put((await self.get(name)).revised(changes | {"name": name}))

    async def put(self, agent: Agent) -> AgentStatus:
        """Stores the name's next version, unless nothing changed."""
        await self._change(Change(agents=[agent.declared()]))
        return await self.get(agent.name)

    async def apply(self, path: str | Path) -> list[Entry]:
        """Stores the agents and teams of a YAML or JSON file, all or none, and returns the new versions."""
        return await self._change(declared_in(Path(path)))

    async def delete(self, name: str) -> None:
        """It leaves its teams, and its tasks start no further step."""
        await self.get(name)
        await self._change(Change(removed=[("agent", name)]))

    async def versions(self, name: str, kind: Kind = "agent") -> list[Entry]:
        """Oldest first, with its deletions."""
        return (await self._link.ask(q.GET_ENTRIES, q.EntryQuery(kind=kind, name=name))).entries

    async def teams(self) -> list[Team]:
        return (await self._registry()).teams

    async def team(self, name: str) -> Team:
        return _named("team", name, await self.teams())

    async def put_team(self, name: str, members: Sequence[str]) -> Team:
        await self._change(Change(teams=[Team(name=name, members=list(members))]))
        return await self.team(name)

    async def delete_team(self, name: str) -> None:
        await self.team(name)
        await self._change(Change(removed=[("team", name)]))

    async def messages(self, team: str | None = None, *, to: str | None = None, limit: int = 50) -> list[Handover]:
        """Delegations and messages with their replies, newest first."""
        return (await self._link.ask(q.LIST_HANDOVERS, q.HandoverQuery(team=team, agent=to, limit=limit))).handovers

    async def tools(self) -> list[Entry]:
        """The newest version of each made tool."""
        return (await self._registry()).tools

    async def tool(self, name: str) -> Entry:
        return _named("made tool", name, await self.tools())

    async def delete_tool(self, name: str) -> None:
        await self.tool(name)
        await self._change(Change(removed=[("tool", name)]))

    async def _registry(self) -> q.RegistryView:
        return await self._link.ask(q.GET_REGISTRY, Nothing())

    async def _change(self, change: Change) -> list[Entry]:
        request = q.ChangeRegistry(change=change, actor=self._link.actor)
        return (await self._link.ask(q.CHANGE_REGISTRY, request)).entries


def _named(kind: str, name: str, present: list[Named]) -> Named:
    if found := [each for each in present if each.name == name]:
        return found[0]
    names = ", ".join(each.name for each in present[:30]) or "none"
    raise PlanloopError("not_found", f"there is no {kind} {name} (there are: {names})")


def declared_in(path: Path) -> Change:
    document = read_document(path)
    if isinstance(document, list) or (isinstance(document, dict) and "persona" in document):
        document = {"agents": document if isinstance(document, list) else [document]}
    if not isinstance(document, dict) or not document:
        raise PlanloopError("bad_input", f"{path} must list agents under `agents`, or teams under `teams`")
    if unknown := [str(key) for key in document if key not in ("agents", "teams")]:
        raise PlanloopError("bad_input", f"{path}: {unknown[0]} is neither `agents` nor `teams`")
    return Change(agents=_listed(Agent, document.get("agents"), path), teams=_listed(Team, document.get("teams"), path))


def _listed(model: type[Declared], written: object, path: Path) -> list[Declared]:
    """They stand in a list, or under their names."""
    kind, main = ("agent", "persona") if model is Agent else ("team", "members")
    if isinstance(written, dict):
        written = [
            {"name": name} | (each if isinstance(each, dict) else {main: each}) for name, each in written.items()
        ]
    if not isinstance(written := written or [], list):
        raise PlanloopError("bad_input", f"{path}: `{kind}s` must be a list")
    found = []
    for number, each in enumerate(written, 1):
        try:
            found.append(model.model_validate(each))
        except ValidationError as error:
            name = (isinstance(each, dict) and each.get("name")) or f"number {number}"
            raise PlanloopError("bad_input", f"{path}: {kind} {name}: {describe_invalid(error)}") from None
    return found
