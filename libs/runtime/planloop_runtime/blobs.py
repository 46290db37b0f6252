"""Content by its SHA-256, to and from the ledger."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from uuid import uuid4

from planloop_contracts import endpoints
from planloop_contracts.content import Content
from planloop_contracts.endpoints import PIECE_BYTES, Answer, Digests, Endpoint, Piece, PieceQuery, Pieces, Question
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus.connection import Bus

_PIECES_PER_QUERY = 2000


def pieces_of(digest: str, data: bytes) -> Iterator[Piece]:
    for index, start in enumerate(range(0, len(data) or 1, PIECE_BYTES)):
        yield Piece(digest=digest, size=len(data), index=index, data=data[start : start + PIECE_BYTES])


class Blobs:
    def __init__(self, bus: Bus, seconds: float | None = None, clock: Allowance | None = None) -> None:
        """A job's `clock` stands still while it waits for the ledger, so that an outage is not the job's timeout."""
        self._bus = bus
        self._seconds = seconds
        self._clock = clock

    async def upload(self, digests: Iterable[str], read: Callable[[str], bytes | Path]) -> None:
        """Returns once the ledger has stored each blob. It reads only those that the ledger lacks."""
        if not (wanted := list(digests)):
            return
        missing = await self._ask(endpoints.MISSING_BLOBS, Digests(digests=wanted))
        bundle: list[Piece] = []
        bundle_bytes = 0
        for digest in missing.digests:
            source = read(digest)
            for piece in pieces_of(digest, source.read_bytes() if isinstance(source, Path) else source):
                bundle.append(piece)
                bundle_bytes += len(piece.data)
                if bundle_bytes >= PIECE_BYTES:
                    await self._ask(endpoints.PUT_PIECES, Pieces(pieces=bundle))
                    bundle, bundle_bytes = [], 0
        if bundle:
            await self._ask(endpoints.PUT_PIECES, Pieces(pieces=bundle))

    async def download(self, digests: Iterable[str]) -> AsyncIterator[tuple[str, bytes]]:
        wanted = deque(dict.fromkeys(digests))
        while wanted:
            # The ledger answers with as many of these, from the front, as fit in one message.
            for first in await self._pieces([(digest, 0) for digest in islice(wanted, _PIECES_PER_QUERY)]):
                parts = [first.data]
                while len(parts) * PIECE_BYTES < first.size:
                    parts += [piece.data for piece in await self._pieces([(first.digest, len(parts))])]
                yield wanted.popleft(), b"".join(parts)

    async def save(self, digests: Iterable[str], place: Callable[[str], Path]) -> None:
        """Writes each blob to its place, where it appears only once it is whole."""
        async for digest, data in self.download(digests):
            (draft := place(digest).with_name(f".planloop-{uuid4().hex}")).write_bytes(data)
            draft.replace(place(digest))

    async def get(self, digest: str) -> bytes:
        return b"".join([data async for _, data in self.download([digest])])

    async def head(self, digest: str) -> bytes:
        """Its first piece."""
        return (await self._pieces([(digest, 0)]))[0].data

    async def store(self, data: bytes) -> Content:
        content = Content.of(data)
        if content.ref:
            await self.upload([content.ref.digest], lambda _: data)
        return content

    async def load(self, content: Content) -> bytes:
        return await self.get(content.ref.digest) if content.ref else content.text.encode()

    async def _pieces(self, wanted: list[tuple[str, int]]) -> list[Piece]:
        return (await self._ask(endpoints.GET_PIECES, PieceQuery(wanted=wanted))).pieces

    async def _ask(self, endpoint: Endpoint[Question, Answer], question: Question) -> Answer:
        with self._clock.paused() if self._clock else nullcontext():
            return await self._bus.request(endpoint, question, self._seconds)
