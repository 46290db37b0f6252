"""Knowledge: versioned records, found by their keys or their words."""

import asyncpg

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Record, RecordQuery
from planloop_contracts.words import terms_in
from planloop_ledger.store import damage
from planloop_ledger.store.database import Pool

_SAME = "(kind, project, key) = ($1, $2, $3)"


async def put(pool: Pool, record: Record) -> Record:
    place, document = (record.kind, record.project, record.key), record.model_dump_json()
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext($1::text || $2::text || $3::text))", *place)
        last = await connection.fetchrow(f"SELECT * FROM records WHERE {_SAME} AND newest", *place)
        if last and last["record"] == document:
            return _read(last)
        version = last["version"] + 1 if last else 1
        # Its writer could not read a damaged one, and so does not know its version.
        if record.version not in (0, version) and not (last and not damage.readable([last], _read, _named)):
            raise PlanloopError("stale_record", f"{record.key} has changed meanwhile")
        supersede = "UPDATE records SET newest = false" if record.history else "DELETE FROM records"
        await connection.execute(f"{supersede} WHERE {_SAME}", *place)
        try:
            row = await connection.fetchrow(
                """INSERT INTO records (kind, project, key, version, record, terms, task_id)
                   VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *""",
                *(*place, version, document, sorted(terms_in(record.text)), record.task_id),
            )
        except asyncpg.ForeignKeyViolationError:
            raise PlanloopError("not_found", f"there is no task {record.task_id}") from None
    assert row
    damage.forget(_named(row))
    return _read(row)


async def find(pool: Pool, query: RecordQuery) -> list[Record]:
    conditions, values = _matching(query)
    order = "stored_at DESC, version DESC"
    if query.text is not None:
        shared = f"(SELECT count(*) FROM unnest(terms) term WHERE term = ANY(${len(values)}))"
        order = f"{shared} / sqrt(cardinality(terms)) DESC, {order}"
    newest = "" if query.all_versions else "AND newest"
    sql = f"SELECT * FROM records WHERE {conditions} {newest} ORDER BY {order} LIMIT {query.limit:d}"
    return damage.readable(await pool.fetch(sql, *values), _read, _named)


async def delete(pool: Pool, query: RecordQuery) -> int:
    conditions, values = _matching(query)
    rows = await pool.fetch(f"DELETE FROM records WHERE {conditions} RETURNING kind, key", *values)
    for row in rows:
        damage.forget(_named(row))
    return len(rows)


def _matching(query: RecordQuery) -> tuple[str, list[object]]:
    """Only the conditions that are given, so that Postgres can use an index for each. The terms come last."""
    wanted = {
        "kind = ANY(${})": query.kinds,
        "project = ${}": query.project,
        "key = ${}": query.key,
        "starts_with(key, ${})": query.key_prefix,
        "task_id = ${}": query.task_id,
        "stored_at < ${}": query.before,
        "terms && ${}": None if query.text is None else sorted(terms_in(query.text)),
    }
    given = {condition: value for condition, value in wanted.items() if value is not None}
    return " AND ".join(condition.format(n) for n, condition in enumerate(given, 1)), list(given.values())


def _named(row: asyncpg.Record) -> str:
    return f"the {row['kind']} record {row['key']}"


def _read(row: asyncpg.Record) -> Record:
    stored = {"version": row["version"], "stored_at": row["stored_at"]}
    return Record.model_validate_json(row["record"]).model_copy(update=stored)
