"""What people have decided beyond one task: saved plans and trust."""

from pydantic import JsonValue

from planloop_contracts.base import Id, Message
from planloop_contracts.goal import Project
from planloop_contracts.plan import Plan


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
