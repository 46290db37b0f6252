"""What a command and the supervisor tell each other."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from planloop._stack.layout import Layout
from planloop_runtime.disk import write_private


@dataclass(frozen=True)
class Order:
    """What to run. The starting command sends it to the supervisor's standard input."""

    home: str
    cache: str
    services: list[str]
    discover: bool
    idle_exit_seconds: float
    postgres_dsn: str | None
    """The user's own server, in place of a supervised one."""
    gateway: Literal["never", "once_pinned", "always"]
    http_port: int | None
    """In place of the home's own."""
    listen: str | None = None
    join_url: str | None = None
    """The cluster whose node this is. It then runs no servers."""
    drain_seconds: float = 0
    lock: int = -1
    """The inherited descriptor that holds the supervisor's lock."""


@dataclass
class State:
    pid: int
    settings: dict[str, str]
    """A digest of each setting at the start."""
    phase: Literal["starting", "ready", "stopping"] = "starting"
    progress: list[str] = field(default_factory=list)
    failure: str | None = None
    nats_url: str = ""
    postgres_dsn: str = ""
    services: dict[str, int | None] = field(default_factory=dict)
    has_gateway: bool = False
    """Once it is pinned, if not before."""
    http_url: str | None = None
    gateway_deaths: int = 0
    drain_seconds: float = 0


def read_state(layout: Layout) -> State | None:
    try:
        document = json.loads(layout.state.read_bytes())
        # The supervisor may be of another release than this command.
        return State(**{name: value for name, value in document.items() if name in State.__dataclass_fields__})
    except (FileNotFoundError, ValueError):
        return None


def write_state(layout: Layout, state: State) -> None:
    write_private(layout.state, json.dumps(asdict(state)))
