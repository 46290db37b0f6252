"""One connection to NATS: typed messages of any size, and requests that are resent until answered."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from planloop_contracts.base import Message, PlanloopError, Problem
from planloop_contracts.endpoints import Answer, Endpoint, Question
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus import transit

log = logging.getLogger(__name__)
ERROR_HEADER = "Planloop-Error"
TRY_AGAIN = frozenset({"unavailable", "disk_full"})
"""Error codes after which the same request may yet succeed."""
_PAUSE_SECONDS = 0.1


async def _log_error(error: Exception) -> None:
    log.debug("NATS: %r", error)


CONNECTION_OPTIONS: dict[str, Any] = {"max_reconnect_attempts": -1, "reconnect_time_wait": 0.2, "error_cb": _log_error}


def no_responders(message: Msg) -> bool:
    return (message.headers or {}).get("Status") == "503"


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
        try:
            payload, extra = await transit.pack(self.jetstream, message.model_dump_json().encode())
            await self.client.publish(subject, payload, reply, (headers or {}) | extra or None)
        except (NatsError, TimeoutError) as error:
            log.debug("not sent to %s: %r", subject, error)

    async def read(self, message: Msg) -> bytes:
        return await transit.unpack(self.jetstream, message)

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
        patience = 1.0
        with suppress(TimeoutError):
            async with Allowance(seconds), self.inbox() as (inbox, replies):
                while True:
                    await self.publish(endpoint.subject, question, inbox, headers)
                    try:
                        async with asyncio.timeout(patience):
                            reply = await replies.get()
                        body = None if no_responders(reply) else await self.read(reply)
                    except (NatsError, TimeoutError):
                        patience = min(patience * 1.5, 10.0)
                        continue
                    if body is not None and ERROR_HEADER not in (reply.headers or {}):
                        return endpoint.answer.model_validate_json(body)
                    if body is not None and (problem := Problem.model_validate_json(body)).code not in TRY_AGAIN:
                        break
                    await asyncio.sleep(_PAUSE_SECONDS)
        raise PlanloopError(problem.code, problem.message)

    async def _deliver(self, message: Msg) -> None:
        if (inbox := self._inboxes.get(message.subject)) is not None:
            inbox.put_nowait(message)


async def connect(url: str, name: str, seconds: float = 10) -> Bus:
    errors: list[Exception] = []

    async def remember(error: Exception) -> None:
        errors[:] = [error]

    try:
        async with asyncio.timeout(seconds):
            client = await nats.connect(url.split(","), name=name, **CONNECTION_OPTIONS | {"error_cb": remember})
    except (TimeoutError, NatsError, OSError, ValueError) as error:
        address = urlsplit(url).netloc.rpartition("@")[2]
        cause = str(errors[0] if errors else error) or "no answer"
        raise PlanloopError("unavailable", f"cannot connect to NATS at {address}: {cause}") from None
    bus = Bus(client)
    await bus.start()
    return bus
