"""Letting go of the files' contents of ended tasks, while their records stay."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from planloop_ledger.store import snapshots
from planloop_ledger.store.database import Pool

Contents = Literal["changes", "none"]


async def candidates(pool: Pool, before: datetime, changes_before: datetime, *, exempt_too: bool) -> list[str]:
    """Top-level tasks that may have something to let go of, oldest first."""
    rows = await pool.fetch(
        """SELECT id FROM tasks
           WHERE settled AND parent IS NULL AND status IN ('completed', 'failed', 'cancelled') AND updated_at < $1
               AND (contents = 'all' OR contents = 'exempt' AND $3
                    OR contents = 'changes' AND NOT unpulled AND updated_at < $2)
           ORDER BY updated_at""",
        *(before, changes_before, exempt_too),
    )
    return [row["id"] for row in rows]


async def release(
    pool: Pool, root: str, family: list[str], left: Contents, kept: Collection[str], among: Collection[str] | None
) -> set[str]:
    """The family lets go of its manifests' contents, and of its other blobs `among` these or all, except `kept`.

    Returns the blobs that it let go of.
    """
    released = await snapshots.held_only_by(pool, family)
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute(
            """INSERT INTO task_blobs SELECT id, digest FROM tasks, blobs WHERE id = $1 AND digest = ANY($2)
               ON CONFLICT DO NOTHING""",
            *(root, list(kept)),
        )
        rows = await connection.fetch(
            """DELETE FROM task_blobs WHERE task_id = ANY($1) AND digest <> ALL($2)
                   AND ($3::text[] IS NULL OR digest = ANY($3)) RETURNING digest""",
            *(family, list(kept), None if among is None else list(among)),
        )
        await connection.execute("UPDATE tasks SET contents = $2 WHERE id = ANY($1)", family, left)
    return released | {row["digest"] for row in rows}
