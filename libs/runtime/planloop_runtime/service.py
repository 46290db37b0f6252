"""The shell of every service: a FastStream application with a heartbeat, health and metrics."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import entry_points
from typing import Any, TypeVar

import uvicorn
from faststream.asgi import AsgiFastStream, make_ping_asgi
from faststream.nats import NatsBroker
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from prometheus_client import make_asgi_app
from pydantic import ValidationError

from planloop_contracts import subjects
from planloop_contracts.base import Message, PlanloopError, Problem, describe_invalid
from planloop_contracts.endpoints import Answer, Endpoint, Question
from planloop_contracts.fleet import Heartbeat, RollCall
from planloop_runtime import telemetry
from planloop_runtime.bus.connection import BODY_LOST, CONNECTION_OPTIONS, ERROR_HEADER, Bus
from planloop_runtime.fleet import BEAT_SECONDS, Fleet
from planloop_runtime.seat import Seat, take_seat
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)
Body = TypeVar("Body", bound=Message)
_CONCURRENT_REQUESTS = 2000
_MAX_THREADS = 1000
"""A tool that is a plain function needs one for each slot, and keeps it after a timeout."""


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
        self.heartbeat = Heartbeat(id=self.id, service=name, node=settings.node, pid=os.getpid())
        self.ready = True
        """Whether it announces itself."""
        self.failed = False
        self._broker = broker
        self._loops: list[Callable[[], Coroutine[Any, Any, None]]] = [self._beat_forever]
        self._tasks: list[asyncio.Task[None]] = []
        self.subscribe(subjects.HEARTBEAT, Heartbeat, self.fleet.hear)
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
        async def respond(message: Msg) -> Answer | Problem:
            try:
                question = endpoint.question.model_validate_json(await self.bus.read(message, keep=True))
            except ValidationError as error:
                return Problem(code="bad_input", message=describe_invalid(error))
            except (NatsError, TimeoutError):
                return Problem(code=BODY_LOST, message="the broker lost a large message")
            try:
                if traceparent := (message.headers or {}).get("traceparent"):
                    with telemetry.span(f"{endpoint.subject} process", traceparent):
                        return await handler(question)
                return await handler(question)
            except PlanloopError as error:
                return error.problem
            except Silence:
                raise
            except Exception:
                log.exception("%s failed", endpoint.name)
                return Problem(code="internal", message=f"{endpoint.name} failed; see `planloop logs {self.name}`")

        async def receive(message: Msg) -> None:
            with suppress(Silence):
                reply = await respond(message)
                headers = {ERROR_HEADER: reply.code} if isinstance(reply, Problem) else None
                if message.reply:
                    await self.bus.publish(message.reply, reply, headers=headers)

        self._listen(endpoint.subject, receive, _CONCURRENT_REQUESTS)

    def keep_running(self, loop: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs it for the service's life. If it raises, the process ends, to be restarted whole."""
        self._loops.append(loop)

    def describe(self, **fields: Any) -> bool:
        """Changes what the heartbeat says, and tells whether that is news."""
        before, self.heartbeat = self.heartbeat, self.heartbeat.model_copy(update=fields)
        return before != self.heartbeat

    async def announce(self) -> None:
        if self.ready:
            await self.bus.publish(subjects.HEARTBEAT, self.heartbeat)

    async def start(self) -> None:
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

    async def _beat_forever(self) -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            if self.bus.client.is_connected:
                self.fleet.age()
                await self.announce()

    def _end_on_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            log.critical("stopping: %s", error, exc_info=None if isinstance(error, PlanloopError) else error)
            self.failed = True
            signal.raise_signal(signal.SIGTERM)


async def run_service(name: str, settings: Settings, seat: Seat, build: Callable[[Service], None]) -> None:
    if settings.nats_url is None:
        raise PlanloopError("bad_settings", "a service needs the setting nats_url; `planloop status --json` has it")
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MAX_THREADS))
    flush_spans = telemetry.start_exporting(name)

    async def reconnected() -> None:
        await bus.reconnected()

    broker = NatsBroker(
        settings.nats_url.split(","),
        name=name,
        logger=log,
        log_level=logging.DEBUG,
        apply_types=False,
        graceful_timeout=1,
        drain_timeout=1,
        reconnected_cb=reconnected,
        **CONNECTION_OPTIONS,
    )
    bus = Bus(await broker.connect())
    await bus.start()
    service = Service(name, settings, broker, bus, seat)
    build(service)
    app = AsgiFastStream(
        broker,
        asgi_routes=[("/health", make_ping_asgi(broker, timeout=2)), ("/metrics", make_asgi_app())],
        logger=None,
        after_startup=[service.start],
        on_shutdown=[service.stop],
        after_shutdown=[flush_spans],
    )
    address: dict[str, Any] = {"host": settings.health_host, "port": settings.health_port}
    await uvicorn.Server(uvicorn.Config(app, **address, log_config=None, access_log=False, ws="none")).serve()
    if service.failed:
        raise PlanloopError("service_failed", f"{name} stopped on the error above")


def serve(name: str, settings: Settings) -> None:
    """Runs the installed service of that name until it is told to end."""
    services = entry_points(group="planloop.services")
    if (kind := name.partition("-")[0]) not in services.names:
        known = sorted(f"{known}-BACKEND" if known == "executor" else known for known in services.names)
        raise PlanloopError("bad_input", f"there is no service {name!r} (there are: {', '.join(known)})")
    run_until_stopped(name, settings, services[kind].load())


def run_until_stopped(name: str, settings: Settings, build: Callable[[Service], None]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    # uvicorn raises the signal again once it has shut down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), take_seat(settings.home, name) as seat:
        asyncio.run(run_service(name, settings, seat, build))
