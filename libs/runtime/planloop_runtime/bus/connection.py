"""One connection to NATS: typed messages of any size, and requests that are resent until answered."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from planloop_contracts.base import Message, PlanloopError, Problem
from planloop_contracts.endpoints import Answer, Endpoint, Question
from planloop_contracts.limits import MIB
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus import transit

log = logging.getLogger(__name__)
ERROR_HEADER = "Planloop-Error"
TRY_AGAIN = frozenset({"unavailable", "disk_full"})
"""Error codes after which the same request may yet succeed."""
BODY_LOST = "body_lost"
_PAUSE_SECONDS = 0.1
_MAX_PATIENCE_SECONDS = 5.0
_FULL_DISK_TRIES = 10


async def _log_error(error: Exception) -> None:
    log.debug("NATS: %r", error)


CONNECTION_OPTIONS: dict[str, Any] = {
    "max_reconnect_attempts": -1,
    "reconnect_time_wait": 0.1,
    "error_cb": _log_error,
    # Without these, a publish can wait for ever on the flusher of a connection that is gone.
    "flush_timeout": 2,
    "flusher_queue_size": 0,
}


def no_responders(message: Msg) -> bool:
    return (message.headers or {}).get("Status") == "503"


@contextmanager
def cancellable() -> Iterator[None]:
    """nats-py swallows a cancellation that arrives while it flushes. This raises it again."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


@contextmanager
def _logged_if_lost() -> Iterator[None]:
    try:
        yield
    except (NatsError, TimeoutError) as error:
        log.debug("a message was not sent: %r", error)


class _Packed(NamedTuple):
    payload: bytes
    headers: dict[str, str]
    size: int


class Bus:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.jetstream = client.jetstream()
        self._inbox_prefix = client.new_inbox()
        self._inbox_numbers = count()
        self._inboxes: dict[str, asyncio.Queue[Msg]] = {}

    async def start(self) -> None:
        await self.client.subscribe(f"{self._inbox_prefix}.*", cb=self._deliver)

    async def close(self) -> None:
        with suppress(NatsError, OSError):
            await self.client.close()

    @property
    def connection_number(self) -> int | None:
        """Changes with each reconnection, and is None in between."""
        return self.client.stats["reconnects"] if self.client.is_connected else None

    async def reconnected(self) -> None:
        """Whatever was awaited may be lost, so each inbox hears that nobody answers."""
        for inbox in self._inboxes.values():
            inbox.put_nowait(Msg(self.client, headers={"Status": "503"}))

    @asynccontextmanager
    async def inbox(self) -> AsyncIterator[tuple[str, asyncio.Queue[Msg]]]:
        """A new reply subject, and what arrives on it."""
        subject = f"{self._inbox_prefix}.{next(self._inbox_numbers)}"
        self._inboxes[subject] = asyncio.Queue()
        try:
            yield subject, self._inboxes[subject]
        finally:
            del self._inboxes[subject]

    async def publish(
        self, subject: str, message: Message, reply: str = "", headers: dict[str, str] | None = None
    ) -> None:
        """At most once: what must arrive is sent again by its sender."""
        await self._send(subject, await self._pack(message), reply, headers)

    async def read(self, message: Msg, *, keep: bool = False) -> bytes:
        """`keep` leaves a large body for other readers."""
        with cancellable():
            body = await transit.unpack(self.jetstream, message)
            if not keep:
                await transit.discard(self.jetstream, message.headers)
        return body

    async def request(
        self,
        endpoint: Endpoint[Question, Answer],
        question: Question,
        seconds: float | None = None,
        traceparent: str | None = None,
    ) -> Answer:
        """Asks the ledger, through its restarts, for `seconds` or without end."""
        problem = Problem(code="unavailable", message="the ledger does not answer; see `planloop doctor`")
        headers = {"traceparent": traceparent} if traceparent else None
        packed, patience, full_disk_tries = None, 1.0, 0
        with suppress(TimeoutError):
            async with Allowance(seconds), self.inbox() as (inbox, replies):
                while seconds is None or full_disk_tries < _FULL_DISK_TRIES:
                    packed = packed or await self._pack(question)
                    await self._send(endpoint.subject, packed, inbox, headers)
                    try:
                        async with asyncio.timeout(patience + (packed.size / MIB if packed else 0)):
                            reply = await replies.get()
                        body = None if no_responders(reply) else await self.read(reply)
                    except (NatsError, TimeoutError):
                        patience = min(patience * 1.5, _MAX_PATIENCE_SECONDS)
                        continue
                    if body is not None and ERROR_HEADER not in (reply.headers or {}):
                        await transit.discard(self.jetstream, packed.headers if packed else None)
                        return endpoint.answer.model_validate_json(body)
                    if body is not None and (refusal := Problem.model_validate_json(body)).code == BODY_LOST:
                        packed = None
                    elif body is not None:
                        if (problem := refusal).code not in TRY_AGAIN:
                            break
                        full_disk_tries += problem.code == "disk_full"
                    await asyncio.sleep(_PAUSE_SECONDS * (3 if full_disk_tries else 1))
        raise PlanloopError(problem.code, problem.message)

    async def _pack(self, message: Message) -> _Packed | None:
        body = message.model_dump_json().encode()
        with cancellable(), _logged_if_lost():
            if self.client.is_connected:
                return _Packed(*await transit.pack(self.jetstream, body), len(body))
        return None

    async def _send(self, subject: str, packed: _Packed | None, reply: str, headers: dict[str, str] | None) -> None:
        # Without a connection nats-py would keep it, and deliver it when it is stale.
        if packed and self.client.is_connected:
            with cancellable(), _logged_if_lost():
                await self.client.publish(subject, packed.payload, reply, (headers or {}) | packed.headers or None)

    async def _deliver(self, message: Msg) -> None:
        if (inbox := self._inboxes.get(message.subject)) is not None:
            inbox.put_nowait(message)


async def connect(url: str, name: str, seconds: float = 10) -> Bus:
    errors: list[Exception] = []

    async def remember(error: Exception) -> None:
        errors[:] = [error]

    bus = Bus(Client())
    options: dict[str, Any] = CONNECTION_OPTIONS | {"error_cb": remember, "reconnected_cb": bus.reconnected}
    try:
        async with Allowance(seconds):
            await bus.client.connect(url.split(","), name=name, **options)
    except (TimeoutError, NatsError, OSError, ValueError) as error:
        address = urlsplit(url).netloc.rpartition("@")[2]
        cause = str(errors[0] if errors else error) or "no answer"
        raise PlanloopError("unavailable", f"cannot connect to NATS at {address}: {cause}") from None
    await bus.start()
    return bus
