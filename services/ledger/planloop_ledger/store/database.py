"""Connections to Postgres, the leader's lock, and migrations."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import TYPE_CHECKING, TypeAlias

import asyncpg

from planloop_contracts.base import PlanloopError

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[asyncpg.Record]
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
else:
    Connection, Pool = asyncpg.Connection, asyncpg.Pool

DATABASE_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
LOCK_SECONDS = 6
"""Postgres ends a leader's session, and so frees its lock, after this much silence."""
_LEADER_LOCK = int.from_bytes(b"planloop") >> 1


def disk_full() -> PlanloopError:
    return PlanloopError("disk_full", "the ledger's disk is full. Nothing is lost: free some space, and it goes on")


def as_refusal(error: BaseException) -> PlanloopError:
    if isinstance(error, asyncpg.DataError):
        return PlanloopError("bad_input", f"the ledger cannot store or look up this value: {error}")
    if isinstance(error, asyncpg.DiskFullError) or "No space left" in str(error):
        return disk_full()
    return PlanloopError("unavailable", f"the ledger cannot use Postgres ({error}); see `planloop doctor`")


async def open_pool(dsn: str) -> Pool:
    async def keep_session(_: object) -> None:
        """Nothing changes a session's state, so the pool need not spend a round trip on resetting it."""

    return await asyncpg.create_pool(
        dsn, min_size=0, max_size=4, max_inactive_connection_lifetime=30, reset=keep_session
    )


@asynccontextmanager
async def leader_session(dsn: str) -> AsyncIterator[Connection | None]:
    """The one session that may write events, or None while another ledger has it.

    Commits go through the session that holds the lock, so a deposed ledger has no way to make one.
    """
    timeouts = dict.fromkeys(("idle_session_timeout", "idle_in_transaction_session_timeout"), f"{LOCK_SECONDS}s")
    connection = await asyncpg.connect(dsn, timeout=10, server_settings=timeouts)
    try:
        if await take_lead(connection):
            await migrate(connection)
            yield connection
        else:
            yield None
    finally:
        connection.terminate()


async def take_lead(connection: Connection) -> bool:
    return bool(await connection.fetchval("SELECT pg_try_advisory_lock($1)", _LEADER_LOCK))


async def migrate(connection: Connection, only: Collection[str] | None = None) -> None:
    scripts = sorted((files("planloop_ledger.store") / "migrations").iterdir(), key=lambda script: script.name)
    async with connection.transaction():
        await connection.execute("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY)")
        applied = {row["name"] for row in await connection.fetch("SELECT name FROM migrations")}
        if applied.union(only or ()) - {script.name for script in scripts}:
            raise PlanloopError("newer_database", "this database was made by a newer planloop; upgrade planloop")
        for script in scripts:
            if script.name not in applied and (only is None or script.name in only):
                await connection.execute(script.read_text(encoding="utf-8"))
                await connection.execute("INSERT INTO migrations VALUES ($1)", script.name)
