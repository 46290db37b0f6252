"""Reading tasks' events and records, and deleting them."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

from planloop_contracts.endpoints import ListQuery
from planloop_contracts.events import Fact
from planloop_contracts.improvement import REPLAY_PROJECT
from planloop_contracts.inference import CallRecord
from planloop_contracts.task import TaskSummary
from planloop_ledger.store import damage, snapshots
from planloop_ledger.store.database import Connection, Pool

_ENDED = "status IN ('completed', 'failed', 'cancelled')"
_LAST = 2**31 - 1


class Outgoing(NamedTuple):
    position: int
    id: str
    type: str
    traceparent: str
    reply_to: str | None
    fact: str


class Deleted(NamedTuple):
    task_ids: list[str]
    blobs: set[str]
    """Those that they held, which other tasks may hold too."""
    last_change: datetime | None


async def facts_of(
    database: Connection | Pool, task_ids: Collection[str], through: int | None = None
) -> dict[str, list[Fact]]:
    found: dict[str, list[Fact]] = {}
    query = """SELECT task_id, fact, CASE sequence WHEN 1 THEN (
                   SELECT snapshot FROM task_snapshots WHERE task_snapshots.task_id = events.task_id) END
               FROM events WHERE task_id = ANY($1) AND sequence <= $2 ORDER BY task_id, sequence"""
    rows = await database.fetch(query, list(task_ids), min(through or _LAST, _LAST)) if task_ids else []
    for task_id, written, snapshot in rows:
        fact = Fact.model_validate_json(written)
        if snapshot:
            files = await snapshots.read(database, snapshot)
            fact = fact.model_copy(update={"data": snapshots.with_snapshot(fact.data, files)})
        found.setdefault(task_id, []).append(fact)
    return found


async def under_way(connection: Connection) -> list[str]:
    query = f"SELECT id FROM tasks WHERE NOT settled AND status <> 'pending' AND NOT {_ENDED} ORDER BY created_at"
    return [row["id"] for row in await connection.fetch(query)]


async def backlog(connection: Connection, *, ended: bool, skip: Collection[str], limit: int) -> list[str]:
    """Tasks that wait to begin, or that have ended and wait to be evaluated."""
    waits = _ENDED if ended else "status = 'pending'"
    query = f"SELECT id FROM tasks WHERE NOT settled AND {waits} AND id <> ALL($1) ORDER BY priority DESC, created_at"
    return [row["id"] for row in await connection.fetch(f"{query} LIMIT $2", list(skip), limit)]


async def summaries(pool: Pool, query: ListQuery) -> list[TaskSummary]:
    rows = await pool.fetch(
        """SELECT id, goal, status, project, parent, created_at, updated_at, unpulled, outcome, parts_left FROM tasks
           WHERE ($1::text IS NULL OR status = $1) AND (project = $2 OR $2::text IS NULL AND project <> $4)
           ORDER BY created_at DESC LIMIT $3""",
        query.status,
        query.project,
        query.limit,
        REPLAY_PROJECT,
    )
    return damage.summaries(rows)


async def unpublished(pool: Pool, after: int, limit: int) -> list[Outgoing]:
    query = f"SELECT {', '.join(Outgoing._fields)} FROM events WHERE position > $1 ORDER BY position LIMIT $2"
    return list(map(Outgoing._make, await pool.fetch(query, after, limit)))


async def published_through(pool: Pool) -> int:
    return int(await pool.fetchval("SELECT published FROM outbox"))


async def mark_published(pool: Pool, position: int) -> None:
    await pool.execute("UPDATE outbox SET published = $1", position)


async def put_call(pool: Pool, record: CallRecord) -> None:
    call = record.summary
    await pool.execute(
        """INSERT INTO model_calls (id, task_id, step_id, role, executor, model, outcome, prompt_tokens, reply_tokens,
                                    seconds, cost, ended_at, record)
           SELECT $1, id, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13 FROM tasks WHERE id = $2
           ON CONFLICT DO NOTHING""",
        *(call.call_id, record.task_id, call.step_id, call.role, call.executor, call.model, call.outcome),
        *(call.prompt_tokens, call.reply_tokens, call.seconds, call.cost, datetime.now(UTC)),
        record.model_dump_json(),
    )


async def calls_of(pool: Pool, task_id: str) -> list[CallRecord]:
    rows = await pool.fetch("SELECT record FROM model_calls WHERE task_id = $1 ORDER BY position", task_id)
    name = f"a model call of task {task_id}"
    return damage.readable(rows, lambda row: CallRecord.model_validate_json(row["record"]), lambda _: name)


async def ended_before(connection: Connection, time: datetime, limit: int) -> list[str]:
    """Leaves out those with changes that are not, or not all, written back."""
    query = f"SELECT id FROM tasks WHERE {_ENDED} AND parent IS NULL AND NOT unpulled AND updated_at < $1 LIMIT $2"
    return [row["id"] for row in await connection.fetch(query, time, limit)]


async def families(database: Connection | Pool, task_ids: list[str]) -> list[str]:
    """These tasks, and all below them."""
    rows = await database.fetch(
        """WITH RECURSIVE family AS (
               SELECT id FROM tasks WHERE id = ANY($1)
               UNION SELECT child.id FROM tasks child JOIN family ON child.parent = family.id
           ) SELECT id FROM family""",
        task_ids,
    )
    return [row["id"] for row in rows]


async def delete(connection: Connection, task_ids: list[str]) -> Deleted:
    """Deletes these tasks and their children. Their blobs stay, since finding the unused ones can take a while."""
    if not (family := await families(connection, task_ids)):
        return Deleted([], set(), None)
    async with connection.transaction():
        blobs = await snapshots.held_only_by(connection, family)
        await snapshots.delete(connection, family)
        uses = await connection.fetch("DELETE FROM task_blobs WHERE task_id = ANY($1) RETURNING digest", family)
        last_change = await connection.fetchval(
            """WITH facts AS (DELETE FROM events WHERE task_id = ANY($1)),
               runs AS (DELETE FROM step_runs WHERE task_id = ANY($1)),
               calls AS (DELETE FROM model_calls WHERE task_id = ANY($1)),
               gone AS (DELETE FROM tasks WHERE id = ANY($1) RETURNING updated_at)
               SELECT max(updated_at) FROM gone""",
            family,
        )
    return Deleted(family, blobs | {row["digest"] for row in uses}, last_change)


async def absent(pool: Pool, task_ids: list[str]) -> list[str]:
    return [row[0] for row in await pool.fetch("SELECT unnest($1::text[]) EXCEPT SELECT id FROM tasks", task_ids)]


async def count_unsettled(pool: Pool) -> dict[str, int]:
    rows = await pool.fetch("SELECT status, count(*) FROM tasks WHERE NOT settled GROUP BY status")
    return {row["status"]: row["count"] for row in rows}
