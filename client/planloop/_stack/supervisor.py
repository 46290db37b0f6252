"""The process that runs a home's stack, from its start until it is stopped or has been idle."""

import asyncio
import json
import logging
import os
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from planloop._stack.control import STOP_SIGNALS
from planloop._stack.crew import Crew
from planloop._stack.layout import Layout
from planloop._stack.locks import acquire, is_locked
from planloop._stack.logs import log_end, rotate
from planloop._stack.processes import end_marked, home_mark
from planloop._stack.state import Order, State, read_state, write_state
from planloop_contracts.base import PlanloopError
from planloop_runtime.idling import news_or_timeout, next_beat

log = logging.getLogger("planloop._stack.supervisor")

# Waits count ticks and read no clock, so the time that a laptop sleeps does not count.
_TICK = 0.1
_RESTING_TICK = 1.0
_START_SECONDS = 180
_DISCOVERY_SECONDS = 10
_SILENT_LEDGER_ROUNDS = 3
_TICKS_TO_EXPIRE = 100


class Supervisor:
    def __init__(self, order: Order, layout: Layout, state: State) -> None:
        self._order = order
        self._layout = layout
        self._state = state
        self._has_looked = asyncio.Event()

    def run(self) -> None:
        try:
            end_marked(home_mark(self._layout), grace_seconds=3)
            crew = Crew(self._order, self._layout, self._say)
            asyncio.run(self._supervise(crew))
        except (OSError, PlanloopError) as error:
            log.error("%s", error)
            self._record(replace(self._state, failure=str(error)))

    async def _supervise(self, crew: Crew) -> None:
        told_to_stop = asyncio.Event()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
        try:
            crew.start()
            duties = (self._tend, self._serve_until_idle, self._discover, self._open_gateway, self._admit)
            jobs = (told_to_stop.wait(), *(duty(crew) for duty in duties))
            done, others = await asyncio.wait(map(asyncio.ensure_future, jobs), return_when=asyncio.FIRST_COMPLETED)
            for job in others:
                job.cancel()
            for job in done:
                job.result()
        finally:
            log.info("stopping")
            failure = "it was stopped meanwhile" if told_to_stop.is_set() else None
            self._record(replace(self._state, phase="stopping", failure=failure))
            crew.stop()

    async def _tend(self, crew: Crew) -> None:
        news = asyncio.Event()
        if sys.platform != "win32":
            asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, news.set)
        while self._owns_home():
            crew.tend(starting=self._state.phase == "starting")
            self._record(_with_crew(self._state, crew))
            for path in (self._layout.log("supervisor"), *(child.log for child in crew.members)):
                rotate(path)
            is_steady = self._state.phase == "ready" and all(child.pid for child in crew.members)
            await news_or_timeout(news, _RESTING_TICK if is_steady else _TICK)
        log.warning("the home was moved or deleted")

    async def _discover(self, crew: Crew) -> None:
        if not self._order.discover:
            self._has_looked.set()
            await asyncio.Event().wait()
        from planloop._stack.discovery import Discovery, as_setting
        from planloop_runtime.executors import named_executors
        from planloop_runtime.settings import load_settings

        settings = load_settings(self._layout.home)
        discovery = Discovery(settings)
        while True:
            for name, config in named_executors(await discovery.find(), settings).items():
                if name not in self._order.services:
                    crew.employ(name, as_setting(config))
            self._has_looked.set()
            await next_beat(_DISCOVERY_SECONDS)

    async def _admit(self, crew: Crew) -> None:
        while self._state.phase != "ready":
            await asyncio.sleep(_TICK)
        await asyncio.gather(self._follow_logins(crew), *([self._answer_tokens(crew)] if self._order.listen else []))

    async def _answer_tokens(self, crew: Crew) -> None:
        from planloop._cluster.admitting import admit_forever

        while True:
            with suppress(PlanloopError):
                await admit_forever(self._layout, crew.nats_url)
            await asyncio.sleep(1)

    async def _follow_logins(self, crew: Crew) -> None:
        """When their file changes, and now and then for tokens that have expired."""
        seen = None
        for tick in count():
            with suppress(OSError, ValueError):
                if (stamp := (self._layout.logins.stat().st_mtime_ns, tick // _TICKS_TO_EXPIRE)) != seen:
                    crew.follow_logins()
                    seen = stamp
            await next_beat(_TICK if self._order.listen else _RESTING_TICK)

    async def _open_gateway(self, crew: Crew) -> None:
        """No command but `up` waits for it."""
        when = self._order.gateway
        while when == "never" or not (self._layout.pin.exists() or (when == "always" and self._state.phase == "ready")):
            await next_beat(_RESTING_TICK / 2 if self._state.phase == "ready" else _TICK)
        from nats.errors import Error as NatsError

        from planloop._stack.probes import listen

        gateway, heard_from = crew.add_gateway(), None
        while True:
            await next_beat(_RESTING_TICK if heard_from and gateway.pid == heard_from else _TICK)
            self._record(replace(self._state, gateway_deaths=gateway.quick_deaths))
            if (pid := gateway.pid) not in (None, heard_from):
                with suppress(PlanloopError, NatsError):
                    for beat in [beat for beat in await listen(crew.nats_url, _TICK) if beat.pid == pid]:
                        self._record(replace(self._state, http_url=beat.http_url))
                        heard_from = pid

    async def _serve_until_idle(self, crew: Crew) -> None:
        await self._has_looked.wait()
        await _await_announcements(crew)
        self._record(replace(_with_crew(self._state, crew), phase="ready"))
        log.info("ready")
        await self._await_idle(crew)
        log.info("idle for %g s", self._order.idle_exit_seconds)

    async def _await_idle(self, crew: Crew) -> None:
        """Returns holding the hold lock, so that a command that comes now waits and then starts a new stack."""
        from planloop._stack.probes import activity

        limit = self._order.idle_exit_seconds
        quiet_seconds, silent_rounds, last_command = 0.0, 0, self._last_command()
        tick = min(max(limit / 10, _TICK), _RESTING_TICK)
        while True:
            await next_beat(tick)
            quiet_seconds += tick
            if last_command != self._last_command() or self._layout.pin.exists() or is_locked(self._layout.hold_lock):
                quiet_seconds, silent_rounds, last_command = 0, 0, self._last_command()
            if quiet_seconds < limit:
                continue
            try:
                work = await activity(crew.nats_url)
                quiet_seconds, silent_rounds = 0 if work.busy else min(work.idle_seconds, limit), 0
            except Exception as error:
                # It may be restarting with work in hand. One that never comes back must not keep the stack for ever.
                log.warning("the ledger does not say whether it is busy: %r", error)
                silent_rounds += 1
                if silent_rounds < _SILENT_LEDGER_ROUNDS:
                    quiet_seconds = limit - 20
            if quiet_seconds >= limit and (lock := acquire(self._layout.hold_lock, wait=False)) is not None:
                if last_command == self._last_command():
                    return
                os.close(lock)

    def _last_command(self) -> int:
        return self._layout.hold_lock.stat().st_mtime_ns

    def _owns_home(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._order.lock), self._layout.supervisor_lock.stat())
        except OSError:
            return False

    def _say(self, line: str) -> None:
        log.info("%s", line)
        self._record(replace(self._state, progress=[*self._state.progress, line]))

    def _record(self, state: State) -> None:
        if state == self._state or not self._owns_home():
            return
        try:
            write_state(self._layout, state)
            self._state = state
        except OSError:
            # A full disk must not end a stack that runs: the next tick tries again.
            if self._state.phase == "starting" and state.phase != "stopping":
                raise


def _with_crew(state: State, crew: Crew) -> State:
    services = {child.name: child.pid for child in crew.members}
    return replace(state, nats_url=crew.nats_url, postgres_dsn=crew.postgres_dsn, services=services)


async def _await_announcements(crew: Crew) -> None:
    from planloop._stack.probes import CONNECT_SECONDS, listen

    heard: set[tuple[str, int | None]] = set()
    waited = 0.0
    while (missing := [one for one in crew.services if (one.name, one.pid) not in heard]) and waited < _START_SECONDS:
        # Longer on a machine that is slow to answer.
        seconds = _TICK if waited < 5 else 1
        try:
            beats = await listen(crew.nats_url, seconds)
            # Ours may be the standby of one that is active already.
            has_leader = any(beat.is_active_ledger for beat in beats)
            heard |= {(beat.service, beat.pid) for beat in beats if has_leader or not beat.standby}
            waited += seconds
        except Exception as error:
            log.info("%s", error)
            waited += CONNECT_SECONDS if "no answer" in str(error) else _TICK
            await asyncio.sleep(_TICK)
    if missing:
        names = ", ".join(service.name for service in missing)
        raise PlanloopError("stack_failed", f"no word from {names} in {_START_SECONDS} s. {log_end(missing[0].log)}")


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    order = Order(**json.load(sys.stdin))
    layout = Layout(Path(order.home))
    state = read_state(layout)
    assert state is not None
    Supervisor(order, layout, state).run()


if __name__ == "__main__":
    main()
