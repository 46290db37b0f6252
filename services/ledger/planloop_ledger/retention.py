"""What the ledger lets go of: deleted and expired tasks, and contents that nothing uses."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Nothing
from planloop_contracts.files import digests_in
from planloop_contracts.storage import TASKS_DELETED
from planloop_ledger.core.state import TaskState
from planloop_ledger.engine.batch import Batch
from planloop_ledger.engine.term import Term
from planloop_ledger.store import blobs, tasks
from planloop_ledger.store.database import Pool
from planloop_runtime.bus.connection import Bus
from planloop_runtime.settings import Settings

_CLEAN_SECONDS = 60
_DELETIONS_AT_ONCE = 100
Deleted = list[str]


async def delete(term: Term, task_ids: list[str]) -> list[str]:
    """For a batch that runs alone. Its caller passes what this returns to `clear_away`, outside the loop."""
    deleted = await tasks.delete(term.connection, task_ids)
    for task_id in deleted:
        term.drop(task_id)
    return deleted


async def clear_away(bus: Bus, pool: Pool, deleted: list[str]) -> None:
    if deleted:
        await bus.publish(TASKS_DELETED, Nothing())


async def require_contents(pool: Pool, source: TaskState) -> None:
    """Refuses to start again from a task whose files were pruned."""
    snapshot = source.origin.snapshot
    if absent := set(await blobs.missing(pool, digests_in(snapshot.values()))):
        path = next(path for path, entry in snapshot.items() if entry.digest in absent)
        raise PlanloopError("not_found", f"{path}, as task {source.id} saw it, was pruned to save disk")


async def keep_forever(settings: Settings, bus: Bus, term: Term, pool: Pool) -> None:
    days = settings.retention_days

    async def delete_expired(_: Batch) -> list[str]:
        cutoff = datetime.now(UTC) - timedelta(days=days or 0)
        return await delete(term, await tasks.ended_before(term.connection, cutoff, _DELETIONS_AT_ONCE))

    while True:
        with suppress(PlanloopError):
            while days and (deleted := await term.run(delete_expired, alone=True)):
                await clear_away(bus, pool, deleted)
        await blobs.collect(pool)
        await asyncio.sleep(_CLEAN_SECONDS if days else _CLEAN_SECONDS * 60)
