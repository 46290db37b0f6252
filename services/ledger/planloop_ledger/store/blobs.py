"""Content by its SHA-256. A large blob is a row of small ones, which it may share with others."""

import asyncio
import hashlib
import time
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import PIECE_BYTES, Piece
from planloop_contracts.files import digest_of
from planloop_ledger.store.database import Pool
from planloop_runtime.pieces import BUNDLE_BYTES, PIECE_OVERHEAD_BYTES, unpack

UNUSED_FOR = timedelta(hours=1)
"""How long an upload may wait for the task or the step's report that will use it."""
_FORMAT_1_PIECE_BYTES = 4 * 2**20
_PARTS_AT_ONCE = 64
_REMOVALS_AT_ONCE = 2000
_PARTS = "SELECT encode(substring(parts FROM generate_series(1, octet_length(parts), 32) FOR 32), 'hex')"
_IN_USE = f"""
    SELECT digest FROM task_blobs
    UNION ALL {_PARTS} FROM blobs WHERE parts IS NOT NULL
    UNION ALL SELECT encode(unnest(digests), 'hex') FROM snapshot_pages WHERE id IN (
        SELECT unnest(pages) FROM snapshots WHERE id IN (
            SELECT snapshot FROM task_snapshots JOIN tasks ON id = task_id WHERE contents = 'all'))"""

_wanted_at: dict[str, float] = {}
"""When this process last told somebody that a blob is stored. In Postgres, each task would rewrite a row per file."""
_removing = asyncio.Lock()


async def missing(pool: Pool, digests: Collection[str], *, keep: bool = True) -> list[str]:
    """With `keep`, the others are safe from removal for a while."""
    if not digests:
        return []
    if keep:
        await _want(digests)
    query = "SELECT sought FROM unnest($1::text[]) sought WHERE NOT EXISTS (SELECT FROM blobs WHERE digest = sought)"
    return sorted({row[0] for row in await pool.fetch(query, list(digests))})


async def put(pool: Pool, pieces: list[Piece]) -> None:
    """Stores each as a blob, once its digest is verified. A large blob's parts come with it or before it."""
    await _want(piece.digest for piece in pieces)
    # In one order, so that two uploads of the same files cannot deadlock.
    if small := [piece for _, piece in sorted({each.digest: each for each in pieces if not each.parts}.items())]:
        sizes = await asyncio.to_thread(lambda: [_verified_size(piece) for piece in small])
        await pool.execute(
            """WITH sent AS (
                   SELECT * FROM unnest($1::text[], $2::bigint[], $3::bytea[], $4::bool[]) _ (digest, size, data, zstd)
               ), new AS (INSERT INTO blobs SELECT digest, size FROM sent ON CONFLICT DO NOTHING RETURNING digest)
               INSERT INTO blob_pieces SELECT digest, 0, data, zstd FROM sent JOIN new USING (digest)""",
            [piece.digest for piece in small],
            sizes,
            [piece.packed for piece in small],
            [piece.compressed for piece in small],
        )
    for large in pieces:
        if large.parts and await missing(pool, [large.digest]):
            await _join(pool, large)


async def get(pool: Pool, wanted: list[tuple[str, int]]) -> list[Piece]:
    """As many of the wanted pieces, from the front, as fit in one message."""
    rows = await pool.fetch(
        """SELECT digest, index, count, packed, compressed FROM (
               SELECT wanted.*, data AS packed, compressed,
                      coalesce(octet_length(parts) / 32, greatest(1, (size + $5 - 1) / $5)) AS count,
                      sum(octet_length(data) + $4) OVER (ORDER BY place) AS bytes
               FROM unnest($1::text[], $2::int[]) WITH ORDINALITY wanted (digest, index, place)
               LEFT JOIN blobs USING (digest)
               LEFT JOIN LATERAL (
                   SELECT data, compressed FROM blob_pieces piece
                   WHERE piece.index = CASE WHEN parts IS NULL THEN wanted.index ELSE 0 END AND piece.digest =
                       coalesce(encode(substring(parts FROM 32 * wanted.index + 1 FOR 32), 'hex'), blobs.digest)
                   LIMIT 1
               ) piece ON true
           ) pieces WHERE bytes <= $3 OR place = 1 OR packed IS NULL ORDER BY place""",
        [digest for digest, _ in wanted],
        [index for _, index in wanted],
        *(BUNDLE_BYTES, PIECE_OVERHEAD_BYTES, _FORMAT_1_PIECE_BYTES),
    )
    if any(row["packed"] is None for row in rows):
        raise pruned("a file that this needs")
    return [Piece.model_validate(dict(row)) for row in rows]


def pruned(what: str) -> PlanloopError:
    return PlanloopError(
        "not_found",
        f"{what} is no longer stored: its content was pruned to save disk (see max_stored_bytes and undo_days), "
        "or its task was deleted",
    )


async def keep_for(pool: Pool, task_id: str, digests: Collection[str]) -> None:
    """Holds stored blobs as contents of the task's snapshot, unless the task is gone."""
    await pool.execute(
        "INSERT INTO task_blobs SELECT id, unnest($2::text[]) FROM tasks WHERE id = $1 ON CONFLICT DO NOTHING",
        task_id,
        list(digests),
    )


async def stored_bytes(pool: Pool) -> int:
    return int(await pool.fetchval("SELECT coalesce(sum(octet_length(data)), 0) FROM blob_pieces"))


async def collect(pool: Pool) -> None:
    """Removes what nothing uses, such as the parts of an upload that was cut off."""
    since = datetime.now(UTC) - UNUSED_FOR
    await remove_unused(pool, None, since)
    for digest in [digest for digest, at in _wanted_at.items() if at < since.timestamp()]:
        del _wanted_at[digest]


async def remove_unused(pool: Pool, among: Collection[str] | None, since: datetime) -> None:
    """Spares a blob that was uploaded or asked about after `since`: it may be about to serve a new task."""
    while among is None or among:
        candidates = "SELECT digest FROM blobs WHERE touched_at <= $1 AND ($2::text[] IS NULL OR digest = ANY($2))"
        rows = await pool.fetch(f"{candidates} EXCEPT ({_IN_USE})", since, None if among is None else list(among))
        among = set()
        for start in range(0, len(rows), _REMOVALS_AT_ONCE):
            among |= await _remove(pool, [row[0] for row in rows[start : start + _REMOVALS_AT_ONCE]], since)


async def _remove(pool: Pool, digests: list[str], since: datetime) -> set[str]:
    """Returns the parts of those that were large."""
    async with _removing:
        parts = await pool.fetch(
            f"""WITH gone AS (DELETE FROM blobs WHERE digest = ANY($1) RETURNING digest, parts),
                pieces AS (DELETE FROM blob_pieces WHERE digest IN (SELECT digest FROM gone))
                {_PARTS} FROM gone""",
            [digest for digest in digests if _wanted_at.get(digest, 0) <= since.timestamp()],
        )
    return {row[0] for row in parts}


async def _want(digests: Iterable[str]) -> None:
    async with _removing:
        _wanted_at.update(dict.fromkeys(digests, time.time()))


def _verified_size(piece: Piece) -> int:
    data = unpack(piece.packed, piece.compressed)
    if len(data) > PIECE_BYTES or digest_of(data) != piece.digest:
        raise _wrong_digest(piece)
    return len(data)


async def _join(pool: Pool, large: Piece) -> None:
    await _want(large.parts)
    hasher, size = hashlib.sha256(), 0

    def take(packed: Iterable[tuple[bytes, bool]]) -> None:
        nonlocal size
        for piece in packed:
            hasher.update(data := unpack(*piece))
            size += len(data)

    hashing = asyncio.create_task(asyncio.sleep(0))
    for start in range(0, len(large.parts), _PARTS_AT_ONCE):
        parts = large.parts[start : start + _PARTS_AT_ONCE]
        rows = await pool.fetch(
            """SELECT digest, data, compressed FROM blobs JOIN blob_pieces USING (digest)
               WHERE digest = ANY($1) AND size <= $2""",
            parts,
            PIECE_BYTES,
        )
        found = {digest: (data, compressed) for digest, data, compressed in rows}
        await hashing
        if found.keys() != set(parts):
            raise PlanloopError("not_found", "the ledger lacks a part of this upload, which took too long; try again")
        hashing = asyncio.create_task(asyncio.to_thread(take, [found[part] for part in parts]))
    await hashing
    if size <= PIECE_BYTES or hasher.hexdigest() != large.digest:
        raise _wrong_digest(large)
    await pool.execute(
        "INSERT INTO blobs (digest, size, parts) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        *(large.digest, size, bytes.fromhex("".join(large.parts))),
    )


def _wrong_digest(piece: Piece) -> PlanloopError:
    return PlanloopError("bad_blob", f"the content sent as {piece.digest} has another digest")
