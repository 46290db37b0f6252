"""What the core is asked to decide about, beside people's commands and workers' reports."""

from dataclasses import dataclass
from typing import NamedTuple

from planloop_contracts.agents import AgentRole
from planloop_contracts.commands import Command
from planloop_contracts.events import Origin
from planloop_contracts.goal import Goal
from planloop_contracts.inference import CallSummary
from planloop_contracts.jobs import Failed, JobId, Report, StepOutput
from planloop_contracts.task import Creator, Usage
from planloop_contracts.tool_calls import ToolCall


@dataclass(frozen=True)
class Create:
    goal: Goal
    origin: Origin
    traceparent: str
    created_by: Creator = "human"
    parent: str | None = None
    warnings: tuple[str, ...] = ()
    role: AgentRole = "admin"
    """The most that its agent may have."""


@dataclass(frozen=True)
class Reconsider:
    """Time passed, the fleet or the policy changed, or there is room."""


class Claim(NamedTuple):
    job: JobId
    token: str
    queue: str
    node: str


@dataclass(frozen=True)
class LeaseExpired:
    token: str


@dataclass(frozen=True)
class CallMade:
    call: CallSummary


@dataclass(frozen=True)
class ChildEnded:
    child: str
    outcome: StepOutput | Failed


@dataclass(frozen=True)
class ChildSpent:
    usage: Usage


@dataclass(frozen=True)
class ChildActed:
    child: str


@dataclass(frozen=True)
class ChildReadProtected:
    child: str


FromChild = ChildEnded | ChildSpent | ChildActed | ChildReadProtected
TaskMessage = Create | Reconsider | Command | Claim | Report | ToolCall | LeaseExpired | CallMade | FromChild
