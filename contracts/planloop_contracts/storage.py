"""Requests about what the ledger keeps: pruning files' contents, and news of deleted tasks."""

from pydantic import NonNegativeFloat

from planloop_contracts.base import Message
from planloop_contracts.endpoints import Endpoint

TASKS_DELETED = "planning.fleet.tasks_deleted"
"""Says only that some were. Whoever holds something of a task then asks FIND_DELETED."""


class TaskIds(Message):
    task_ids: list[str]


class Prune(Message):
    days: NonNegativeFloat | None = None
    """Tasks that changed within this long stay whole. By default, the setting `undo_days`."""


class Pruned(Message):
    tasks: int
    freed_bytes: int
    stored_bytes: int


FIND_DELETED = Endpoint("worker.find_deleted", TaskIds, TaskIds)
PRUNE = Endpoint("command.prune", Prune, Pruned)
