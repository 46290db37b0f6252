"""Replays stored tasks. One whose events cannot be replayed is set aside, and the others are not affected."""

from collections.abc import Sequence

import asyncpg

from planloop_contracts.base import PlanloopError
from planloop_contracts.events import Fact
from planloop_ledger.core.evolve import replay
from planloop_ledger.core.facts import NewFact
from planloop_ledger.core.state import TaskState
from planloop_ledger.store import damage, tasks
from planloop_ledger.store.database import DATABASE_ERRORS, Connection, Pool


async def stored_facts(
    database: Connection | Pool, task_ids: Sequence[str], through: int | None = None
) -> dict[str, list[Fact]]:
    """Leaves out the tasks that do not exist, and those that it sets aside."""
    try:
        return await tasks.facts_of(database, task_ids, through)
    except Exception as error:
        if isinstance(error, DATABASE_ERRORS) and not isinstance(error, asyncpg.DataCorruptedError):
            raise
        if len(task_ids) == 1:
            damage.report_task(task_ids[0], error)
            return {}
    found: dict[str, list[Fact]] = {}
    for task_id in task_ids:
        found |= await stored_facts(database, [task_id], through)
    return found


def replayed(task_id: str, facts: Sequence[Fact | NewFact]) -> TaskState | None:
    """None for a task that it sets aside."""
    try:
        for sequence, fact in enumerate(facts, 1):
            if (fact.subject, fact.sequence) != (task_id, sequence):
                raise LookupError(f"its event {sequence} is missing")
        return replay(facts)
    except Exception as error:
        damage.report_task(task_id, error)
        return None


async def stored_states(
    database: Connection | Pool, task_ids: Sequence[str], through: int | None = None
) -> dict[str, TaskState]:
    found = await stored_facts(database, task_ids, through)
    return {task_id: state for task_id, facts in found.items() if (state := replayed(task_id, facts))}


def absence_of(task_id: str) -> PlanloopError:
    """Why a task could not be loaded."""
    if message := damage.of_task(task_id):
        return PlanloopError("damaged", message)
    return PlanloopError("not_found", f"there is no task {task_id}")
