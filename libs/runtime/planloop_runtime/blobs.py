"""Content by its SHA-256, to and from the ledger. It streams, with a few requests under way at once."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.content import Content
from planloop_contracts.endpoints import Answer, BlobQuery, Endpoint, Piece, PieceQuery, Pieces, Question
from planloop_contracts.files import digest_of
from planloop_contracts.limits import MIB
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus
from planloop_runtime.pieces import PIECE_OVERHEAD_BYTES, bundles, cut, pack, unpack

Result = TypeVar("Result")
Source = bytes | Path
_AT_ONCE = 3
_BATCH_BYTES = 4 * MIB
_DIGESTS_PER_QUERY = 3000
_PIECES_PER_QUERY = 16


def pieces_of(digest: str, data: bytes) -> list[Piece]:
    """All that the ledger needs to store this blob."""
    parts = [pack(digest_of(part), part) for part in cut(data)]
    return (
        parts if len(parts) == 1 else [*parts, Piece(digest=digest, packed=b"", parts=[part.digest for part in parts])]
    )


class Chunk(NamedTuple):
    digest: str
    data: bytes
    is_last: bool


@dataclass
class _Batch:
    contents: dict[str, bytes] = field(default_factory=dict)
    parts: list[str] = field(default_factory=list)
    """Those that belong to a large blob. The ledger may have them from another version of it."""
    size: int = 0


class Blobs:
    def __init__(self, bus: Bus, seconds: float | None = None, clock: Allowance | None = None) -> None:
        """A job's `clock` stands still while it waits for the ledger, so that an outage is not the job's timeout."""
        self._bus = bus
        self._seconds = seconds
        self._clock = clock

    async def missing(self, digests: Iterable[str], *, keep: bool = False) -> list[str]:
        """Those that the ledger lacks. With `keep`, it holds on to the others for a while."""
        wanted, absent = iter(digests), []
        while some := list(islice(wanted, _DIGESTS_PER_QUERY)):
            absent += (await self._ask(endpoints.MISSING_BLOBS, BlobQuery(digests=some, keep=keep))).digests
        return absent

    async def upload(self, digests: Iterable[str], read: Callable[[str], Source]) -> None:
        """Returns once the ledger has stored each blob. It reads only those that the ledger lacks, on a thread."""
        if not (missing := await self.missing(digests, keep=True)):
            return
        large: list[tuple[Piece, Source]] = []
        batches = _batches(missing, read, large)
        reading = asyncio.Lock()

        async def send_batches() -> None:
            while True:
                async with reading:
                    batch = await asyncio.to_thread(next, batches, None)
                if batch is None:
                    return
                await self._send(batch)

        async with aclosing(_in_order(send_batches() for _ in range(_AT_ONCE))) as sent:
            async for _ in sent:
                pass
        for piece, source in large:
            try:
                await self._ask(endpoints.PUT_PIECES, Pieces(pieces=[piece]))
            except PlanloopError as error:
                raise _changed(source) if error.code == "bad_blob" else error from None

    async def stream(self, digests: Iterable[str]) -> AsyncGenerator[Chunk]:
        """One blob after another."""
        wanted, count = deque(dict.fromkeys(digests)), _PIECES_PER_QUERY
        while wanted:
            firsts = await self._pieces([(digest, 0) for digest in islice(wanted, count)])
            count = min(max(2 * len(firsts), _PIECES_PER_QUERY), _DIGESTS_PER_QUERY)
            for first in firsts:
                digest, left = wanted.popleft(), first.count - 1
                yield Chunk(digest, unpack(first.packed, first.compressed), not left)
                starts = range(1, first.count, _PIECES_PER_QUERY)
                runs = (self._run(digest, start, min(start + _PIECES_PER_QUERY, first.count)) for start in starts)
                async with aclosing(_in_order(runs)) as fetched:
                    async for run in fetched:
                        for data in run:
                            yield Chunk(digest, data, not (left := left - 1))

    async def download(self, digests: Iterable[str]) -> AsyncIterator[tuple[str, bytes]]:
        """Each blob whole."""
        held: list[bytes] = []
        async with aclosing(self.stream(digests)) as chunks:
            async for chunk in chunks:
                held.append(chunk.data)
                if chunk.is_last:
                    whole, held = b"".join(held), []
                    yield chunk.digest, whole

    async def save(self, digests: Iterable[str], place: Callable[[str], Path]) -> None:
        """Writes each blob to its place, where it appears only once it is whole."""
        async with aclosing(self.stream(digests)) as chunks:
            async for chunk in chunks:
                draft = (target := place(chunk.digest)).with_name(f".planloop-{uuid4().hex}")
                try:
                    with draft.open("xb") as file:
                        file.write(chunk.data)
                        while not chunk.is_last:
                            file.write((chunk := await anext(chunks)).data)
                    draft.replace(target)
                finally:
                    draft.unlink(missing_ok=True)

    async def get(self, digest: str) -> bytes:
        return b"".join([chunk.data async for chunk in self.stream([digest])])

    async def head(self, digest: str) -> bytes:
        """Its first piece."""
        (piece,) = await self._pieces([(digest, 0)])
        return unpack(piece.packed, piece.compressed)

    async def store(self, data: bytes) -> Content:
        content = Content.of(data)
        if content.ref:
            await self.upload([content.ref.digest], lambda _: data)
        return content

    async def load(self, content: Content) -> bytes:
        return await self.get(content.ref.digest) if content.ref else content.text.encode()

    async def _send(self, batch: _Batch) -> None:
        stored = set(batch.parts).difference(await self.missing(batch.parts, keep=True))
        pieces = await asyncio.to_thread(
            list, (pack(*each) for each in batch.contents.items() if each[0] not in stored)
        )
        for bundle in bundles(pieces):
            await self._ask(endpoints.PUT_PIECES, Pieces(pieces=bundle))

    async def _run(self, digest: str, start: int, end: int) -> list[bytes]:
        pieces: list[Piece] = []
        while indices := range(start + len(pieces), end):
            pieces += await self._pieces([(digest, index) for index in indices])
        return await asyncio.to_thread(list, (unpack(piece.packed, piece.compressed) for piece in pieces))

    async def _pieces(self, wanted: list[tuple[str, int]]) -> list[Piece]:
        """The ledger answers with as many of these, from the front, as fit in one message."""
        return (await self._ask(endpoints.GET_PIECES, PieceQuery(wanted=wanted))).pieces

    async def _ask(self, endpoint: Endpoint[Question, Answer], question: Question) -> Answer:
        with self._clock.paused() if self._clock else nullcontext():
            return await self._bus.request(endpoint, question, self._seconds)


def _batches(digests: list[str], read: Callable[[str], Source], large: list[tuple[Piece, Source]]) -> Iterator[_Batch]:
    """Adds to `large` what joins the parts of each large blob."""
    batch = _Batch()
    for digest in digests:
        source, parts = read(digest), []
        try:
            for data in cut(source):
                parts.append(part := digest_of(data))
                batch.contents[part] = data
                batch.parts += [part] if part != digest else []
                batch.size += len(data) + PIECE_OVERHEAD_BYTES
                if batch.size >= _BATCH_BYTES:
                    yield batch
                    batch = _Batch()
        except OSError as error:
            raise PlanloopError("bad_input", f"cannot read {source!s}: {error.strerror}") from None
        if len(parts) > 1:
            large.append((Piece(digest=digest, packed=b"", parts=parts), source))
        elif parts != [digest]:
            raise _changed(source)
    yield batch


def _changed(source: Source) -> PlanloopError:
    name = source if isinstance(source, Path) else "a file"
    return PlanloopError("file_changed", f"{name} changed while it was being uploaded; try again")


async def _in_order(work: Iterator[Coroutine[Any, Any, Result]]) -> AsyncGenerator[Result]:
    """The results, with a few of them under way at once."""
    running = deque(map(asyncio.create_task, islice(work, _AT_ONCE)))
    try:
        while running:
            result = await running[0]
            running.popleft()
            running += map(asyncio.create_task, islice(work, 1))
            yield result
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
