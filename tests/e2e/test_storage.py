"""What the ledger stores once, and what it lets go of."""

import random
from datetime import UTC, datetime

import asyncpg
import pytest

from planloop import PlanloopError
from planloop._stack.control import stack_info
from planloop_contracts.endpoints import PIECE_BYTES, PUT_PIECES, Piece, Pieces
from planloop_contracts.files import digest_of
from planloop_ledger.store import blobs, tasks
from planloop_runtime.task_caches import belongs_to
from tests.support.running import eventually, goal_with, step


@pytest.fixture
async def pool(stack):
    async with asyncpg.create_pool(stack_info(stack.settings).postgres_dsn, min_size=1) as opened:
        yield opened


def content(seed, size):
    """Its first half compresses, and its second does not."""
    rng = random.Random(seed)
    return rng.randbytes(size // 4).hex().encode() + rng.randbytes(size - size // 4 * 2)


async def test_blobs_of_every_size_come_back_whole(client, tmp_path):
    sizes = [0, 1, PIECE_BYTES - 1, PIECE_BYTES, PIECE_BYTES + 1, 2 * PIECE_BYTES, 70 * PIECE_BYTES + 5]
    given = {digest_of(data): data for data in [bytes(3 * PIECE_BYTES), *(content(size, size) for size in sizes)]}
    await client._link.blobs.upload(given, given.get)
    await client._link.blobs.save(given, lambda digest: tmp_path / digest)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == given


async def test_an_appended_row_costs_one_piece_and_goes_with_its_task(client, pool, tmp_path):
    data, goal = content("appended", 10 * PIECE_BYTES + 100), goal_with(step("say", "echo", text="Hi"))
    (tmp_path / "data.bin").write_bytes(data)
    first, before = await client.run(goal, tmp_path), await blobs.stored_bytes(pool)
    (tmp_path / "data.bin").write_bytes(data + b"a row\n")
    second = await client.run(goal, tmp_path)
    assert await blobs.stored_bytes(pool) - before == 106
    await client.delete(first.id)
    assert await client._link.blobs.get(digest_of(data + b"a row\n")) == data + b"a row\n"
    await client.delete(second.id)
    parts = [digest_of(data[start : start + PIECE_BYTES]) for start in range(0, 10 * PIECE_BYTES, PIECE_BYTES)]
    assert await blobs.missing(pool, parts) == sorted(parts)


async def test_a_false_or_unfinished_upload_stores_no_blob_and_its_parts_are_collected(client, pool, tmp_path):
    data, link = content("cut off", 3 * PIECE_BYTES), client._link
    (path := tmp_path / "big.csv").write_bytes(data[:-1] + b"?")
    with pytest.raises(PlanloopError, match=r"big\.csv changed while"):
        await link.blobs.upload([digest_of(data)], lambda _: path)
    with pytest.raises(PlanloopError, match="another digest"):
        await link.ask(PUT_PIECES, Pieces(pieces=[Piece(digest=digest_of(b"true"), packed=b"false")]))
    part = digest_of(data[:PIECE_BYTES])
    assert await link.blobs.missing([digest_of(data), part]) == [digest_of(data)]
    await blobs.collect(pool)
    assert await link.blobs.missing([part]) == []
    await pool.execute("UPDATE blobs SET touched_at = now() - interval '2 hours' WHERE digest = $1", part)
    await blobs.collect(pool)
    assert await link.blobs.missing([part]) == [part]


async def test_tasks_share_a_manifest_until_the_last_is_deleted(client, pool, tmp_path):
    for number in range(45):
        (tmp_path / f"shared-{number}.txt").write_text(f"Shared {number}")
    goal = goal_with(step("read", "read_file", path="shared-7.txt"))
    first, second = await client.run(goal, tmp_path), await client.run(goal, tmp_path)
    pages = "SELECT count(*) FROM snapshot_pages WHERE entries LIKE '%shared-7.txt%'"
    assert await pool.fetchval(pages) == 1
    assert not await pool.fetchval("SELECT count(*) FROM events WHERE fact LIKE '%shared-44.txt%'")
    assert not await pool.fetchval("SELECT count(*) FROM task_blobs WHERE task_id = $1", second.id)
    assert len((await client.events(second.id))[0].data.origin.snapshot) == 45

    await client.delete(first.id)
    fork = await client.wait((await client.fork(second.id, at=1)).id)
    assert fork.answer == "Shared 7"
    for task in (second, fork):
        await client.delete(task.id)
    assert await pool.fetchval(pages) == 0 and await blobs.missing(pool, [digest_of(b"Shared 44")])


async def test_changes_that_were_never_pulled_do_not_expire(client, pool, tmp_path):
    task = await client.run(goal_with(step("save", "write_file", path="only-copy.txt", text="Mine")))
    assert task.id not in await tasks.ended_before(pool, datetime.now(UTC), 100_000)
    await client.pull(task.id, tmp_path)
    assert task.id in await tasks.ended_before(pool, datetime.now(UTC), 100_000)


async def test_a_nodes_cached_files_go_with_their_task(client, stack):
    kept, deleted = [await client.run(goal_with(step("say", "echo", text="Hi"))) for _ in range(2)]
    (folder := stack.settings.cache / f"test-{kept.id}").mkdir(parents=True)
    for task_id in (kept.id, deleted.id, "deleted-while-down"):
        belongs_to(stack.settings, task_id, folder / task_id)
        (folder / task_id).write_text("A prompt")
    await client.delete(deleted.id)
    await eventually(lambda: [path.name for path in folder.iterdir()] == [kept.id])
    await client.delete(kept.id)
    await eventually(lambda: not any(folder.iterdir()))
    folder.rmdir()
