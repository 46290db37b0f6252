"""The agents, teams and made tools that there are, and the named folders of agents and teams."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from planloop_contracts.agents import COORDINATOR, Agent, Change, Entry, Kind, MadeTool, Team
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Changes, Manifest, overlay

_LISTED_NAMES = 30


@dataclass
class Registry:
    agents: dict[str, Agent] = field(default_factory=lambda: {COORDINATOR.name: COORDINATOR})
    teams: dict[str, Team] = field(default_factory=dict)
    tools: dict[str, MadeTool] = field(default_factory=dict)
    deleted_tools: dict[str, MadeTool] = field(default_factory=dict)
    """Plans may still name them."""
    newest: dict[tuple[Kind, str], Entry] = field(default_factory=dict)
    folders: dict[tuple[str, str], Manifest] = field(default_factory=dict)
    """By project and name."""

    def version_of(self, kind: Kind, name: str) -> int:
        return self.newest[kind, name].version if (kind, name) in self.newest else 0

    def agent(self, name: str) -> Agent:
        if name not in self.agents:
            raise absent("agent", name, self.agents)
        return self.agents[name]

    def team(self, name: str) -> Team:
        if name not in self.teams:
            raise absent("team", name, self.teams)
        return self.teams[name]

    def take(self, entry: Entry) -> None:
        self.newest[entry.kind, entry.name] = entry
        if entry.agent:
            self.agents[entry.name] = entry.agent
        elif entry.team:
            self.teams[entry.name] = entry.team
        elif entry.tool:
            self.tools[entry.name] = entry.tool
        elif entry.kind == "tool":
            self.deleted_tools[entry.name] = self.tools.pop(entry.name)
        else:
            del (self.agents if entry.kind == "agent" else self.teams)[entry.name]

    def change_folder(self, project: str, name: str, changes: Changes) -> Manifest:
        self.folders[project, name] = overlay(self.folders.get((project, name), {}), changes)
        return self.folders[project, name]

    def check(self, change: Change, tools: Collection[str]) -> None:
        """`tools` names all that the fleet knows."""
        for kind, names in (("agent", [a.name for a in change.agents]), ("team", [t.name for t in change.teams])):
            if twice := [name for name in names if names.count(name) > 1]:
                raise PlanloopError("bad_input", f"two {kind}s have the name {twice[0]}")
        for agent in change.agents:
            if agent.model and agent.capability:
                raise PlanloopError("bad_input", f"agent {agent.name}: give it a model or a capability, not both")
            if unknown := [name for name in agent.tools or () if name not in tools]:
                raise PlanloopError("bad_input", f"agent {agent.name}: {absent('tool', unknown[0], tools).message}")
        agents = {*self.agents, *(agent.name for agent in change.agents)}
        for team in change.teams:
            if unknown := [name for name in team.members if name not in agents]:
                raise PlanloopError("bad_input", f"team {team.name}: {absent('agent', unknown[0], agents).message}")
        for tool in change.tools:
            if tool.name in tools and ("tool", tool.name) not in self.newest:
                raise PlanloopError("bad_input", f"an executor already offers a tool named {tool.name}")
        if ("agent", COORDINATOR.name) in change.removed:
            raise PlanloopError("bad_input", "the coordinator can be changed, but not deleted")

    def entries_for(self, change: Change, author: str) -> list[Entry]:
        """What is the same as before gets no new version, so a change can be sent twice."""
        return [
            Entry.model_validate(
                {"kind": kind, "name": name, "version": self.version_of(kind, name) + 1, "author": author}
                | ({kind: new, "analysis": None if kind == "team" else change.analysis} if new else {})
            )
            for kind, name, new in self._outcome_of(change)
            if new != self._current(kind, name)
        ]

    def _current(self, kind: Kind, name: str) -> Agent | Team | MadeTool | None:
        return (self.agents if kind == "agent" else self.teams if kind == "team" else self.tools).get(name)

    def _outcome_of(self, change: Change) -> Iterator[tuple[Kind, str, Agent | Team | MadeTool | None]]:
        yield from (("agent", agent.name, agent) for agent in change.agents)
        yield from (("tool", tool.name, tool) for tool in change.tools)
        gone = set(change.removed)
        for name, team in (self.teams | {team.name: team for team in change.teams}).items():
            members = [member for member in dict.fromkeys(team.members) if ("agent", member) not in gone]
            yield "team", name, Team(name=name, members=members) if members and ("team", name) not in gone else None
        yield from ((kind, name, None) for kind, name in sorted(gone) if kind != "team")


def absent(kind: Kind, name: str, present: Collection[str]) -> PlanloopError:
    listed = ", ".join(sorted(present)[:_LISTED_NAMES]) + ", …" * (len(present) > _LISTED_NAMES)
    return PlanloopError("not_found", f"there is no {kind} {name[:100]!r} (there are: {listed or 'none'})")
