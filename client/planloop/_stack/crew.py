"""The stack's processes as a group: started together, kept alive, and stopped in order."""

import logging
import os
import signal
from collections.abc import Callable
from pathlib import Path

import psutil

from planloop._stack import programs
from planloop._stack.access import Access, read_access, write_access
from planloop._stack.child import Child, describe_exit
from planloop._stack.layout import Layout
from planloop._stack.logs import log_end
from planloop._stack.members import Nats, Server, Service
from planloop._stack.postgres import Postgres
from planloop._stack.processes import end, end_marked, home_mark
from planloop._stack.state import Order
from planloop_contracts.base import PlanloopError

log = logging.getLogger(__name__)
_GATEWAY = "gateway"


class Crew:
    def __init__(self, order: Order, layout: Layout, say: Callable[[str], None]) -> None:
        """Installs what is missing, and starts nothing yet."""
        self._order = order
        self._layout = layout
        self._mark = f"{home_mark(layout)}{os.getpid()}-"
        cache = Path(order.cache)
        stored = read_access(layout)
        self._access = stored or Access()
        nats = programs.NATS.ensure(cache, say)
        self.servers: list[Server] = [Nats("nats", layout, self._mark, nats, self._access.nats)]
        if not order.postgres_dsn:
            program = programs.POSTGRES.ensure(cache, say)
            postgres = Postgres("postgres", layout, self._mark, program, self._access.postgres)
            self.servers.append(postgres)
            if not stored:
                postgres.reset_password()
        self._discovered: dict[str, str] = {}
        self._path = programs.path_with_sandbox(cache, say)
        self.services = [Service(name, layout, self._mark, self._variables) for name in order.services]
        for server in self.servers:
            server.door.move_if_taken()
        if self._access != read_access(layout):
            write_access(layout, self._access)

    @property
    def nats_url(self) -> str:
        return self._access.nats_url

    @property
    def postgres_dsn(self) -> str:
        return self._order.postgres_dsn or self._access.postgres_dsn

    @property
    def members(self) -> list[Child]:
        return [*self.servers, *self.services]

    def start(self) -> None:
        # Services wait for the servers by themselves. Postgres goes last, so that they load while it sets up.
        for child in sorted(self.members, key=lambda child: isinstance(child, Postgres)):
            child.start()

    def employ(self, name: str, executors: str) -> None:
        """Runs an executor that was discovered, with this for its setting `executors`. A new value restarts it."""
        if self._discovered.get(name) == executors:
            return
        log.info("discovered %s", name)
        self._discovered[name] = executors
        if not (running := [service for service in self.services if service.name == name]):
            self.services.append(Service(name, self._layout, self._mark, self._variables))
        _stop([*running], grace_seconds=2)

    def add_gateway(self) -> Service:
        self.services.append(gateway := Service(_GATEWAY, self._layout, self._mark, self._variables))
        return gateway

    def tend(self, *, starting: bool) -> None:
        """Restarts what has died. While the stack is starting, a process that fails by itself fails the start."""
        for child in self.members:
            if (code := child.reap()) is not None:
                log.warning("%s %s", child.name, describe_exit(code))
                blameless = self._move(child) or (code == -signal.SIGKILL and child.quick_deaths < 3)
                if starting and not blameless:
                    raise PlanloopError("stack_failed", f"{child.name} {describe_exit(code)}. {log_end(child.log)}")
            if child.due:
                try:
                    child.start()
                    log.info("%s started again, as pid %s", child.name, child.pid)
                except (OSError, PlanloopError) as error:
                    log.error("%s cannot start: %s", child.name, error)
                    child.back_off()

    def stop(self) -> None:
        _stop([*self.services], grace_seconds=8)
        _stop([*self.servers], grace_seconds=20)
        end_marked(self._mark)

    def _move(self, child: Child) -> bool:
        """Gives a dead server another port if a stranger has taken its own."""
        if not (isinstance(child, Server) and child.door.move_if_taken()):
            return False
        log.warning("the port of %s is taken: moving it to %s", child.name, child.door.port)
        write_access(self._layout, self._access)
        _stop([service for service in self.services if child.name == "nats" or service.name == "ledger"], 2)
        return True

    def _variables(self, service: str) -> dict[str, str]:
        if service == _GATEWAY and self._access.gateway.move_if_taken():
            write_access(self._layout, self._access)
        return {
            "PATH": self._path,
            "PYTHONUNBUFFERED": "1",
            "PLANLOOP_HOME": self._order.home,
            "PLANLOOP_CACHE": self._order.cache,
            "PLANLOOP_NATS_URL": self.nats_url,
            # Settings read an empty variable as an absent one.
            "PLANLOOP_POSTGRES_DSN": self.postgres_dsn if service == "ledger" else "",
            "PLANLOOP_HTTP_PORT": str(self._order.http_port or self._access.gateway.port),
            **({"PLANLOOP_EXECUTORS": self._discovered[service]} if service in self._discovered else {}),
        }


def _stop(children: list[Child], grace_seconds: float) -> None:
    # A child's pid stays its own until it is reaped, so it cannot be a stranger's here.
    end([psutil.Process(child.pid) for child in children if child.pid], grace_seconds)
    for child in children:
        child.forget()
