"""Migrations, backups and restores, for commands that run apart from a ledger.

A backup holds each table in Postgres's text format, so it needs no `pg_dump` and suits any version of the server.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from zipfile import ZipFile

import asyncpg

from planloop_contracts.base import PlanloopError
from planloop_contracts.events import ChangesPulled, StepEvent
from planloop_ledger.store.database import DATABASE_ERRORS, Connection, as_refusal, migrate, take_lead

_CONTENTS = "ledger/contents.json"
_START_TRIES = 600
# Those that others refer to come first.
_TABLES = (
    *("tasks", "events", "outbox", "blobs", "blob_pieces", "task_blobs", "model_calls", "step_runs", "records"),
    *("tools", "saved_plans", "schedules", "trust", "registry", "folders", "task_parties", "tokens", "bookmarks"),
    *("snapshot_pages", "snapshots", "task_snapshots", "trigger_runs"),
)
_USERS_TABLES = ("events", "records", "saved_plans", "schedules", "registry")
_NUMBERED = ("events", "model_calls")


async def prepare(dsn: str) -> bool:
    """Migrates, unless a ledger is active: then the next one to take over does."""
    async with _session(dsn) as connection:
        if is_free := await take_lead(connection):
            await migrate(connection)
        return is_free


async def dump(dsn: str, archive: ZipFile) -> int:
    """One moment of the database, while the ledger goes on. Returns the number of tasks."""
    async with _session(dsn) as connection:
        is_new = not await connection.fetchval("SELECT to_regclass('migrations')")
    if is_new:
        await prepare(dsn)
    async with _session(dsn) as connection, connection.transaction(isolation="repeatable_read", readonly=True):
        migrations = [row["name"] for row in await connection.fetch("SELECT name FROM migrations ORDER BY name")]
        tables = await _existing(connection)
        archive.writestr(_CONTENTS, json.dumps({"migrations": migrations, "tables": tables}))
        for table in tables:
            with archive.open(f"ledger/{table}.tsv", "w", force_zip64=True) as file:
                await connection.copy_from_table(table, output=file)  # type: ignore[arg-type]
        return int(await connection.fetchval("SELECT count(*) FROM tasks"))


async def load(dsn: str, archive: ZipFile) -> int:
    """All or nothing, into a database with none of a user's work. Returns the number of tasks that have not ended."""
    contents = json.loads(archive.read(_CONTENTS))
    async with _session(dsn) as connection, connection.transaction():
        if not await take_lead(connection):
            raise PlanloopError("not_empty", "a ledger is using this database; stop every ledger, then restore")
        for table in await _existing(connection):
            if table in _USERS_TABLES and await connection.fetchval(f"SELECT EXISTS (SELECT FROM {table})"):
                raise PlanloopError("not_empty", "the ledger already holds work; restore into a new home or database")
        await connection.execute(f"DROP TABLE IF EXISTS migrations, {', '.join(_TABLES)}")
        await migrate(connection, contents["migrations"])
        tables = [table for table in _TABLES if table in contents["tables"]]
        await connection.execute(f"TRUNCATE {', '.join(tables)}")
        for table in tables:
            with archive.open(f"ledger/{table}.tsv") as file:
                await connection.copy_to_table(table, source=file)  # type: ignore[arg-type]
        for table in _NUMBERED:
            sequence = f"pg_get_serial_sequence('{table}', 'position')"
            floor = "(SELECT greatest(max(published), (SELECT max(position) FROM bookmarks), 1) FROM outbox)"
            await connection.execute(f"SELECT setval({sequence}, greatest(max(position), {floor})) FROM {table}")
        await migrate(connection)
        unended = "SELECT count(*) FROM tasks WHERE status NOT IN ('completed', 'failed', 'cancelled')"
        return int(await connection.fetchval(unended))


async def node_names(dsn: str) -> tuple[set[str], set[str]]:
    """The nodes that tasks' and schedules' folders are on, and those that have run a step."""
    folders = """SELECT substring(fact FROM $1) FROM events WHERE sequence = 1 OR type = $2
                 UNION SELECT substring(schedule FROM $1) FROM schedules"""
    steps = "SELECT DISTINCT substring(fact FROM $1) FROM events WHERE type = $2"
    node = '"node":"([A-Za-z0-9_-]+)"'
    async with _session(dsn) as connection:
        of_folders = await connection.fetch(folders, f'"folder":[{{]{node}', ChangesPulled.TYPE)
        of_steps = await connection.fetch(steps, node, StepEvent.TYPE)
    return {name for (name,) in of_folders if name}, {name for (name,) in of_steps if name}


async def _existing(connection: Connection) -> list[str]:
    return [table for table in _TABLES if await connection.fetchval("SELECT to_regclass($1)", table)]


@asynccontextmanager
async def _session(dsn: str) -> AsyncIterator[Connection]:
    try:
        connection = await _connect(dsn)
        try:
            yield connection
        finally:
            connection.terminate()
    except DATABASE_ERRORS as error:
        raise as_refusal(error) from None


async def _connect(dsn: str) -> Connection:
    """The server may have been started just now."""
    for _ in range(_START_TRIES):
        try:
            return await asyncpg.connect(dsn, timeout=10)
        except (ConnectionError, asyncpg.CannotConnectNowError):
            await asyncio.sleep(0.1)
    return await asyncpg.connect(dsn, timeout=10)
