"""The JetStream streams, and the one loop that pulls from them."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import ConsumerConfig, RetentionPolicy, StorageType, StreamConfig
from nats.js.errors import NotFoundError

from planloop_contracts import subjects
from planloop_contracts.events import EVENT_TYPES
from planloop_contracts.limits import MIB
from planloop_runtime.bus import transit
from planloop_runtime.bus.connection import Bus

log = logging.getLogger(__name__)
GOALS, FACTS, WORK = "PLANLOOP_GOALS", "PLANLOOP_FACTS", "PLANLOOP_WORK"
_STREAMS = [
    StreamConfig(name=GOALS, subjects=[subjects.GOAL_SUBMITTED], retention=RetentionPolicy.WORK_QUEUE),
    StreamConfig(name=FACTS, subjects=list(EVENT_TYPES), max_bytes=128 * MIB),
    StreamConfig(
        name=WORK,
        subjects=subjects.WORK_SUBJECTS,
        retention=RetentionPolicy.WORK_QUEUE,
        storage=StorageType.MEMORY,
        max_age=60,
        duplicate_window=1,
    ),
]
_PULL_SECONDS = 2


async def provision(bus: Bus) -> None:
    """Creates what is missing. The ledger calls it whenever it connects, since the broker's store may be new."""
    for config in _STREAMS:
        try:
            existing = (await bus.jetstream.stream_info(config.name or "")).config
        except NotFoundError:
            await bus.jetstream.add_stream(config)
        else:
            if missing := set(config.subjects or []) - set(existing.subjects or []):
                await bus.jetstream.update_stream(replace(existing, subjects=[*(existing.subjects or []), *missing]))
    try:
        await bus.jetstream.object_store(transit.BUCKET)
    except NotFoundError:
        await bus.jetstream.create_object_store(transit.BUCKET, ttl=120, max_bytes=512 * MIB)


async def pull(bus: Bus, stream: str, subject: str, room: Callable[[], Awaitable[int]]) -> AsyncIterator[Msg]:
    """Yields a subject's messages, asking for no more than there is `room` for, through restarts of the broker."""
    name = subject.replace(".", "_")
    consumer = ConsumerConfig(durable_name=name, filter_subject=subject, ack_wait=10)
    next_subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{name}"
    while True:
        try:
            await bus.jetstream.add_consumer(stream, consumer, timeout=_PULL_SECONDS)
            # Delivered messages keep their own subject, so they need a subscription to themselves.
            inbox = await bus.client.subscribe(bus.client.new_inbox())
            try:
                while True:
                    wanted = await room()
                    request = {"batch": wanted, "expires": _PULL_SECONDS * 10**9}
                    await bus.client.publish(next_subject, json.dumps(request).encode(), inbox.subject)
                    for _ in range(wanted):
                        message = await inbox.next_msg(timeout=_PULL_SECONDS + 1)
                        if message.reply:
                            yield message
                        elif (status := (message.headers or {}).get("Status")) == "408":
                            break
                        else:
                            raise NatsError(f"the pull was answered with status {status}")
            finally:
                await inbox.unsubscribe()
        except (NatsError, TimeoutError) as error:
            log.debug("pulling %s: %r", subject, error)
            await asyncio.sleep(0.1)
