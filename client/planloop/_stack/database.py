"""The ledger's database, for the commands that need Postgres and nothing else."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from planloop._stack import control
from planloop._stack.access import Access, read_access, write_access
from planloop._stack.layout import Layout
from planloop._stack.locks import is_locked, locked
from planloop._stack.postgres import Postgres
from planloop._stack.processes import end_marked, home_mark
from planloop._stack.state import read_state
from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import Settings


@contextmanager
def database(settings: Settings, say: Callable[[str], None]) -> Iterator[str]:
    """Yields its address. If the stack is down, Postgres runs alone meanwhile, and other commands wait."""
    if settings.postgres_dsn:
        yield settings.postgres_dsn
        return
    if settings.nats_url or settings.join_url:
        raise PlanloopError("bad_settings", "the ledger is on another machine: run this there, or set postgres_dsn")
    layout = Layout(settings.home)
    with control.hold_stack(settings):
        while True:
            with locked(layout.gate_lock):
                if not is_locked(layout.supervisor_lock):
                    with _postgres_alone(layout, settings, say) as dsn:
                        yield dsn
                    return
                state = read_state(layout)
            if state and state.postgres_dsn and state.phase != "stopping":
                yield state.postgres_dsn
                return
            time.sleep(0.05)


@contextmanager
def _postgres_alone(layout: Layout, settings: Settings, say: Callable[[str], None]) -> Iterator[str]:
    end_marked(home_mark(layout), grace_seconds=3)
    stored = read_access(layout)
    access = stored or Access()
    postgres = Postgres.installed(layout, f"{home_mark(layout)}{os.getpid()}-", access.postgres, settings.cache, say)
    if not stored:
        postgres.reset_password()
    if access.postgres.move_if_taken() or not stored:
        write_access(layout, access)
    try:
        postgres.start()
        yield access.postgres_dsn
    finally:
        end_marked(postgres.mark, grace_seconds=20)
        postgres.forget()
