"""Manifests, cut into pages that tasks share, so that a folder's unchanged files cost a task nothing.

A page ends after a path with a certain hash. So a file that is added, changed or removed alters only its own page.
"""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from uuid import UUID
from zlib import crc32

from pydantic import TypeAdapter

from planloop_contracts.events import Event, TaskCreated
from planloop_contracts.files import FileEntry, Manifest, digests_in
from planloop_ledger.store.database import Connection, Pool

_MOST_IN_AN_EVENT = 8
_USUAL_PAGE, _LONGEST_PAGE = 32, 128
_PAGES_AT_ONCE = 100
_CACHED_PAGES = 8000
_ENTRIES = TypeAdapter(dict[str, FileEntry])
_cache: OrderedDict[UUID, Manifest] = OrderedDict()
"""Pages never change, and every look at an ended task reads its manifest."""


class _Page(NamedTuple):
    id: UUID
    files: Manifest
    written: bytes


def stored_apart(event: Event) -> Manifest | None:
    """The manifest of an event that is stored without it."""
    if type(event) is TaskCreated and len(event.origin.snapshot) > _MOST_IN_AN_EVENT:
        return event.origin.snapshot
    return None


def with_snapshot(event: object, files: Manifest) -> TaskCreated:
    assert type(event) is TaskCreated
    return event.model_copy(update={"origin": event.origin.model_copy(update={"snapshot": files})})


async def write(connection: Connection, manifests: Mapping[str, Manifest]) -> None:
    """Stores each task's manifest. The caller holds a transaction."""
    rows: list[tuple[str, UUID]] = []
    previous = None
    for task_id, files in manifests.items():
        # The children of one step come together, with the same files.
        rows.append((task_id, rows[-1][1] if files == previous else await _write_one(connection, files)))
        previous = files
    await connection.executemany("INSERT INTO task_snapshots VALUES ($1, $2)", rows)


async def read(database: Connection | Pool, snapshot: UUID) -> Manifest:
    """Raises a LookupError or a ValueError if it is damaged."""
    if (ids := await database.fetchval("SELECT pages FROM snapshots WHERE id = $1", snapshot)) is None:
        raise LookupError(f"the manifest {snapshot} is missing")
    pages = {page: _cache[page] for page in ids if page in _cache}
    absent = [page for page in ids if page not in pages]
    for start in range(0, len(absent), _PAGES_AT_ONCE):
        query = "SELECT id, entries FROM snapshot_pages WHERE id = ANY($1)"
        for page, entries in await database.fetch(query, absent[start : start + _PAGES_AT_ONCE]):
            pages[page] = _ENTRIES.validate_json(entries)
    files: Manifest = {}
    for page in ids:
        files |= _remembered(page, pages[page])
    return files


async def held_only_by(database: Connection | Pool, task_ids: list[str]) -> set[str]:
    """The blobs in those of these tasks' manifests whose contents no other task holds."""
    rows = await database.fetch(
        """SELECT DISTINCT encode(unnest(digests), 'hex') FROM snapshot_pages WHERE id IN (
               SELECT unnest(pages) FROM snapshots WHERE id IN (
                   SELECT snapshot FROM task_snapshots WHERE task_id = ANY($1)
                   EXCEPT SELECT snapshot FROM task_snapshots JOIN tasks ON id = task_id
                          WHERE contents = 'all' AND task_id <> ALL($1)))""",
        task_ids,
    )
    return {row[0] for row in rows}


async def delete(connection: Connection, task_ids: list[str]) -> None:
    """Removes their manifests, except for what other tasks share. Only the leader's session may, since it writes."""
    pages = await connection.fetch(
        """WITH links AS (DELETE FROM task_snapshots WHERE task_id = ANY($1) RETURNING snapshot),
           gone AS (
               DELETE FROM snapshots WHERE id IN (
                   SELECT snapshot FROM links EXCEPT SELECT snapshot FROM task_snapshots WHERE task_id <> ALL($1))
               RETURNING pages
           ) SELECT DISTINCT unnest(pages) FROM gone""",
        task_ids,
    )
    if pages:
        unshared = "SELECT unnest($1::uuid[]) EXCEPT SELECT unnest(pages) FROM snapshots"
        await connection.execute(f"DELETE FROM snapshot_pages WHERE id IN ({unshared})", [row[0] for row in pages])


async def _write_one(connection: Connection, files: Manifest) -> UUID:
    pages: list[_Page] = []
    for entries in _cut(files):
        written = _ENTRIES.dump_json(entries)
        pages.append(_Page(page := _id_of(written), _remembered(page, entries), written))
        if len(pages) % _PAGES_AT_ONCE == 0:
            await asyncio.sleep(0)
    ids = [page.id for page in pages]
    snapshot = _id_of(b"".join(page.bytes for page in ids))
    # Not ON CONFLICT, which would write the large values first and leave them as dead rows.
    if await connection.fetchval("SELECT EXISTS (SELECT FROM snapshots WHERE id = $1)", snapshot):
        return snapshot
    stored = {row[0] for row in await connection.fetch("SELECT id FROM snapshot_pages WHERE id = ANY($1)", ids)}
    new = (
        (page.id, page.written.decode(), [bytes.fromhex(digest) for digest in digests_in(page.files.values())])
        for page in pages
        if page.id not in stored
    )
    await connection.executemany("INSERT INTO snapshot_pages VALUES ($1, $2, $3)", new)
    await connection.execute("INSERT INTO snapshots VALUES ($1, $2)", snapshot, ids)
    return snapshot


def _cut(files: Manifest) -> Iterator[Manifest]:
    page: Manifest = {}
    for path, entry in files.items():
        page[path] = entry
        if crc32(path.encode()) % _USUAL_PAGE == 0 or len(page) == _LONGEST_PAGE:
            yield page
            page = {}
    if page:
        yield page


def _id_of(content: bytes) -> UUID:
    return UUID(bytes=hashlib.sha256(content).digest()[:16])


def _remembered(page: UUID, files: Manifest) -> Manifest:
    _cache[page] = files
    _cache.move_to_end(page)
    if len(_cache) > _CACHED_PAGES:
        _cache.popitem(last=False)
    return files
