"""How NATS and the services are started."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from planloop._stack.access import HOST, USER, Door
from planloop._stack.child import Child
from planloop._stack.layout import Layout, write_private

_STORE_CAPS = {"max_file_store": 2**40, "max_memory_store": 2**31}


class Server(Child):
    """A program that listens on a port."""

    def __init__(self, name: str, layout: Layout, stack_mark: str, program: Path, door: Door) -> None:
        super().__init__(name, layout, stack_mark)
        self.program = program
        self.door = door


class Nats(Server):
    def prepare(self) -> list[str]:
        self.layout.nats_store.mkdir(mode=0o700, exist_ok=True)
        # In a file, since every user can read a command line. A busy machine can miss the default timeout of 2 s.
        login = {"user": USER, "password": self.door.password, "timeout": 30}
        # Left to itself, it refuses streams whose caps add up to more than is free at its start.
        config = json.dumps({"authorization": login, "jetstream": _STORE_CAPS}, indent=2)
        # Written only when it differs, so that the server can start again on a full disk.
        if not self.layout.nats_config.exists() or self.layout.nats_config.read_text(encoding="utf-8") != config:
            write_private(self.layout.nats_config, config)
        return [
            str(self.program),
            *("--config", str(self.layout.nats_config)),
            *("--addr", HOST, "--port", str(self.door.port)),
            *("--jetstream", "--store_dir", str(self.layout.nats_store)),
        ]


class Service(Child):
    def __init__(self, name: str, layout: Layout, stack_mark: str, variables: Callable[[str], dict[str, str]]) -> None:
        super().__init__(name, layout, stack_mark)
        self._variables = variables

    def prepare(self) -> list[str]:
        # -P keeps files in the home from being imported.
        return [sys.executable, "-P", "-m", "planloop", "serve", self.name]

    def environment(self) -> dict[str, str]:
        return {**super().environment(), **self._variables(self.name)}
