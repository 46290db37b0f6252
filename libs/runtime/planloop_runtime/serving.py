"""A service as a process: its connection, its health and metrics routes, and how it ends."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from itertools import count
from types import FrameType
from typing import Any

import uvicorn
from faststream.asgi import AsgiFastStream, AsgiResponse, get
from faststream.nats import NatsBroker
from faststream.security import BaseSecurity
from nats.errors import Error as NatsError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from planloop_contracts.base import PlanloopError
from planloop_contracts.executor_requests import Sender
from planloop_contracts.rights import role_of
from planloop_runtime import telemetry
from planloop_runtime.bus.address import read_address
from planloop_runtime.bus.connection import CONNECTION_OPTIONS, Bus, connect
from planloop_runtime.logs import start_logging
from planloop_runtime.seat import Seat, take_seat
from planloop_runtime.service import Service
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)
_MAX_THREADS = 1000
"""A tool that is a plain function needs one for each slot, and keeps it after a timeout."""
_RETRY_SECONDS = 0.1
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Broker(NatsBroker):
    async def stop(self, *failure: Any) -> None:
        """With no connection there is nothing to unsubscribe from, and FastStream raises."""
        with suppress(NatsError, ExceptionGroup):
            await super().stop(*failure)


class _Server(uvicorn.Server):
    """The first SIGTERM lets work finish. SIGINT, or a second signal, stops at once."""

    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service
        self._loop = asyncio.get_running_loop()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == signal.SIGTERM and not self._service.draining:
            self._service.draining = True
        else:
            super().handle_exit(sig, frame)
        self._loop.call_soon_threadsafe(self._service.ending.set)

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second."""
        await self._service.ending.wait()
        await super().main_loop()

    async def on_tick(self, counter: int) -> bool:
        return self._service.failed or await self._service.has_drained() or await super().on_tick(counter)


def serve(name: str, settings: Settings) -> None:
    """Runs the installed service of that name until it is told to end."""
    services = entry_points(group="planloop.services")
    if (kind := name.partition("-")[0]) not in services.names:
        known = sorted(f"{known}-BACKEND" if known == "executor" else known for known in services.names)
        raise PlanloopError("bad_input", f"there is no service {name!r} (there are: {', '.join(known)})")
    build = services[kind].load()
    # What the imports made lives as long as the service, so no later collection need look through it.
    gc.collect()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    run_until_stopped(name, settings, build)


def run_until_stopped(name: str, settings: Settings, build: Callable[[Service], None]) -> None:
    start_logging(name, settings)
    # uvicorn raises the signal again once it has shut down.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner = asyncio.Runner(loop_factory=partial(_new_loop, name))
    with suppress(KeyboardInterrupt), take_seat(settings.home, name) as seat, runner:
        runner.run(_run(name, settings, seat, build))


def _new_loop(name: str) -> asyncio.AbstractEventLoop:
    """Every step passes through the ledger's one core. Other services run users' code, which expects the usual loop."""
    if name == "ledger" and sys.platform != "win32":
        import uvloop

        return uvloop.new_event_loop()
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


async def _run(name: str, settings: Settings, seat: Seat, build: Callable[[Service], None]) -> None:
    if settings.nats_url is None:
        raise PlanloopError(
            "bad_settings", "this service needs the setting nats_url, or a running stack: `planloop up`"
        )
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MAX_THREADS))
    flush_spans = telemetry.start_exporting(name, settings.node)
    await _await_broker(settings.nats_url, name)

    async def reconnected() -> None:
        await bus.reconnected()

    address = read_address(settings.nats_url)
    broker = _Broker(
        address.servers,
        name=name,
        inbox_prefix=address.inbox_prefix,
        security=BaseSecurity(address.tls) if address.tls else None,
        logger=log,
        log_level=logging.DEBUG,
        apply_types=False,
        graceful_timeout=1,
        drain_timeout=1,
        reconnected_cb=reconnected,
        **CONNECTION_OPTIONS,
    )
    bus = Bus(await broker.connect())
    if role_of(name) == "executor":
        bus.sender, seat = Sender(address.login, settings.node), replace(seat, login=address.login)
    await bus.start()
    service = Service(name, settings, broker, bus, seat)
    build(service)
    app = AsgiFastStream(
        broker,
        asgi_routes=_routes(service),
        logger=None,
        after_startup=[service.start],
        on_shutdown=[service.stop],
        after_shutdown=[flush_spans],
    )
    place: dict[str, Any] = {"host": settings.health_host, "port": settings.health_port}
    await _Server(uvicorn.Config(app, **place, log_config=None, access_log=False, ws="none"), service).serve()
    if service.failed:
        raise PlanloopError("service_failed", f"{name} stopped on the error above")


async def _await_broker(url: str, name: str) -> None:
    """A broker that is away may be starting. One that refuses the login or the certificate will not change its mind."""
    for tries in count():
        try:
            await (await connect(url, name)).close()
            return
        except PlanloopError as error:
            if error.code != "unavailable":
                raise
            if tries % 300 == 10 or "no answer" in error.message:
                log.warning("%s. Trying on", error)
            await asyncio.sleep(_RETRY_SECONDS)


def _routes(service: Service) -> list[tuple[str, Any]]:
    @get
    async def health(_: object) -> AsgiResponse:
        """That it answers shows that its event loop turns. A restart would not bring back a broker."""
        return AsgiResponse(b"alive")

    @get
    async def ready(_: object) -> AsgiResponse:
        fault = service.why_not_ready()
        return AsgiResponse((fault or "ready").encode(), 503 if fault else 200)

    @get
    async def metrics(_: object) -> AsgiResponse:
        for measure in service.before_scrape:
            await measure()
        return AsgiResponse(generate_latest(), headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})

    return [("/health", health), ("/ready", ready), ("/metrics", metrics)]
