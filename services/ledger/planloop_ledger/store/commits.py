"""One batch's writes, as one statement, or with agents or conversations, as one transaction."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from planloop_contracts.events import Fact
from planloop_ledger.store import agents
from planloop_ledger.store.agents import AgentWrites
from planloop_ledger.store.database import Connection


class EventRow(NamedTuple):
    task_id: str | None
    sequence: int
    id: str
    type: str
    traceparent: str
    reply_to: str | None
    fact: str

    @classmethod
    def of(cls, fact: Fact, task_id: str | None, reply_to: str | None) -> "EventRow":
        return cls(task_id, fact.sequence, fact.id, fact.type, fact.traceparent, reply_to, fact.model_dump_json())


class TaskRow(NamedTuple):
    id: str
    parent: str | None
    project: str
    goal: bytes
    priority: int
    status: str
    settled: bool
    unpulled: bool
    created_at: datetime
    updated_at: datetime
    rated_good: bool | None


class StepRunRow(NamedTuple):
    task_id: str
    step_id: str
    plan_version: int
    tool: str | None
    outcome: str
    checked: bool
    seconds: float
    expected_seconds: float | None
    ended_at: datetime


@dataclass
class Writes:
    events: list[EventRow] = field(default_factory=list)
    tasks: dict[str, TaskRow] = field(default_factory=dict)
    step_runs: list[StepRunRow] = field(default_factory=list)
    blob_uses: set[tuple[str, str]] = field(default_factory=set)
    trust: dict[tuple[str, str], int] = field(default_factory=dict)
    agents: AgentWrites = field(default_factory=AgentWrites)


_COMMIT = """
WITH new_events AS (
    INSERT INTO events (task_id, sequence, id, type, traceparent, reply_to, fact)
    SELECT * FROM unnest($1::text[], $2::int[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[])
), changed_tasks AS (
    INSERT INTO tasks
    SELECT * FROM unnest($8::text[], $9::text[], $10::text[], $11::bytea[], $12::int[], $13::text[], $14::bool[],
                         $15::bool[], $16::timestamptz[], $17::timestamptz[], $18::bool[])
    ON CONFLICT (id) DO UPDATE SET status = excluded.status, settled = excluded.settled,
                                   unpulled = excluded.unpulled, updated_at = excluded.updated_at,
                                   rated_good = excluded.rated_good
), ended_steps AS (
    INSERT INTO step_runs
    SELECT * FROM unnest($19::text[], $20::text[], $21::int[], $22::text[], $23::text[], $24::bool[],
                         $25::float[], $26::float[], $27::timestamptz[])
), used_blobs AS (
    INSERT INTO task_blobs SELECT * FROM unnest($28::text[], $29::text[]) ON CONFLICT DO NOTHING
)
INSERT INTO trust SELECT * FROM unnest($30::text[], $31::text[], $32::int[])
ON CONFLICT (project, kind) DO UPDATE SET approvals = excluded.approvals
"""


async def commit(connection: Connection, writes: Writes) -> None:
    tables: list[tuple[list[tuple[object, ...]], int]] = [
        ([*writes.events], len(EventRow._fields)),
        ([*writes.tasks.values()], len(TaskRow._fields)),
        ([*writes.step_runs], len(StepRunRow._fields)),
        ([*writes.blob_uses], 2),
        ([(*key, count) for key, count in writes.trust.items()], 3),
    ]
    columns = [[row[i] for row in rows] for rows, width in tables for i in range(width)]
    if not writes.agents:
        await connection.execute(_COMMIT, *columns)
        return
    async with connection.transaction():
        await connection.execute(_COMMIT, *columns)
        await agents.write(connection, writes.agents)
