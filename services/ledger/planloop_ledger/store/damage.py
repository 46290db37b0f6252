"""Stored rows that cannot be read. Each is left as it is, passed over, and named in the log and by `doctor`."""

import json
import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

import asyncpg
from pydantic import ValidationError

from planloop_contracts.base import PlanloopError, describe_invalid
from planloop_contracts.task import TaskSummary
from planloop_ledger.store.database import Pool

log = logging.getLogger(__name__)
Row = TypeVar("Row")
Value = TypeVar("Value")
_TASK = "task "
found: dict[str, str] = {}
"""What the ledger has come across in this term, such as `the saved plan weekly`, and what to tell the user of each."""


def report(name: str, cause: Exception | str, remedy: str = "") -> PlanloopError:
    if isinstance(cause, Exception):
        cause = describe_invalid(cause) if isinstance(cause, ValidationError) else f"{type(cause).__name__}: {cause}"
    error = PlanloopError("damaged", f"{name} is damaged, and set aside ({cause[:300]}){remedy and f'. {remedy}'}")
    if found.get(name) != error.message:
        found[name] = error.message
        log.error("%s", error.message)
    return error


def forget(name: str) -> None:
    """It was replaced or deleted."""
    found.pop(name, None)


def readable(
    rows: Iterable[Row], read: Callable[[Row], Value], name: Callable[[Row], str], remedy: str = ""
) -> list[Value]:
    """What `read` makes of each row that it can read."""
    values = []
    for row in rows:
        try:
            values.append(read(row))
        except ValueError as error:
            report(name(row), error, remedy)
    return values


def report_task(task_id: str, cause: Exception | str) -> PlanloopError:
    return report(_TASK + task_id, cause, f"Its record is kept until you run `planloop delete {task_id}`")


def of_task(task_id: str) -> str | None:
    return found.get(_TASK + task_id) if found else None


def task_ids() -> list[str]:
    return [name.removeprefix(_TASK) for name in found if name.startswith(_TASK)]


async def forget_deleted_tasks(pool: Pool) -> None:
    if suspects := task_ids():
        for row in await pool.fetch("SELECT unnest($1::text[]) AS id EXCEPT SELECT id FROM tasks", suspects):
            forget(_TASK + row["id"])


def summaries(rows: Iterable[asyncpg.Record]) -> list[TaskSummary]:
    """Of rows of the table of tasks."""

    def read(row: asyncpg.Record) -> TaskSummary:
        left = json.loads(row["parts_left"] or "[]")
        return TaskSummary.model_validate({**row, "left": left, "damage": of_task(row["id"])})

    return readable(rows, read, lambda row: f"the list's entry for task {row['id']}")
