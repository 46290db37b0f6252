"""A body too large for one NATS message waits in a stream, in parts, while a header names it."""

from contextlib import suppress
from uuid import uuid4

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js import JetStreamContext

from planloop_contracts.limits import KIB
from planloop_contracts.subjects import TRANSIT, TRANSIT_STREAM

# Not the object store: its reader waits without end for a part that a restart has lost.
MAX_INLINE_BYTES = 256 * KIB
_PART_BYTES = 512 * KIB
_HEADER = "Planloop-Body"


async def pack(jetstream: JetStreamContext, body: bytes) -> tuple[bytes, dict[str, str]]:
    """The payload and headers of a message that stands for this body."""
    if len(body) <= MAX_INLINE_BYTES:
        return body, {}
    name, starts = uuid4().hex, range(0, len(body), _PART_BYTES)
    for index, start in enumerate(starts):
        await jetstream.publish(f"{TRANSIT}.{name}.{index}", body[start : start + _PART_BYTES])
    return b"", {_HEADER: f"{name}.{len(starts)}"}


async def unpack(jetstream: JetStreamContext, message: Msg) -> bytes:
    """Raises a NatsError if the broker has lost the body."""
    name, _, count = (message.headers or {}).get(_HEADER, "").partition(".")
    if not count.isdecimal():
        return message.data
    parts = [await jetstream.get_last_msg(TRANSIT_STREAM, f"{TRANSIT}.{name}.{i}") for i in range(int(count))]
    return b"".join(part.data or b"" for part in parts)


async def discard(jetstream: JetStreamContext, headers: dict[str, str] | None) -> None:
    """Frees the broker's memory now. A body that nobody discards expires."""
    if name := (headers or {}).get(_HEADER, "").partition(".")[0]:
        with suppress(NatsError, TimeoutError):
            await jetstream.purge_stream(TRANSIT_STREAM, subject=f"{TRANSIT}.{name}.*")
