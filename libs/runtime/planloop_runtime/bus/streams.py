"""The JetStream streams, and the one loop that pulls from them."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import ConsumerConfig, RetentionPolicy, StorageType, StreamConfig
from nats.js.errors import NotFoundError

from planloop_contracts import subjects
from planloop_contracts.events import EVENT_TYPES
from planloop_contracts.limits import MIB
from planloop_runtime.bus.connection import Bus, cancellable

log = logging.getLogger(__name__)
GOALS, FACTS, WORK = subjects.GOALS_STREAM, subjects.FACTS_STREAM, subjects.WORK_STREAM
_STREAMS = [
    StreamConfig(
        name=GOALS, subjects=[subjects.GOAL_SUBMITTED, subjects.LIMITED_GOALS], retention=RetentionPolicy.WORK_QUEUE
    ),
    StreamConfig(name=FACTS, subjects=list(EVENT_TYPES), max_bytes=128 * MIB),
    StreamConfig(
        name=WORK,
        subjects=subjects.WORK_SUBJECTS,
        retention=RetentionPolicy.WORK_QUEUE,
        storage=StorageType.MEMORY,
        max_age=60,
        duplicate_window=1,
    ),
    StreamConfig(
        name=subjects.TRANSIT_STREAM,
        subjects=[f"{subjects.TRANSIT}.>"],
        storage=StorageType.MEMORY,
        max_age=60,
        max_bytes=512 * MIB,
        duplicate_window=1,
        # A direct read sends the bare body to any subject that its reader names, a fact's too.
        allow_direct=False,
    ),
]
_PULL_SECONDS = 2


async def provision(bus: Bus, replicas: int | None) -> None:
    """Creates what is missing. The ledger calls it whenever it connects, since the broker's store may be new."""
    replicas = replicas or (3 if bus.is_clustered else 1)
    for config in _STREAMS:
        try:
            existing = (await bus.jetstream.stream_info(config.name or "")).config
        except NotFoundError:
            await bus.jetstream.add_stream(replace(config, num_replicas=replicas))
        else:
            every_subject = list(dict.fromkeys([*(existing.subjects or []), *(config.subjects or [])]))
            if (wanted := replace(existing, subjects=every_subject, num_replicas=replicas)) != existing:
                await bus.jetstream.update_stream(wanted)


async def pull(
    bus: Bus, stream: str, subject: str, room: Callable[[], Awaitable[int]], ack_seconds: float = 10
) -> AsyncIterator[Msg]:
    """Yields a subject's messages, asking for no more than there is `room` for, through restarts of the broker."""
    name = subject.replace(".", "_")
    consumer = ConsumerConfig(durable_name=name, filter_subject=subject, ack_wait=ack_seconds)
    next_subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{name}"
    while True:
        try:
            with cancellable():
                await bus.jetstream.add_consumer(stream, consumer, timeout=_PULL_SECONDS)
            async with bus.inbox() as (_, arrivals):
                # Delivered messages keep their own subject, so they need a subscription to themselves.
                inbox = await bus.client.subscribe(bus.client.new_inbox(), cb=arrivals.put)
                try:
                    while True:
                        wanted = await room()
                        request = {"batch": wanted, "expires": _PULL_SECONDS * 10**9}
                        with cancellable():
                            await bus.client.publish(next_subject, json.dumps(request).encode(), inbox.subject)
                        for _ in range(wanted):
                            if (message := await _next_of(arrivals)) is None:
                                break
                            yield message
                finally:
                    with suppress(NatsError):
                        await inbox.unsubscribe()
        except (NatsError, TimeoutError) as error:
            log.debug("pulling %s: %r", subject, error)
            await asyncio.sleep(0.1)


async def _next_of(arrivals: asyncio.Queue[Msg]) -> Msg | None:
    """None once the request has expired."""
    async with asyncio.timeout(_PULL_SECONDS + 1):
        message = await arrivals.get()
    if message.reply:
        return message
    if (status := (message.headers or {}).get("Status")) != "408":
        raise NatsError(f"the pull was answered with status {status}")
    return None
