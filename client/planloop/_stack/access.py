"""The ports and passwords of a home's servers, which stay the same from one start to the next."""

import errno
import json
import secrets
import socket
from dataclasses import asdict, dataclass, field

from planloop._stack.layout import Layout
from planloop_runtime.disk import write_private

HOST = "127.0.0.1"
USER = "planloop"
# Below the range that systems give to outgoing connections, which could take a port while its server restarts.
_PORTS = range(20000, 32768)


@dataclass
class Door:
    port: int = field(default_factory=lambda: secrets.choice(_PORTS))
    password: str = field(default_factory=lambda: secrets.token_hex(24))

    def move_if_taken(self) -> bool:
        before = self.port
        while not _is_free(self.port):
            self.port = secrets.choice(_PORTS)
        return self.port != before


@dataclass
class Access:
    nats: Door = field(default_factory=Door)
    postgres: Door = field(default_factory=Door)
    gateway: Door = field(default_factory=Door)
    """Only its port is used."""

    @property
    def postgres_dsn(self) -> str:
        return f"postgresql://{USER}:{self.postgres.password}@{HOST}:{self.postgres.port}/postgres?sslmode=disable"


def read_access(layout: Layout) -> Access | None:
    try:
        document = json.loads(layout.access.read_bytes())
        return Access(*(Door(**document[name]) for name in ("nats", "postgres", "gateway")))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def write_access(layout: Layout, access: Access) -> None:
    write_private(layout.access, json.dumps(asdict(access)))


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            return False
        return True
