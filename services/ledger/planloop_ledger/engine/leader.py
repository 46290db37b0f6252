"""Takes the lead whenever it can be had, and gives it up on any doubt about Postgres."""

import asyncio
import logging
import time
from contextlib import suppress

from nats.errors import Error as NatsError

from planloop_contracts.base import PlanloopError
from planloop_ledger import retention
from planloop_ledger.engine import outbox
from planloop_ledger.engine.roster import Roster
from planloop_ledger.engine.term import Term
from planloop_ledger.store import damage, policy
from planloop_ledger.store.database import (
    DATABASE_ERRORS,
    LOCK_SECONDS,
    Connection,
    Pool,
    as_refusal,
    disk_full,
    leader_session,
    open_pool,
)
from planloop_runtime import disk
from planloop_runtime.bus import streams
from planloop_runtime.bus.connection import TRY_AGAIN, cancellable
from planloop_runtime.fleet import BEAT_SECONDS
from planloop_runtime.idling import next_beat
from planloop_runtime.service import Service, Silence

log = logging.getLogger(__name__)
_RETRY_SECONDS = 0.2
_STANDBY_SECONDS = 0.5
_FULL_DISK_SECONDS = 1
_DAMAGE_NAMED = 50


class Leader:
    def __init__(self, service: Service, dsn: str) -> None:
        self._service = service
        self._dsn = dsn
        self._active: tuple[Term, Pool] | None = None
        self._trouble: PlanloopError | None = None
        self._took_over = asyncio.Event()
        service.ready = False
        service.fleet.listeners.append(lambda: self._active[0].wake() if self._active else None)

    def active(self) -> tuple[Term, Pool]:
        if self._active and time.monotonic() - self._active[0].confirmed_at < LOCK_SECONDS:
            return self._active
        raise PlanloopError(self._trouble.code, self._trouble.message) if self._trouble else Silence

    async def active_soon(self) -> tuple[Term, Pool]:
        """Keeps a request that comes just before this ledger takes over, which spares its sender a timeout."""
        if self._active is None and self._trouble is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._took_over.wait()
        return self.active()

    def refusal_for(self, error: BaseException) -> PlanloopError:
        """A full disk can take Postgres down without a word, so the ledger looks at its own home's."""
        refusal = as_refusal(error)
        return disk_full() if refusal.code == "unavailable" and disk.is_full(self._service.settings.home) else refusal

    async def lead_forever(self) -> None:
        while True:
            try:
                async with leader_session(self._dsn) as connection:
                    self._service.describe(standby=not connection)
                    self._service.ready = not connection
                    if connection:
                        await self._lead(connection)
                    self._trouble = None
                await asyncio.sleep(_STANDBY_SECONDS)
            except DATABASE_ERRORS as error:
                trouble, self._service.ready = self._note_trouble(error), False
                await asyncio.sleep(_FULL_DISK_SECONDS if trouble.code == "disk_full" else _RETRY_SECONDS)

    def _note_trouble(self, error: BaseException) -> PlanloopError:
        trouble = self.refusal_for(error)
        if self._trouble is None or trouble.message != self._trouble.message:
            log.warning("%s", trouble)
        self._trouble = trouble if trouble.code in TRY_AGAIN else PlanloopError("unavailable", trouble.message)
        return self._trouble

    async def _lead(self, connection: Connection) -> None:
        service, pool = self._service, await open_pool(self._dsn)
        damage.found.clear()
        term = Term(
            service,
            connection,
            Roster(service.fleet, await policy.tools(connection), service.settings.disabled),
            await policy.load(connection),
        )
        loops: list[asyncio.Task[None]] = []
        try:
            await term.recover()
            self._active, self._trouble = (term, pool), None
            self._took_over.set()
            log.info("leading, with %d tasks under way", len(term.states))
            work = (
                term.serve_forever(),
                outbox.publish_forever(service.bus, pool, term.committed, term.status_changed),
                self._provision_forever(term),
                self._name_damage_forever(pool),
                retention.keep_forever(service.settings, service.bus, term, pool),
            )
            loops += map(asyncio.create_task, work)
            await asyncio.gather(*loops)
        except DATABASE_ERRORS as error:
            self._note_trouble(error)
            raise
        finally:
            self._active, service.ready = None, False
            self._took_over.clear()
            service.describe(warnings=[])
            term.end(self._trouble or PlanloopError("unavailable", "the ledger is stopping"))
            for loop in loops:
                loop.cancel()
            pool.terminate()

    async def _name_damage_forever(self, pool: Pool) -> None:
        """In the heartbeat, where `doctor` finds it."""
        while True:
            await damage.forget_deleted_tasks(pool)
            self._service.describe(warnings=list(damage.found.values())[:_DAMAGE_NAMED])
            await next_beat(BEAT_SECONDS)

    async def _provision_forever(self, term: Term) -> None:
        """After each reconnection, since the broker may have come back with an empty store."""
        bus, provisioned = self._service.bus, None
        while True:
            if (connection := bus.connection_number) not in (None, provisioned):
                try:
                    with cancellable():
                        await streams.provision(bus, self._service.settings.stream_replicas)
                except (NatsError, TimeoutError) as error:
                    log.warning("cannot set up the streams; is JetStream on, with disk to spare? %s", error)
                else:
                    provisioned, self._service.ready = connection, True
                    term.dispatcher.forget_offers()
                    term.wake()
                    await self._service.announce()
            if provisioned is not None and provisioned == bus.connection_number:
                await bus.reconnection()
            else:
                await asyncio.sleep(_RETRY_SECONDS)
