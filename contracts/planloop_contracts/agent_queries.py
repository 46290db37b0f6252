"""What the ledger answers about agents, teams, conversations and projects."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from planloop_contracts.agents import Agent, Change, Entry, Kind, Team
from planloop_contracts.base import Id, Message, Problem
from planloop_contracts.conversations import Conversation, ConversationSummary
from planloop_contracts.endpoints import Endpoint, Nothing
from planloop_contracts.files import Manifest
from planloop_contracts.goal import Project
from planloop_contracts.task import Status


class AgentStatus(Agent):
    version: int
    """0 is the coordinator as packaged."""
    state: Literal["idle", "working", "error"]
    tasks: list[str] = []
    """Those that it is working on; in error, the one that failed."""
    error: Problem | None = None
    teams: list[str] = []


class RegistryView(Message):
    agents: list[AgentStatus]
    teams: list[Team]
    tools: list[Entry]


class ChangeRegistry(Message):
    change: Change
    actor: str


class EntryQuery(Message):
    kind: Kind
    name: Id


class Entries(Message):
    entries: list[Entry]


class Handover(Message):
    """A delegation or a message, with its reply."""

    task_id: str
    kind: Literal["delegation", "message"]
    sender: str | None
    """None for a task that no agent does."""
    recipient: str
    text: str
    status: Status
    reply: str | None
    created_at: datetime


class HandoverQuery(Message):
    team: Id | None = None
    agent: Id | None = None
    """The recipient."""
    limit: int = Field(50, ge=1, le=1000)


class Handovers(Message):
    handovers: list[Handover]


class ConversationQuery(Message):
    id: Id
    limit: int = Field(200, ge=1, le=100_000)
    """Of its latest turns."""


class ConversationsQuery(Message):
    project: Project | None = None
    limit: int = Field(50, ge=1, le=100_000)


class Conversations(Message):
    conversations: list[ConversationSummary]


class ProjectQuery(Message):
    project: Project


class ProjectView(Message):
    project: str
    conversations: list[ConversationSummary]
    teams: list[Team]
    """Those that have worked in it."""
    folders: dict[str, Manifest]
    """By `agents/NAME` or `teams/NAME`."""


GET_REGISTRY = Endpoint("query.registry", Nothing, RegistryView)
GET_ENTRIES = Endpoint("query.registry_versions", EntryQuery, Entries)
CHANGE_REGISTRY = Endpoint("command.change_registry", ChangeRegistry, Entries)
LIST_HANDOVERS = Endpoint("query.handovers", HandoverQuery, Handovers)
GET_CONVERSATION = Endpoint("query.conversation", ConversationQuery, Conversation)
LIST_CONVERSATIONS = Endpoint("query.conversations", ConversationsQuery, Conversations)
GET_PROJECT = Endpoint("query.project", ProjectQuery, ProjectView)
