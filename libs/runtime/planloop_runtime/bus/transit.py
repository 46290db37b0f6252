"""A body too large for one NATS message waits in a stream, in parts, while a header names it.

Every service can read that stream, so the parts are encrypted. Their key is in the header, which only those hear who
would have heard the body.
"""

from contextlib import suppress
from secrets import token_bytes
from uuid import uuid4

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js import JetStreamContext

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import KIB, MIB
from planloop_contracts.subjects import TRANSIT, TRANSIT_STREAM

# Not the object store: its reader waits without end for a part that a restart has lost.
MAX_INLINE_BYTES = 256 * KIB
_PART_BYTES = 512 * KIB
_HEADER = "Planloop-Body"


async def pack(jetstream: JetStreamContext, body: bytes) -> tuple[bytes, dict[str, str]]:
    """The payload and headers of a message that stands for this body."""
    if len(body) <= MAX_INLINE_BYTES:
        return body, {}
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    name, key, starts = uuid4().hex, token_bytes(32), range(0, len(body), _PART_BYTES)
    for index, start in enumerate(starts):
        part = AESGCM(key).encrypt(index.to_bytes(12), body[start : start + _PART_BYTES], None)
        await jetstream.publish(f"{TRANSIT}.{name}.{index}", part)
    return b"", {_HEADER: f"{name}.{len(starts)}.{key.hex()}"}


async def unpack(jetstream: JetStreamContext, message: Msg, max_bytes: int | None = None) -> bytes:
    """Raises a NatsError if the broker has lost the body."""
    if not (header := (message.headers or {}).get(_HEADER)):
        return message.data
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        name, count, key = header.split(".")
        if max_bytes and int(count) * _PART_BYTES > max_bytes:
            raise PlanloopError("limit_exceeded", f"the message is larger than {max_bytes // MIB} MiB")
        cipher, parts = AESGCM(bytes.fromhex(key)), []
        for index in range(int(count)):
            stored = await jetstream.get_last_msg(TRANSIT_STREAM, f"{TRANSIT}.{name}.{index}")
            parts.append(cipher.decrypt(index.to_bytes(12), stored.data or b"", None))
    except (ValueError, InvalidTag):
        raise NatsError("a large message is damaged") from None
    return b"".join(parts)


async def discard(jetstream: JetStreamContext, headers: dict[str, str] | None) -> None:
    """Frees the broker's memory now. A body that nobody discards expires."""
    if (name := (headers or {}).get(_HEADER, "").partition(".")[0]).isalnum():
        with suppress(NatsError, TimeoutError):
            await jetstream.purge_stream(TRANSIT_STREAM, subject=f"{TRANSIT}.{name}.*")
