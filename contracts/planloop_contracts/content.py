"""Results are bytes. Short text travels as itself, and anything else as a blob with a preview."""

from typing import Self

from planloop_contracts.base import Message
from planloop_contracts.files import Digest, digest_of
from planloop_contracts.limits import KIB

INLINE_BYTES = 64 * KIB
PREVIEW_BYTES = 4 * KIB


class BlobRef(Message):
    digest: Digest
    size: int


class Content(Message):
    text: str
    ref: BlobRef | None = None
    """When set, `text` is only a preview."""
    table: "Content | None" = None
    """For a result that is a table: its typed cells and their origin, for the steps that save or draw it."""
    nothing: bool = False
    """The step found nothing, and `text` says so. Such a result feeds no file, chart or typed output."""
    expected: bool = False
    """With `nothing`: the plan allows for that, so the task has not fallen short."""

    @property
    def blobs(self) -> set[str]:
        return ({self.ref.digest} if self.ref else set()) | (self.table.blobs if self.table else set())

    @classmethod
    def of(cls, data: bytes) -> Self:
        """The caller stores `data` as a blob when the result has a `ref`."""
        preview = data[:INLINE_BYTES].decode(errors="replace")
        if len(data) <= INLINE_BYTES and preview.encode() == data:
            return cls(text=preview)
        ref = BlobRef(digest=digest_of(data), size=len(data))
        return cls(text=data[:PREVIEW_BYTES].decode(errors="replace"), ref=ref)


def as_text(data: bytes) -> str:
    """Text that `as_bytes` turns back into exactly these bytes."""
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class LiveText(Message):
    """A piece of a step's output, as it is produced."""

    step_id: str
    attempt: int
    text: str
