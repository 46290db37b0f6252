"""The shell of every service: its handlers on the bus, its loops and its heartbeat."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sized
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from faststream.nats import NatsBroker
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from pydantic import ValidationError

from planloop_contracts import subjects
from planloop_contracts.base import Message, PlanloopError, Problem, describe_invalid
from planloop_contracts.endpoints import Answer, Endpoint, Question
from planloop_contracts.executor_requests import CLAIM_HEADER, REQUESTS, Sender
from planloop_contracts.fleet import Heartbeat, RollCall
from planloop_contracts.limits import MIB
from planloop_contracts.schemas import Intake
from planloop_runtime import telemetry
from planloop_runtime.bus.address import read_address
from planloop_runtime.bus.connection import BODY_LOST, Bus, login_refused
from planloop_runtime.fleet import BEAT_SECONDS, Fleet, follow_heartbeats
from planloop_runtime.idling import next_beat
from planloop_runtime.seat import Seat
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)
Body = TypeVar("Body", bound=Message)
ExecutorsHandler = Callable[[Endpoint[Any, Any], Sender, str, Any], Awaitable[Message]]
_CONCURRENT_REQUESTS = 2000
_MAX_EXECUTORS_BYTES = 64 * MIB
_DRAIN_NOTICE_SECONDS = 0.2
"""For what was sent before its sender heard of the drain."""


class Silence(Exception):
    """Raised by a handler that must not answer, since another replica may."""


class Service:
    def __init__(self, name: str, settings: Settings, broker: NatsBroker, bus: Bus, seat: Seat) -> None:
        self.id = seat.id
        self.seat = seat
        self.name = name
        self.settings = settings
        self.bus = bus
        self.fleet = Fleet()
        self.heartbeat = Heartbeat(
            id=self.id, service=name, node=settings.node, pid=os.getpid(), version=version("planloop")
        )
        self.ready = True
        """Whether it announces itself."""
        self.failed = False
        self.draining = False
        self.ending = asyncio.Event()
        """Set once it has failed, or is told to drain or stop."""
        self.work_in_hand: list[Sized] = []
        """A drain lasts until each of these is empty."""
        self.before_scrape: list[Callable[[], Awaitable[None]]] = []
        self._drain_began: float | None = None
        self._broker = broker
        self._loops: list[Callable[[], Coroutine[Any, Any, None]]] = [self._beat_forever]
        self._tasks: list[asyncio.Task[None]] = []
        self.subscribe(subjects.ROLL_CALL, RollCall, lambda _: self.announce())

    def subscribe(
        self, subject: str, body: type[Body], handler: Callable[[Body], Awaitable[None]], max_workers: int = 1
    ) -> None:
        async def receive(message: Msg) -> None:
            try:
                # Only a message with a reply subject is sure to have no other reader.
                await handler(body.model_validate_json(await self.bus.read(message, keep=not message.reply)))
            except (ValidationError, NatsError, TimeoutError) as error:
                log.warning("dropped a message on %s: %s", subject, type(error).__name__)

        self._listen(subject, receive, max_workers)

    def answer(self, endpoint: Endpoint[Question, Answer], handler: Callable[[Question], Awaitable[Answer]]) -> None:
        self.answer_on(endpoint.subject, endpoint.question, handler, endpoint.per_step)

    def answer_on(
        self,
        subject: str,
        body: type[Question],
        handler: Callable[[Question], Awaitable[Answer]],
        per_step: bool = False,
    ) -> None:
        async def respond(message: Msg) -> Message:
            # JetStream sends its answers to any subject that an asker names. Those have no reply subject.
            if not message.reply:
                raise Silence
            return await self._respond(message, subject, body, handler, per_step)

        receive = self._answering(respond)
        if per_step:
            self.keep_running(partial(self._listen_directly, subject, receive))
        else:
            self._listen(subject, receive, _CONCURRENT_REQUESTS)

    def answer_executors(self, allowed: Iterable[Endpoint[Any, Any]], handler: ExecutorsHandler) -> None:
        """The handler gets the endpoint, the sender that NATS vouches for, its claim's token, and the question."""
        by_name = {endpoint.name: endpoint for endpoint in allowed}

        async def respond(message: Msg) -> Message:
            login, node, name = message.subject.removeprefix(f"{REQUESTS}.").split(".", 2)
            if (endpoint := by_name.get(name)) is None:
                return Problem(code="forbidden", message=f"an executor may not ask {name}")
            answer = partial(handler, endpoint, Sender(login, node), (message.headers or {}).get(CLAIM_HEADER, ""))
            return await self._respond(
                message, endpoint.subject, endpoint.question, answer, endpoint.per_step, _MAX_EXECUTORS_BYTES
            )

        self.keep_running(partial(self._listen_directly, f"{REQUESTS}.*.*.>", self._answering(respond)))

    async def _respond(
        self,
        message: Msg,
        subject: str,
        body: type[Question],
        handler: Callable[[Question], Awaitable[Message]],
        per_step: bool,
        max_bytes: int | None = None,
    ) -> Message:
        try:
            # What a worker reports may repeat a plan that is stored.
            intake = None if per_step else Intake()
            data = await self.bus.read(message, keep=True, max_bytes=max_bytes)
            question = body.model_validate_json(data, context=intake)
        except ValidationError as error:
            return Problem(code="bad_input", message=describe_invalid(error))
        except PlanloopError as error:
            return error.problem
        except (NatsError, TimeoutError):
            return Problem(code=BODY_LOST, message="the broker lost a large message")
        try:
            if traceparent := (message.headers or {}).get("traceparent"):
                with telemetry.span(f"{subject} process", traceparent):
                    return await handler(question)
            return await handler(question)
        except PlanloopError as error:
            return error.problem
        except Silence:
            raise
        except Exception:
            log.exception("%s failed", subject)
            return Problem(code="internal", message=f"{subject} failed; see `planloop logs {self.name}`")

    def _answering(self, respond: Callable[[Msg], Awaitable[Message]]) -> Callable[[Msg], Coroutine[Any, Any, None]]:
        in_hand: set[str] = set()

        async def receive(message: Msg) -> None:
            # A sender asks again when the answer is slow. Doing the work twice would make it slower still.
            if message.reply in in_hand:
                return
            in_hand.update(filter(None, [message.reply]))
            try:
                with suppress(Silence):
                    await self.bus.reply(message, await respond(message))
            finally:
                in_hand.discard(message.reply)

        return receive

    def keep_running(self, loop: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs it for the service's life. If it raises, the process ends, to be restarted whole."""
        self._loops.append(loop)

    def describe(self, **fields: Any) -> bool:
        """Changes what the heartbeat says, and tells whether that is news."""
        before, self.heartbeat = self.heartbeat, self.heartbeat.model_copy(update=fields)
        return before != self.heartbeat

    async def announce(self) -> None:
        if self.ready:
            beat = self.heartbeat.without_offers() if self.draining else self.heartbeat
            sender = self.bus.sender
            await self.bus.publish(sender.signed(subjects.HEARTBEAT) if sender else subjects.HEARTBEAT, beat)

    @property
    def is_first_replica(self) -> bool:
        """For chores that one replica should do. While the fleet changes, two may think so."""
        return all(self.id <= other.id for other in self.fleet.members.values() if other.service == self.name)

    def why_not_ready(self) -> str | None:
        if not self.bus.client.is_connected:
            return "not connected to NATS"
        problem = self.heartbeat.inference and self.heartbeat.inference.problem
        return "draining" if self.draining else (problem or None) if self.ready else "starting; see its log"

    async def has_drained(self) -> bool:
        if not self.draining:
            return False
        if self._drain_began is None:
            self._drain_began = time.monotonic()
            log.info("draining: %d jobs or calls to finish", sum(map(len, self.work_in_hand)))
            await self.announce()
        waited = time.monotonic() - self._drain_began
        return waited > (self.settings.drain_seconds if any(self.work_in_hand) else _DRAIN_NOTICE_SECONDS)

    async def start(self) -> None:
        await follow_heartbeats(self.bus, self._hear)
        await self.bus.publish(subjects.ROLL_CALL, RollCall())
        for loop in self._loops:
            self._tasks.append(asyncio.create_task(loop()))
            self._tasks[-1].add_done_callback(self._end_on_failure)

    async def stop(self) -> None:
        self.describe(leaving=True)
        await self.announce()
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks, timeout=3)

    def _listen(self, subject: str, receive: Callable[[Msg], Awaitable[None]], max_workers: int) -> None:
        async def raw(message: Any) -> Any:
            return message.raw_message

        self._broker.subscriber(subject, decoder=raw, no_reply=True, max_workers=max_workers)(receive)

    async def _listen_directly(self, subject: str, receive: Callable[[Msg], Coroutine[Any, Any, None]]) -> None:
        """FastStream's layers would be a sixth of the ledger's work on a step's request."""
        under_way: set[asyncio.Task[None]] = set()

        async def begin(message: Msg) -> None:
            under_way.add(request := asyncio.create_task(receive(message)))
            request.add_done_callback(under_way.discard)

        await self.bus.client.subscribe(subject, cb=begin)

    async def _hear(self, heartbeat: Heartbeat) -> None:
        try:
            heartbeat.require_same_protocol()
        except PlanloopError as error:
            if heartbeat.is_active_ledger and self.name != "ledger":
                self._fail(error)
        else:
            await self.fleet.hear(heartbeat)

    async def _beat_forever(self) -> None:
        while not self.bus.is_shut_out:
            await next_beat(BEAT_SECONDS)
            if self.bus.client.is_connected:
                self.fleet.age()
                await self.announce()
        raise login_refused(read_address(self.settings.nats_url or "").place)

    def _end_on_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        log.critical("stopping: %s", error, exc_info=None if isinstance(error, PlanloopError) else error)
        self.failed = True
        self.ending.set()
