"""One connection to NATS: typed messages of any size, and requests that are resent until answered."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from secrets import token_hex
from typing import Any, NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import SecureConnWantedError
from pydantic_core import PydanticSerializationError

from planloop_contracts import subjects
from planloop_contracts.base import Message, PlanloopError, Problem
from planloop_contracts.endpoints import Answer, Endpoint, Question
from planloop_contracts.executor_requests import CLAIM_HEADER, REQUESTS, Sender
from planloop_contracts.limits import MIB
from planloop_runtime.allowance import Allowance
from planloop_runtime.bus import transit
from planloop_runtime.bus.address import read_address

log = logging.getLogger(__name__)
# nats-py makes asyncio say this, harmlessly, whenever a TLS connection closes.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received() has no effect" not in str(record.msg))
ERROR_HEADER = "Planloop-Error"
TRY_AGAIN = frozenset({"unavailable", "disk_full"})
"""Error codes after which the same request may yet succeed."""
BODY_LOST = "body_lost"
claim: ContextVar[str] = ContextVar("claim", default="")
"""The token of the job that is being worked on, which an executor shows with each request."""
_PAUSE_SECONDS = 0.1
_MAX_PATIENCE_SECONDS = 5.0
_FULL_DISK_TRIES = 10


async def _log_error(error: Exception) -> None:
    # To its sender, a message that the server forbids looks like one that nobody answers.
    log.log(logging.WARNING if "permissions violation" in str(error).lower() else logging.DEBUG, "NATS: %s", error)


CONNECTION_OPTIONS: dict[str, Any] = {
    "max_reconnect_attempts": -1,
    "reconnect_time_wait": 0.1,
    "connect_timeout": 5,
    "error_cb": _log_error,
    # A cable that is pulled closes no connection.
    "ping_interval": 2,
    "max_outstanding_pings": 3,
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
        self._inbox_prefix = ""
        self.sender: Sender | None = None
        """Set in an executor, which sends under its own name."""
        self._inboxes: dict[str, asyncio.Queue[Msg]] = {}
        self.is_started = False

    async def start(self) -> None:
        self.is_started = True
        self._inbox_prefix = self.client.new_inbox()
        await self.client.subscribe(f"{self._inbox_prefix}.*", cb=self._deliver)

    async def close(self) -> None:
        with suppress(NatsError, OSError):
            await self.client.close()

    @property
    def connection_number(self) -> int | None:
        """Changes with each reconnection, and is None in between."""
        return self.client.stats["reconnects"] if self.client.is_connected else None

    @property
    def is_clustered(self) -> bool:
        return "cluster" in self.client._server_info

    @property
    def is_shut_out(self) -> bool:
        return self.client.is_closed or (not self.client.is_connected and _is_refusal(self.client.last_error))

    async def reconnected(self) -> None:
        """Whatever was awaited may be lost, so each inbox hears that nobody answers."""
        for inbox in self._inboxes.values():
            inbox.put_nowait(Msg(self.client, headers={"Status": "503"}))

    async def reconnection(self) -> None:
        """Waits for the next one."""
        async with self.inbox() as (_, news):
            await news.get()

    @asynccontextmanager
    async def inbox(self) -> AsyncIterator[tuple[str, asyncio.Queue[Msg]]]:
        """A new reply subject, and what arrives on it. Whoever is asked once must not be able to guess the next."""
        subject = f"{self._inbox_prefix}.{token_hex(8)}"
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

    async def send_frames(self, frames: bytes) -> None:
        """Messages that are already in NATS's protocol. Nothing checks them.

        nats-py has no public call for this, so its minor version is pinned.
        """
        await self.client._send_command(frames)
        await self.client._flush_pending()

    async def read(self, message: Msg, *, keep: bool = False, max_bytes: int | None = None) -> bytes:
        """`keep` leaves a large body for other readers."""
        with cancellable():
            body = await transit.unpack(self.jetstream, message, max_bytes)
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
        subject, headers = self._addressed(endpoint)
        if traceparent:
            headers["traceparent"] = traceparent
        packed, patience, full_disk_tries = None, 1.0, 0
        with suppress(TimeoutError):
            async with Allowance(seconds), self.inbox() as (inbox, replies):
                while seconds is None or full_disk_tries < _FULL_DISK_TRIES:
                    packed = packed or await self._pack(question)
                    await self._send(subject, packed, inbox, headers)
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

    async def tell(self, endpoint: Endpoint[Question, Answer], news: Question) -> None:
        """Sends it to the ledger at most once, and waits for no answer."""
        subject, headers = self._addressed(endpoint)
        await self.publish(subject, news, headers=headers)

    def _addressed(self, endpoint: Endpoint[Question, Answer]) -> tuple[str, dict[str, str]]:
        if self.sender is None:
            return endpoint.subject, {}
        return f"{self.sender.signed(REQUESTS)}.{endpoint.name}", {CLAIM_HEADER: token} if (
            token := claim.get()
        ) else {}

    async def ask_once(self, subject: str, question: Message, answer: type[Answer], seconds: float) -> Answer | None:
        """Asks something other than the ledger. None means that nobody answered in time."""
        with suppress(NatsError, TimeoutError):
            async with asyncio.timeout(seconds), self.inbox() as (inbox, replies):
                await self.publish(subject, question, inbox)
                if no_responders(reply := await replies.get()):
                    return None
                if ERROR_HEADER in (reply.headers or {}):
                    refusal = Problem.model_validate_json(await self.read(reply))
                    raise PlanloopError(refusal.code, refusal.message)
                return answer.model_validate_json(await self.read(reply))
        return None

    async def reply(self, request: Msg, answer: Message) -> None:
        """Only to an inbox: the server lets a sender name any reply subject, even one that it may not publish to."""
        if request.reply.startswith((subjects.REPLIES, "_INBOX")):
            headers = {ERROR_HEADER: answer.code} if isinstance(answer, Problem) else None
            await self.publish(request.reply, answer, headers=headers)

    async def _pack(self, message: Message) -> _Packed | None:
        try:
            body = message.model_dump_json().encode()
        except PydanticSerializationError as error:
            cause = "it holds half of a character" if "surrogates" in str(error) else error
            raise PlanloopError("bad_input", f"this cannot be sent as JSON: {cause}") from None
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
    """Gives up, with the cause and the remedy, once each server has failed."""
    address, bus = read_address(url), Bus(Client())
    errors: list[BaseException] = []
    attempt = asyncio.timeout(None)

    async def note(error: Exception) -> None:
        if bus.is_started:
            await _log_error(error)
            return
        errors.append(error)
        if len(errors) == len(address.servers):
            attempt.reschedule(0)

    options: dict[str, Any] = {**CONNECTION_OPTIONS, "error_cb": note, "reconnected_cb": bus.reconnected}
    try:
        async with Allowance(seconds), attempt:
            await bus.client.connect(
                address.servers, name=name, tls=address.tls, inbox_prefix=address.inbox_prefix, **options
            )
    except (TimeoutError, NatsError, OSError, ValueError) as error:
        raise _explained(errors[-1] if errors else error, address.place) from None
    await bus.start()
    return bus


def _is_refusal(error: BaseException | None) -> bool:
    return "authorization violation" in str(error).lower()


def _explained(error: BaseException, place: str) -> PlanloopError:
    if _is_refusal(error):
        return login_refused(place)
    if isinstance(error, ssl.SSLCertVerificationError):
        message = (
            f"the certificate of NATS at {place} is not trusted ({error.verify_message}). If that server was set up "
            "anew, get a new token; or else name its authority's file with ?ca=FILE"
        )
        return PlanloopError("untrusted_server", message)
    if isinstance(error, SecureConnWantedError):
        message = f"NATS at {place} offers no TLS, so the login was not sent. Run `planloop up --listen ADDRESS` there"
        return PlanloopError("untrusted_server", message)
    remedy = "Check that it runs (`planloop status` there), and that no firewall closes the port"
    return PlanloopError("unavailable", f"cannot connect to NATS at {place}: {str(error) or 'no answer'}. {remedy}")


def login_refused(place: str) -> PlanloopError:
    remedy = "Get a new token with `planloop cluster token` on the first machine, or correct the address's password"
    return PlanloopError("login_refused", f"NATS at {place} refuses this login: it is wrong, or revoked. {remedy}")
