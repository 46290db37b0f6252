"""Content by its SHA-256, in pieces."""

import hashlib
from collections.abc import Collection

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import PIECE_BYTES, Piece
from planloop_contracts.files import digest_of
from planloop_ledger.store.database import Pool


async def missing(pool: Pool, digests: Collection[str]) -> list[str]:
    """Asking about a blob keeps it from the collector for a while."""
    if not digests:
        return []
    rows = await pool.fetch(
        """UPDATE blobs SET touched_at = greatest(touched_at, now())
           WHERE digest IN (SELECT digest FROM blobs WHERE digest = ANY($1) ORDER BY digest FOR UPDATE)
           RETURNING digest""",
        list(digests),
    )
    return sorted(set(digests) - {row["digest"] for row in rows})


async def put(pool: Pool, pieces: list[Piece]) -> None:
    """The pieces of one blob come in order."""
    pieces = [piece for _, piece in sorted({(piece.digest, piece.index): piece for piece in pieces}.items())]
    complete = {piece.digest: piece for piece in pieces if (piece.index + 1) * PIECE_BYTES >= piece.size}
    async with pool.acquire() as connection, connection.transaction():
        await connection.execute(
            # An upload that was cut short, or whose content was wrong, must not spoil the next.
            """INSERT INTO blob_pieces SELECT * FROM unnest($1::text[], $2::int[], $3::bytea[])
               ON CONFLICT (digest, index) DO UPDATE SET data = excluded.data, stored_at = now()
               WHERE NOT EXISTS (SELECT FROM blobs WHERE blobs.digest = excluded.digest)""",
            *([getattr(piece, column) for piece in pieces] for column in ("digest", "index", "data")),
        )
        # A request that was sent again need not hash it all again.
        stored = await connection.fetch("SELECT digest FROM blobs WHERE digest = ANY($1)", list(complete))
        for last in map(complete.__getitem__, complete.keys() - {row["digest"] for row in stored}):
            if last.index == 0:
                actual = digest_of(last.data)
            else:
                hasher = hashlib.sha256()
                query = "SELECT data FROM blob_pieces WHERE digest = $1 ORDER BY index"
                async for row in connection.cursor(query, last.digest, prefetch=1):
                    hasher.update(row["data"])
                actual = hasher.hexdigest()
            if actual != last.digest:
                raise PlanloopError("bad_blob", f"the content sent as {last.digest} has another digest")
        await connection.execute(
            "INSERT INTO blobs SELECT * FROM unnest($1::text[], $2::bigint[]) ON CONFLICT DO NOTHING",
            list(complete),
            [piece.size for piece in complete.values()],
        )


async def get(pool: Pool, wanted: list[tuple[str, int]]) -> list[Piece]:
    """As many of the wanted pieces, from the front, as fit in one message."""
    rows = await pool.fetch(
        """SELECT digest, size, index, data FROM (
               SELECT digest, size, index, data, place,
                      sum(octet_length(data)) OVER (ORDER BY place) - octet_length(data) AS bytes_before
               FROM unnest($1::text[], $2::int[]) WITH ORDINALITY wanted (digest, index, place)
               LEFT JOIN blobs USING (digest) LEFT JOIN blob_pieces USING (digest, index)
           ) pieces WHERE bytes_before < $3 OR size IS NULL OR data IS NULL ORDER BY place""",
        [digest for digest, _ in wanted],
        [index for _, index in wanted],
        PIECE_BYTES,
    )
    if absent := [row["digest"] for row in rows if row["size"] is None or row["data"] is None]:
        raise PlanloopError("not_found", f"the ledger has no blob {absent[0]}")
    return [Piece.model_validate(dict(row)) for row in rows]


async def keep_for(pool: Pool, task_id: str, digests: Collection[str]) -> None:
    """Holds stored blobs as contents of the task's snapshot, unless the task is gone."""
    await pool.execute(
        "INSERT INTO task_blobs SELECT id, unnest($2::text[]) FROM tasks WHERE id = $1 ON CONFLICT DO NOTHING",
        task_id,
        list(digests),
    )


async def collect(pool: Pool) -> None:
    """Removes what was uploaded over a day ago and never used."""
    await pool.execute(
        """WITH gone AS (
               DELETE FROM blobs WHERE touched_at < now() - interval '1 day'
                   AND NOT EXISTS (SELECT FROM task_blobs WHERE task_blobs.digest = blobs.digest)
               RETURNING digest
           )
           DELETE FROM blob_pieces WHERE digest IN (SELECT digest FROM gone) OR (
               stored_at < now() - interval '1 day'
               AND NOT EXISTS (SELECT FROM blobs WHERE blobs.digest = blob_pieces.digest))"""
    )
