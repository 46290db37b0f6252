"""A body too large for one NATS message travels through the object store, which holds it until it is read."""

import asyncio
from contextlib import suppress
from uuid import uuid4

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js import JetStreamContext

from planloop_contracts.limits import KIB

BUCKET = "planloop-transit"
MAX_INLINE_BYTES = 256 * KIB
_HEADER = "Planloop-Body"
_DEADLINE_SECONDS = 30


async def pack(jetstream: JetStreamContext, body: bytes) -> tuple[bytes, dict[str, str]]:
    if len(body) <= MAX_INLINE_BYTES:
        return body, {}
    # A new name each time: putting an old one would purge its chunks under a reader.
    name = uuid4().hex
    async with asyncio.timeout(_DEADLINE_SECONDS):
        await (await jetstream.object_store(BUCKET)).put(name, body)
    return b"", {_HEADER: name}


async def unpack(jetstream: JetStreamContext, message: Msg) -> bytes:
    if (name := (message.headers or {}).get(_HEADER)) is None:
        return message.data
    async with asyncio.timeout(_DEADLINE_SECONDS):
        store = await jetstream.object_store(BUCKET)
        body = (await store.get(name)).data or b""
        with suppress(NatsError):
            await store.delete(name)
    return body
