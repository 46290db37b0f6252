"""Schedules, watches and their runs."""

from collections.abc import Iterable

import asyncpg
from pydantic import TypeAdapter

from planloop_contracts.base import PlanloopError
from planloop_contracts.triggers import STALE_RUN, Run, RunQuery, Schedule, Watch
from planloop_ledger.store import damage
from planloop_ledger.store.database import Connection, Pool

_TRIGGER: TypeAdapter[Schedule | Watch] = TypeAdapter(Schedule | Watch)
_KEPT_RUNS = 1000
"""Of a schedule. A watch keeps them all, since they tell which files it has done."""


async def load(database: Connection | Pool) -> dict[str, Schedule | Watch]:
    found = damage.readable(
        await database.fetch("SELECT name, schedule FROM schedules ORDER BY name"),
        lambda row: _TRIGGER.validate_json(row["schedule"]),
        lambda row: _named(row["name"]),
        "It does not run. Set it up again, or remove it",
    )
    return {trigger.name: trigger for trigger in found}


async def names(pool: Pool) -> list[str]:
    return [row["name"] for row in await pool.fetch("SELECT name FROM schedules")]


async def put(connection: Connection, trigger: Schedule | Watch) -> None:
    query = "INSERT INTO schedules VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET schedule = $2"
    await connection.execute(query, trigger.name, trigger.model_dump_json())
    damage.forget(_named(trigger.name))


async def delete(connection: Connection, name: str) -> None:
    await connection.execute("DELETE FROM schedules WHERE name = $1", name)
    damage.forget(_named(name))


async def put_run(connection: Connection, run: Run) -> None:
    """Takes a run's next revision, or the same one again."""
    number = await connection.fetchval(
        """INSERT INTO trigger_runs AS old
           SELECT $1, $2, coalesce(max(number), 0) + 1, $3, $4, $5, $6, $7, $8, $9 FROM trigger_runs WHERE trigger = $1
           ON CONFLICT (trigger, id) DO UPDATE
           SET (stamp, outputs, is_open, has_failed, revision, run) = ($4, $5, $6, $7, $8, $9)
           WHERE old.revision = $8 - 1 OR old.run = $9
           RETURNING number""",
        *(run.trigger, run.id, run.file.path if run.file else "", run.file and run.file.stamp, list(run.outputs)),
        *(not (run.has_ended and run.is_announced), run.state == "failed" and not run.is_dismissed),
        *(run.revision, run.model_dump_json()),
    )
    if number is None:
        raise PlanloopError(STALE_RUN, f"the run {run.id} has changed meanwhile")
    if run.file is None:
        query = "DELETE FROM trigger_runs WHERE trigger = $1 AND number <= $2"
        await connection.execute(query, run.trigger, number - _KEPT_RUNS)


async def open_runs(pool: Pool) -> list[Run]:
    return _readable(await pool.fetch("SELECT id, run FROM trigger_runs WHERE is_open ORDER BY number"))


async def find_runs(pool: Pool, query: RunQuery) -> list[Run]:
    wanted = {
        "trigger = ${}": query.trigger,
        "id = ${}": query.id,
        "path = ${}": query.path,
        "stamp = ${}": query.stamp,
        "outputs @> ${}": query.output and [query.output],
    }
    given = {condition: value for condition, value in wanted.items() if value is not None}
    conditions = [condition.format(number) for number, condition in enumerate(given, 1)]
    if query.failed:
        later = "SELECT FROM trigger_runs WHERE (trigger, path) = (this.trigger, this.path) AND number > this.number"
        conditions.append(f"has_failed AND NOT EXISTS ({later})")
    sql = f"SELECT id, run FROM trigger_runs this WHERE {' AND '.join(conditions)} ORDER BY number DESC"
    return _readable(await pool.fetch(f"{sql} LIMIT {query.limit:d}", *given.values()))


def _readable(rows: Iterable[asyncpg.Record]) -> list[Run]:
    return damage.readable(rows, lambda row: Run.model_validate_json(row["run"]), lambda row: f"the run {row['id']}")


def _named(name: str) -> str:
    return f"the schedule or watch {name}"
