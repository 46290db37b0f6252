"""Publishes committed events as facts, in order and at least once. The events table is the outbox."""

import asyncio
import json
import logging
import re
import time

from nats.errors import Error as NatsError
from nats.protocol.command import hpub_cmd
from pydantic_core import from_json

from planloop_contracts.events import EVENT_TYPES
from planloop_contracts.goal import REPLY_SUBJECT
from planloop_contracts.limits import KIB
from planloop_ledger.store import damage, tasks
from planloop_ledger.store.database import Pool
from planloop_ledger.store.tasks import Outgoing
from planloop_runtime.bus import streams
from planloop_runtime.bus.connection import Bus, cancellable, no_responders
from planloop_runtime.idling import news_or_timeout

log = logging.getLogger(__name__)
_MAX_FACT_BYTES = 900 * KIB
_STORED = re.compile(rb'{"stream":\s*"%b".*"seq":\s*(\d+)' % streams.FACTS.encode())
_CONTENT_TYPE = "application/cloudevents+json"
_ROUND_SIZE = 500
_GATHER_SECONDS = 0.05
_MARK_SECONDS = 0.5


def wire_form(fact: str) -> bytes:
    """A fact too large for one message loses its largest fields, and names them in `omitted`."""
    body = fact.encode()
    if len(body) <= _MAX_FACT_BYTES:
        return body
    document, omitted = json.loads(body), []
    for name in sorted(document["data"], key=lambda name: -len(json.dumps(document["data"][name]))):
        del document["data"][name]
        omitted.append(name)
        body = json.dumps(document | {"omitted": ",".join(omitted)}, ensure_ascii=False).encode()
        if len(body) <= _MAX_FACT_BYTES:
            break
    return body


async def publish_forever(bus: Bus, pool: Pool, committed: asyncio.Event, status_changed: asyncio.Event) -> None:
    """Facts are gathered for a moment, unless a task's status has changed: somebody may be waiting for that."""
    published = marked = await tasks.published_through(pool)
    marked_at = 0.0
    # Rows that this ledger has just written need no look, unless they cannot be sent.
    in_doubt = True
    while True:
        committed.clear()
        if rows := await tasks.unpublished(pool, published, _ROUND_SIZE):
            try:
                if sound := damage.readable(rows, _checked, lambda row: f"the event {row.id}") if in_doubt else rows:
                    await _publish(bus, sound)
                published, in_doubt = rows[-1].position, in_doubt and len(rows) == _ROUND_SIZE
            except (NatsError, TimeoutError, ValueError) as error:
                log.info("facts wait for the broker: %r", error)
                in_doubt = True
                await asyncio.sleep(0.3)
        if published != marked and (not rows or time.monotonic() - marked_at > _MARK_SECONDS):
            await tasks.mark_published(pool, published)
            marked, marked_at = published, time.monotonic()
        if not rows:
            await committed.wait()
        if len(rows) < _ROUND_SIZE:
            await news_or_timeout(status_changed, _GATHER_SECONDS)


def _checked(row: Outgoing) -> Outgoing:
    if row.type not in EVENT_TYPES or not f"{row.id}{row.traceparent}".isprintable():
        raise ValueError("its type or its id is not one that planloop writes")
    if row.reply_to and not REPLY_SUBJECT.fullmatch(row.reply_to):
        raise ValueError("its reply subject is not under planning.reply.")
    if not isinstance(fact := from_json(row.fact), dict) or not isinstance(fact.get("data"), dict):
        raise ValueError("it has no data")
    return row


async def _publish(bus: Bus, rows: list[Outgoing]) -> None:
    """Nobody else writes to the stream, so the places of the first and the last show whether all are there."""
    places = await _send(bus, rows, acknowledged={rows[0].id, rows[-1].id})
    if max(places) - min(places) != len(rows) - 1 and len(places) < len(rows):
        await _send(bus, [row._replace(reply_to=None) for row in rows], acknowledged={row.id for row in rows})


async def _send(bus: Bus, rows: list[Outgoing], acknowledged: set[str]) -> list[int]:
    """Returns the places in the stream of those with these ids."""
    if not bus.client.is_connected:
        raise NatsError("not connected")
    async with bus.inbox() as (inbox, acks), asyncio.timeout(10):
        with cancellable():
            await bus.send_frames(b"".join(_frame(row, inbox if row.id in acknowledged else "") for row in rows))
            for row in rows:
                if row.reply_to:
                    headers = {"Content-Type": _CONTENT_TYPE, "traceparent": row.traceparent}
                    await bus.client.publish(row.reply_to, wire_form(row.fact), headers=headers)
        places: list[int] = []
        while len(places) < len(acknowledged):
            ack = await acks.get()
            if no_responders(ack) or ack.data.startswith(b'{"error"'):
                raise NatsError(ack.data.decode(errors="replace") or "no stream")
            # A subscriber to facts may answer them too, which is no acknowledgement.
            if stored := _STORED.match(ack.data):
                places.append(int(stored[1]))
        return places


def _frame(row: Outgoing, reply: str) -> bytes:
    """The subject and headers are our own, and nats-py's checks of them would be a tenth of the ledger's work."""
    headers = f"Content-Type: {_CONTENT_TYPE}\r\ntraceparent: {row.traceparent}\r\nNats-Msg-Id: {row.id}"
    return hpub_cmd(row.type, reply, f"NATS/1.0\r\n{headers}\r\n\r\n".encode(), wire_form(row.fact))
