"""Which blobs a task holds."""

from collections.abc import Collection

from planloop_ledger.store.database import Pool


async def held_by(pool: Pool, task_id: str, digests: Collection[str]) -> set[str]:
    """Those of the digests that it holds."""
    query = "SELECT digest FROM task_blobs WHERE task_id = $1 AND digest = ANY($2)"
    return {row["digest"] for row in await pool.fetch(query, task_id, list(digests))}
