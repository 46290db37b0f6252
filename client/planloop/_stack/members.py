"""How NATS and the services are started."""

import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from planloop._cluster.logins import ACCOUNT, nats_accounts
from planloop._stack.access import HOST, Door
from planloop._stack.child import Child
from planloop._stack.layout import Layout
from planloop_runtime.disk import write_private

_STORE_CAPS = {"max_file_store": 2**40, "max_memory_store": 2**31}


class Server(Child):
    """A program that listens on a port."""

    def __init__(self, name: str, layout: Layout, stack_mark: str, program: Path, door: Door) -> None:
        super().__init__(name, layout, stack_mark)
        self.program = program
        self.door = door


class Nats(Server):
    listen: str | None = None
    """The name that other machines reach it at."""

    def prepare(self) -> list[str]:
        self.layout.nats_store.mkdir(mode=0o700, exist_ok=True)
        # Format 1 kept its streams, and so its queued goals, in NATS's default account.
        with suppress(OSError):
            (self.layout.nats_store / "jetstream" / "$G").rename(self.layout.nats_store / "jetstream" / ACCOUNT)
        self._write_config()
        return [
            str(self.program),
            *("--config", str(self.layout.nats_config)),
            *("--addr", HOST if self.listen in (None, HOST, "localhost") else "0.0.0.0", "--port", str(self.door.port)),
        ]

    def follow_logins(self) -> None:
        if self._write_config() and self.pid and sys.platform != "win32":
            os.kill(self.pid, signal.SIGHUP)

    def _write_config(self) -> bool:
        """Only when it differs, so that the server can start again on a full disk."""
        # In a file, since every user can read a command line. A busy machine can miss the default timeout of 2 s.
        logins = {"accounts": nats_accounts(self.layout, self.door.password), "authorization": {"timeout": 30}}
        # Left to itself, it refuses streams whose caps add up to more than is free at its start.
        store = {**_STORE_CAPS, "store_dir": str(self.layout.nats_store)}
        config: dict[str, object] = {**logins, "jetstream": store}
        if self.listen:
            files = {"cert_file": "server.pem", "key_file": "server-key.pem"}
            config["tls"] = {key: str(self.layout.certificates / name) for key, name in files.items()} | {"timeout": 30}
        text, file = json.dumps(config, indent=2, ensure_ascii=False), self.layout.nats_config
        if is_new := not file.exists() or file.read_text(encoding="utf-8") != text:
            write_private(file, text)
        return is_new


class Service(Child):
    def __init__(self, name: str, layout: Layout, stack_mark: str, variables: Callable[[str], dict[str, str]]) -> None:
        super().__init__(name, layout, stack_mark)
        self._variables = variables

    def prepare(self) -> list[str]:
        # -P keeps files in the home from being imported.
        return [sys.executable, "-P", "-m", "planloop", "serve", self.name]

    def environment(self) -> dict[str, str]:
        return {**super().environment(), **self._variables(self.name)}
