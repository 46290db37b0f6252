"""Requests about what the ledger keeps: pruning files' contents, and news of deleted tasks."""

from pydantic import NonNegativeFloat

from planloop_contracts.base import Message
from planloop_contracts.endpoints import Endpoint
from planloop_contracts.events import StepReported, TaskCreated
from planloop_contracts.jobs import StepOutput

TASKS_DELETED = "planning.fleet.tasks_deleted"
"""Says only that some were. Whoever holds something of a task then asks FIND_DELETED."""


class TaskIds(Message):
    task_ids: list[str]


class Prune(Message):
    days: NonNegativeFloat
    """Tasks that changed within this long stay whole."""


class Pruned(Message):
    tasks: int
    freed_bytes: int
    stored_bytes: int


FIND_DELETED = Endpoint("worker.find_deleted", TaskIds, TaskIds)
PRUNE = Endpoint("command.prune", Prune, Pruned)


def outputs_in(event: object) -> list[StepOutput]:
    """What a step reported, or what a new task took over from another."""
    if type(event) is TaskCreated:
        return [*event.origin.carried.values(), *event.origin.recorded.values()]
    return [event.output] if type(event) is StepReported else []
