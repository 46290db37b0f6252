"""One batch's writes, as one statement, or with agents, conversations or manifests, as one transaction."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from itertools import count
from typing import NamedTuple

from planloop_contracts.events import Event, blobs_named_by
from planloop_contracts.files import Manifest
from planloop_ledger.core.facts import NewFact
from planloop_ledger.store import agents, snapshots
from planloop_ledger.store.agents import AgentWrites
from planloop_ledger.store.database import Connection


class EventRow(NamedTuple):
    """No field holds a line break, and an empty one is stored as null."""

    task_id: str
    sequence: int
    id: str
    type: str
    traceparent: str
    reply_to: str
    fact: str

    @classmethod
    def of(cls, fact: NewFact, task_id: str, reply_to: str | None) -> "EventRow":
        if snapshots.stored_apart(fact.data):
            fact = replace(fact, data=snapshots.with_snapshot(fact.data, {}))
        return cls(task_id, fact.sequence, fact.id, fact.data.TYPE, fact.traceparent, reply_to or "", fact.as_json())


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
    outcome: str | None
    parts_left: str | None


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
    snapshots: dict[str, Manifest] = field(default_factory=dict)
    trust: dict[tuple[str, str], int] = field(default_factory=dict)
    agents: AgentWrites = field(default_factory=AgentWrites)

    def hold_files(self, task_id: str, event: Event) -> None:
        """Keeps the contents that the event names for as long as its task needs them."""
        if files := snapshots.stored_apart(event):
            self.snapshots[task_id], event = files, snapshots.with_snapshot(event, {})
        self.blob_uses.update((task_id, digest) for digest in blobs_named_by(event))


class _Insert(NamedTuple):
    into: str
    types: str
    on_conflict: str = ""
    as_lines: bool = False
    """A column travels as one text, which spares asyncpg a slow look at each element of an array."""


_EVENTS = _Insert(f"events ({', '.join(EventRow._fields)})", "text int text text text text text", as_lines=True)
_TASKS = _Insert(
    f"tasks ({', '.join(TaskRow._fields)})",
    "text text text bytea int text bool bool timestamptz timestamptz bool text text",
    """ON CONFLICT (id) DO UPDATE SET status = excluded.status, settled = excluded.settled,
       unpulled = excluded.unpulled, updated_at = excluded.updated_at, rated_good = excluded.rated_good,
       outcome = excluded.outcome, parts_left = excluded.parts_left""",
)
_STEP_RUNS = _Insert("step_runs", "text text int text text bool float float timestamptz")
_BLOB_USES = _Insert("task_blobs", "text text", "ON CONFLICT DO NOTHING")
_TRUST = _Insert("trust", "text text int", "ON CONFLICT (project, kind) DO UPDATE SET approvals = excluded.approvals")


@cache
def _statement(*inserts: _Insert) -> str:
    """It takes one argument for each column."""
    numbers, parts = count(1), []
    for place, (into, types, on_conflict, as_lines) in enumerate(inserts):
        array = "string_to_array(${}, chr(10), '')::{}[]" if as_lines else "${}::{}[]"
        arrays = ", ".join(array.format(next(numbers), kind) for kind in types.split())
        parts.append(f"part{place} AS (INSERT INTO {into} SELECT * FROM unnest({arrays}) {on_conflict})")
    return f"WITH {', '.join(parts)} SELECT"


async def commit(connection: Connection, writes: Writes) -> None:
    rows: dict[_Insert, Collection[tuple[object, ...]]] = {
        _EVENTS: writes.events,
        _TASKS: writes.tasks.values(),
        _STEP_RUNS: writes.step_runs,
        _BLOB_USES: writes.blob_uses,
        _TRUST: [(*key, approvals) for key, approvals in writes.trust.items()],
    }
    # Postgres would open a table and its indexes even for no rows.
    statement = _statement(*filter(rows.get, rows))
    columns = [
        "\n".join(map(str, column)) if insert.as_lines else list(column)
        for insert, table in rows.items()
        for column in zip(*table, strict=True)
    ]
    if not (writes.agents or writes.snapshots):
        await connection.execute(statement, *columns)
        return
    async with connection.transaction():
        await connection.execute(statement, *columns)
        if writes.agents:
            await agents.write(connection, writes.agents)
        if writes.snapshots:
            await snapshots.write(connection, writes.snapshots)
