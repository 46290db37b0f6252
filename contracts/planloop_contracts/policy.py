"""What people have decided beyond one task: saved plans, trust and schedules."""

from datetime import datetime

from pydantic import JsonValue

from planloop_contracts.base import Id, Message
from planloop_contracts.goal import Autonomy, Project
from planloop_contracts.plan import Plan
from planloop_contracts.task import Folder


class Grant(Message):
    """A person's standing approval of one version of a saved plan."""

    paths: list[str] = []
    hosts: list[str] = []
    actor: str


class SavedPlan(Message):
    name: Id
    version: int
    goal: str
    plan: Plan
    inputs: dict[str, JsonValue] = {}
    """Defaults."""
    project: Project | None = None
    """Where it is offered to goals that ask for the same job."""
    notes: list[str] = []
    """What saving it found that a person should know."""
    model_steps: list[str] = []
    """The steps that need a model."""
    grant: Grant | None = None


class Trust(Message):
    """How often in a row a person approved one kind of step in a project, and it then completed."""

    project: str
    kind: str
    approvals: int
    trusted: bool


class Schedule(Message):
    name: Id
    plan: Id
    cron: str
    timezone: str
    folder: Folder
    project: Project
    autonomy: Autonomy
    inputs: dict[str, JsonValue] = {}
    since: datetime
    """Runs that were due up to this time are dealt with."""
    rewinds: int = 0
    """How often `since` was found in the future, after a clock that was ahead, and set back."""
    last_task: str | None = None
    last_run: datetime | None = None
    last_error: str | None = None
