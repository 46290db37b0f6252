"""Starts, finds, holds and stops a home's stack. Every command passes through here, so the imports are light."""

import hashlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace

from pydantic import SecretStr

from planloop._stack import identity
from planloop._stack.layout import Layout
from planloop._stack.locks import is_locked, locked
from planloop._stack.logs import log_end, open_log
from planloop._stack.state import Order, State, read_state, write_state
from planloop_contracts.base import PlanloopError
from planloop_contracts.rights import role_of
from planloop_runtime.executors import named_executors
from planloop_runtime.node_names import stored_names
from planloop_runtime.settings import Settings

STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@dataclass(frozen=True)
class ServiceInfo:
    name: str
    pid: int | None
    """None while a process that keeps dying waits for its next start."""


@dataclass(frozen=True)
class StackInfo:
    nats_url: str
    postgres_dsn: str | None
    services: list[ServiceInfo]
    http_url: str | None = None


def ensure_stack(settings: Settings, say: Callable[[str], None], pinned: bool = False) -> StackInfo:
    """Returns once the stack is ready, starting it if need be. A pinned one has a gateway, and never idles out."""
    if settings.nats_url:
        identity.keep_name(settings)
        return StackInfo(settings.nats_url, settings.postgres_dsn, [])
    if settings.join_url:
        remedy = "To run commands from here, use `planloop connect` with an operator's token"
        raise PlanloopError("bad_settings", f"this machine only runs executors for a cluster. {remedy}")
    with hold_stack(settings):
        return _start(settings, _order_for(settings), say, pinned)


def ensure_node(settings: Settings, say: Callable[[str], None]) -> StackInfo:
    """Runs the executors of a machine that has joined a cluster."""
    order = replace(
        _order_for(settings),
        services=[*named_executors(settings.executors or (), settings)],
        gateway="never",
        listen=None,
        join_url=settings.join_url,
        drain_seconds=settings.drain_seconds,
    )
    return _start(settings, order, say, pinned=True)


def for_service(name: str, settings: Settings) -> Settings:
    """With the addresses for a service that is started by hand: of the cluster, or of the home's running stack."""
    from planloop._cluster.logins import as_role

    if settings.join_url and role_of(name) == "executor":
        return settings.model_copy(update={"nats_url": settings.join_url})
    if settings.nats_url or settings.join_url or not (info := stack_info(settings)):
        return settings
    update = {"nats_url": as_role(info.nats_url, role_of(name)), "postgres_dsn": info.postgres_dsn}
    # The stack's own ledger has the home's port.
    port = {} if os.environ.get("PLANLOOP_HEALTH_PORT") else {"health_port": 0}
    return settings.model_copy(update={**update, **port})


def _start(settings: Settings, order: Order, say: Callable[[str], None], pinned: bool) -> StackInfo:
    layout = Layout(settings.home)
    with _usable(layout):
        layout.create()
        layout.hold_lock.touch(0o600)
        may_hold_work = not order.join_url and (order.postgres_dsn or layout.postgres_data.exists())
        if not (needs_names := may_hold_work and not stored_names(settings.home)):
            identity.keep_name(settings)
        state = _await_ready(layout, settings, order, say, pinned)
        if needs_names:
            # Or else the next command does.
            with suppress(PlanloopError):
                identity.adopt_names(settings, state.postgres_dsn)
    if notice := _settings_notice(settings, state):
        say(notice)
    return _info(state)


def _order_for(settings: Settings) -> Order:
    return Order(
        home=str(settings.home),
        cache=str(settings.cache),
        services=["ledger", "planner", "reflection", "host", *named_executors(settings.executors or (), settings)],
        discover=settings.executors is None,
        idle_exit_seconds=math.inf if settings.listen else settings.idle_exit_seconds,
        postgres_dsn=settings.postgres_dsn,
        gateway="never" if not settings.gateway else "always" if settings.webhook_url else "once_pinned",
        http_port=settings.http_port,
        listen=settings.listen,
    )


@contextmanager
def hold_stack(settings: Settings) -> Iterator[None]:
    """Keeps the stack from exiting for being idle. Enter this first, then call `ensure_stack`.

    If the stack has already begun to exit, entering waits until it is gone. The hold ends with its process.
    """
    if settings.nats_url or settings.join_url:
        yield
        return
    layout = Layout(settings.home)
    with ExitStack() as held:
        with _usable(layout):
            layout.create()
            held.enter_context(locked(layout.hold_lock, shared=True))
            # The supervisor notices by this a command that came and went between two of its looks.
            layout.hold_lock.touch()
        yield


def stack_info(settings: Settings) -> StackInfo | None:
    """The stack if it is ready, or the configured broker. Starts nothing."""
    if settings.nats_url and not settings.join_url:
        return StackInfo(settings.nats_url, settings.postgres_dsn, [])
    state = supervisor_state(settings)
    return _info(state) if state and state.phase == "ready" else None


def supervisor_state(settings: Settings) -> State | None:
    """None unless a supervisor is alive."""
    layout = Layout(settings.home)
    with _usable(layout):
        if not layout.gate_lock.exists():
            return None
        with locked(layout.gate_lock):
            return read_state(layout) if is_locked(layout.supervisor_lock) else None


def stale_settings(settings: Settings) -> str | None:
    """Tells the user, if the running stack started with other settings than these."""
    state = supervisor_state(settings)
    return _settings_notice(settings, state) if state else None


def listens_otherwise(settings: Settings) -> bool:
    state = supervisor_state(settings)
    return state is not None and state.settings.get("listen") != _digests(settings)["listen"]


def stop_stack(settings: Settings) -> bool:
    """Ends this home's stack, and whatever a killed supervisor left. Returns whether anything was running."""
    from planloop._stack import processes

    layout = Layout(settings.home)
    with _usable(layout):
        if not layout.control.exists() or sys.platform == "win32":
            return False
        # The gate keeps a new stack from starting until this one is wholly gone.
        with locked(layout.gate_lock):
            mark = processes.home_mark(layout)
            running = processes.marked(mark)
            processes.thaw(running)
            state = read_state(layout)
            processes.end_marked(f"{mark}supervisor", grace_seconds=40 + (state.drain_seconds if state else 0))
            processes.end_marked(mark, grace_seconds=10)
            return bool(running)


def hide_password(url: str) -> str:
    url = re.sub(r"(?<=://)([^:/@]*:)?[^/]*@", r"\1***@", url)
    return re.sub(r"(?<=password=)[^&\s]*", "***", url)


def _await_ready(layout: Layout, settings: Settings, order: Order, say: Callable[[str], None], pinned: bool) -> State:
    awaited = False
    said = 0
    gateway_deaths: set[int] = set()
    while True:
        with locked(layout.gate_lock), locked(layout.supervisor_lock, wait=False) as lock:
            state = read_state(layout)
            if lock is not None:
                if awaited:
                    raise _failure(layout, state)
                state = _launch(layout, settings, replace(order, lock=lock))
            if pinned:
                layout.pin.touch(0o600)
        if state and state.phase == "starting":
            awaited = True
        if state and awaited:
            for line in state.progress[said:]:
                say(line)
            said = len(state.progress)
        if state and pinned and not state.http_url:
            gateway_deaths.add(state.gateway_deaths)
            # The first death may be of a start from before its cause was mended.
            if len(gateway_deaths) > 2:
                raise PlanloopError("stack_failed", f"the gateway does not start. {log_end(layout.log('gateway'))}")
        if state and state.phase == "ready" and (state.http_url or not (pinned and state.has_gateway)):
            return state
        time.sleep(0.02)


def _launch(layout: Layout, settings: Settings, order: Order) -> State:
    from planloop._stack.processes import MARK_VARIABLE, home_mark

    layout.pin.unlink(missing_ok=True)
    layout.state.unlink(missing_ok=True)
    with open_log(layout.log("supervisor")) as log:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "planloop._stack.supervisor"],
            cwd=layout.home,
            env={**os.environ, "PWD": str(layout.home), MARK_VARIABLE: f"{home_mark(layout)}supervisor"},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[order.lock],
            start_new_session=True,
        )
    # A caller that outlives the supervisor would otherwise keep it as a zombie.
    threading.Thread(target=supervisor.wait, daemon=True).start()
    state = State(
        pid=supervisor.pid,
        settings=_digests(settings),
        progress=["Starting this node's executors" if order.join_url else "Starting the local stack"],
        has_gateway=order.gateway != "never",
        drain_seconds=order.drain_seconds,
    )
    assert supervisor.stdin is not None
    with suppress(BrokenPipeError), supervisor.stdin:
        write_state(layout, state)
        supervisor.stdin.write(json.dumps(asdict(order)).encode())
    return state


def _failure(layout: Layout, state: State | None) -> PlanloopError:
    cause = (state and state.failure) or f"its supervisor ended. {log_end(layout.log('supervisor'))}"
    return PlanloopError("stack_failed", f"the local stack did not start: {cause}")


def _info(state: State) -> StackInfo:
    services = [ServiceInfo(name, pid) for name, pid in state.services.items()]
    return StackInfo(state.nats_url, state.postgres_dsn or None, services, state.http_url)


def _digests(settings: Settings) -> dict[str, str]:
    def reveal(value: object) -> str:
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    return {
        name: hashlib.sha256(json.dumps(value, default=reveal).encode()).hexdigest()
        for name, value in settings.model_dump(exclude={"home", "node", "nats_url"}).items()
    }


def _settings_notice(settings: Settings, state: State) -> str | None:
    changed = [name for name, digest in _digests(settings).items() if state.settings.get(name) != digest]
    if not changed:
        return None
    return (
        f"The running stack started with other settings ({', '.join(changed)}). "
        "To apply yours, run `planloop down`: the next command starts it again."
    )


@contextmanager
def _usable(layout: Layout) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Free or fix that folder, or set PLANLOOP_HOME to another"
        raise PlanloopError("bad_home", f"cannot use the home {layout.home}: {error}. {remedy}") from error
