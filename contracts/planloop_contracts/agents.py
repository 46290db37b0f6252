"""Agents, teams and the tools that they make: what is declared, what is stored, and what is proposed."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, JsonValue, StringConstraints

from planloop_contracts.base import Authored, Id, Message
from planloop_contracts.inference import Role
from planloop_contracts.plan import EngineName, OneOrMore
from planloop_contracts.schemas import Shallow
from planloop_contracts.tools import Guide, ToolSpec

AgentRole = Literal["read-only", "read-write", "admin"]
Kind = Literal["agent", "team", "tool"]
Description = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
SCRATCH_FOLDER, TEAM_FOLDER = "_scratch/", "_team/"
ALWAYS_ALLOWED = ("ask", "echo")
"""Without these an agent could neither think nor reply."""


def lesser_role(*roles: AgentRole) -> AgentRole:
    return min(roles, key=get_args(AgentRole).index)


class Agent(Authored):
    name: Id
    persona: Description
    role: AgentRole = "read-write"
    tools: Annotated[list[Id] | None, OneOrMore] = None
    """With none, all that its role allows."""
    model: EngineName | None = None
    capability: Role | None = None
    """Its calls go to the model that ranks first for this."""

    def declared(self) -> "Agent":
        """Without what the ledger adds to it."""
        return self.revised({})

    def revised(self, changes: Mapping[str, object]) -> "Agent":
        """A new model or capability replaces either."""
        unset = {"model": None, "capability": None} if changes.get("model") or changes.get("capability") else {}
        return Agent.model_validate(self.model_dump(include=set(Agent.model_fields)) | unset | dict(changes))


class Team(Authored):
    name: Id
    members: Annotated[list[Id], OneOrMore, Field(min_length=1, max_length=100)]


class ToolTest(Authored):
    args: Annotated[dict[str, JsonValue], Shallow]
    result: Annotated[JsonValue, Shallow]


class Analysis(Authored):
    """What a person weighs before an agent or a tool is built."""

    inputs: str
    outputs: str
    preconditions: str
    postconditions: str
    benefit: str
    risks: str


class MadeTool(Message):
    """A Python function of its arguments, named as the tool is. It runs in the sandbox, and sees no files."""

    name: Id
    description: Description
    parameters: dict[str, Any]
    code: str
    tests: list[ToolTest] = Field(min_length=1)

    @property
    def spec(self) -> ToolSpec:
        guide = Guide(title=f"Use the tool {self.name}")
        return ToolSpec(
            name=self.name, description=self.description, parameters=self.parameters, sandboxed=True, guide=guide
        )


class Change(Message):
    """It is made whole or not at all."""

    agents: list[Agent] = []
    teams: list[Team] = []
    tools: list[MadeTool] = []
    removed: list[tuple[Kind, Id]] = []
    analysis: Analysis | None = None
    similar: list[str] = []
    """What the registry already holds that is like it."""


class Entry(Message):
    """One stored version of an agent, a team or a tool. With none of the three, it is a deletion."""

    kind: Kind
    name: Id
    version: int
    author: str
    agent: Agent | None = None
    team: Team | None = None
    tool: MadeTool | None = None
    analysis: Analysis | None = None


class Mandate(Message):
    """Who does a task, and the most that it may do there."""

    agent: Agent
    version: int
    role: AgentRole
    """No more than that of any agent above it."""
    above: list[Id] = []
    """The agents that handed it down, from the first."""


COORDINATOR = Agent(
    name="coordinator",
    persona="Takes a goal, forms a team for it, gives each member a part, and reports back.",
    role="admin",
)
