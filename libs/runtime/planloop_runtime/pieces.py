"""Cutting content into the compressed pieces in which it travels and is stored."""

from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import PIECE_BYTES, Piece
from planloop_contracts.limits import KIB

BUNDLE_BYTES = 180 * KIB
"""In base64, this still goes as one NATS message."""
PIECE_OVERHEAD_BYTES = 120
_WORTH_COMPRESSING_BYTES = 256


def cut(source: bytes | Path) -> Iterator[bytes]:
    """At fixed places, so that what is appended to a file leaves its earlier pieces as they were."""
    with source.open("rb") if isinstance(source, Path) else BytesIO(source) as file:
        yield file.read(PIECE_BYTES)
        yield from iter(partial(file.read, PIECE_BYTES), b"")


def pack(digest: str, data: bytes) -> Piece:
    if len(data) >= _WORTH_COMPRESSING_BYTES:
        import zstandard

        if len(packed := zstandard.compress(data, level=1)) < len(data):
            return Piece(digest=digest, packed=packed, compressed=True)
    return Piece(digest=digest, packed=data)


def unpack(packed: bytes, compressed: bool) -> bytes:
    if not compressed:
        return packed
    import zstandard

    try:
        if not 0 <= zstandard.frame_content_size(packed) <= PIECE_BYTES:
            raise zstandard.ZstdError("it is too large")
        return zstandard.decompress(packed)
    except zstandard.ZstdError as error:
        raise PlanloopError("bad_blob", f"a piece of a file cannot be decompressed: {error}") from None


def bundles(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    bundle: list[Piece] = []
    size = 0
    for piece in pieces:
        if (size := size + len(piece.packed) + PIECE_OVERHEAD_BYTES) > BUNDLE_BYTES:
            yield bundle
            bundle, size = [], len(piece.packed) + PIECE_OVERHEAD_BYTES
        bundle.append(piece)
    if bundle:
        yield bundle
