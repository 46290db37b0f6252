"""The stack's processes as a group: started together, kept alive, and stopped in order."""

import logging
import os
import signal
from collections.abc import Callable
from pathlib import Path

import psutil

from planloop._cluster.logins import as_role
from planloop._stack import programs
from planloop._stack.access import HOST, USER, Access, read_access, write_access
from planloop._stack.child import Child, describe_exit
from planloop._stack.layout import Layout
from planloop._stack.logs import log_end
from planloop._stack.members import Nats, Server, Service
from planloop._stack.postgres import Postgres
from planloop._stack.processes import end, end_marked, home_mark
from planloop._stack.state import Order
from planloop_contracts.base import PlanloopError
from planloop_contracts.rights import role_of
from planloop_runtime.bus.address import nats_address
from planloop_runtime.settings import host_and_port

log = logging.getLogger(__name__)
_GATEWAY = "gateway"
_KILLED = -9


class Crew:
    def __init__(self, order: Order, layout: Layout, say: Callable[[str], None]) -> None:
        """Installs what is missing, and starts nothing yet."""
        self._order = order
        self._layout = layout
        self._mark = f"{home_mark(layout)}{os.getpid()}-"
        cache = Path(order.cache)
        stored = read_access(layout)
        self._access = stored or Access()
        self.servers: list[Server] = []
        if not order.join_url:
            self.servers.append(self._nats(programs.NATS.ensure(cache, say)))
        if not (order.postgres_dsn or order.join_url):
            postgres = Postgres.installed(layout, self._mark, self._access.postgres, cache, say)
            self.servers.append(postgres)
            if not stored:
                postgres.reset_password()
        self._discovered: dict[str, str] = {}
        self._path = programs.path_with_sandbox(cache, say)
        self.services = [Service(name, layout, self._mark, self._variables) for name in order.services]
        for server in filter(self._may_move, self.servers):
            server.door.move_if_taken()
        if self.servers and self._access != read_access(layout):
            write_access(layout, self._access)

    def _nats(self, program: Path) -> Nats:
        nats = Nats("nats", self._layout, self._mark, program, self._access.nats)
        if self._order.listen:
            from planloop._cluster.certificates import issue_certificates

            nats.listen, port = host_and_port(self._order.listen)
            nats.door.port = port or nats.door.port
            issue_certificates(self._layout.certificates, [nats.listen])
        return nats

    def _may_move(self, server: Server) -> bool:
        """Other machines know the port."""
        return not (isinstance(server, Nats) and server.listen)

    @property
    def nats_url(self) -> str:
        door, authority = self._access.nats, self._layout.authority if self._order.listen else None
        return self._order.join_url or nats_address(USER, door.password, HOST, door.port, authority)

    @property
    def postgres_dsn(self) -> str:
        return "" if self._order.join_url else self._order.postgres_dsn or self._access.postgres_dsn

    def follow_logins(self) -> None:
        for server in self.servers:
            if isinstance(server, Nats):
                server.follow_logins()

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
                blameless = self._move(child) or (code == _KILLED and child.quick_deaths < 3)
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
        if self._order.join_url:
            # The cluster goes on, so the work in hand is worth finishing.
            _stop([*self.services], self._order.drain_seconds + 8, signal.SIGTERM)
        _stop([*self.services], grace_seconds=8)
        _stop([*self.servers], grace_seconds=20)
        end_marked(self._mark)

    def _move(self, child: Child) -> bool:
        """Gives a dead server another port if a stranger has taken its own."""
        if not (isinstance(child, Server) and self._may_move(child) and child.door.move_if_taken()):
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
            "PLANLOOP_NATS_URL": self._order.join_url or as_role(self.nats_url, role_of(service)),
            # Settings read an empty variable as an absent one.
            "PLANLOOP_POSTGRES_DSN": self.postgres_dsn if service == "ledger" else "",
            "PLANLOOP_HTTP_PORT": str(self._order.http_port or self._access.gateway.port),
            # The ledger's metrics cover the fleet, so the setting's port is its alone.
            **({} if service == "ledger" else {"PLANLOOP_HEALTH_PORT": "0"}),
            **({"PLANLOOP_EXECUTORS": self._discovered[service]} if service in self._discovered else {}),
        }


def _stop(children: list[Child], grace_seconds: float, request: int = signal.SIGINT) -> None:
    # A child's pid stays its own until it is reaped, so it cannot be a stranger's here.
    end([psutil.Process(child.pid) for child in children if child.pid], grace_seconds, request)
    for child in children:
        child.forget()
