"""How Postgres is set up and started, as root or not."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Self

from planloop._stack import programs, user_entry
from planloop._stack.access import HOST, USER, Door
from planloop._stack.layout import Layout
from planloop._stack.logs import log_end, open_log
from planloop._stack.members import Server
from planloop._stack.processes import MARK_VARIABLE
from planloop_contracts.base import PlanloopError
from planloop_runtime.disk import write_private

_NOBODY = 65534
_OPTIONS = {
    "listen_addresses": HOST,
    # A socket's path may have only about 100 bytes, and a home's can be longer.
    "unix_socket_directories": "",
    # Kept in the data folder, so that a killed server leaves nothing in /dev/shm.
    "dynamic_shared_memory_type": "mmap",
    "io_method": "sync",
    "jit": "off",
    "log_checkpoints": "off",
}


class Postgres(Server):
    find_bubblewrap: Callable[[], str | None]

    @classmethod
    def installed(cls, layout: Layout, mark: str, door: Door, cache: Path, say: Callable[[str], None]) -> Self:
        postgres = cls("postgres", layout, mark, programs.POSTGRES.ensure(cache, say), door)
        postgres.find_bubblewrap = lambda: shutil.which("bwrap", path=programs.path_with_sandbox(cache, say))
        return postgres

    def environment(self) -> dict[str, str]:
        # The user's PG* variables, locale and libraries are meant for other servers.
        return {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC", MARK_VARIABLE: self.mark}

    def prepare(self) -> list[str]:
        if not self.layout.postgres_data.exists():
            self._create()
        options = {**_OPTIONS, "port": self.door.port, "cluster_name": self.mark}
        return self._server_command(*(f"--{name}={value}" for name, value in options.items()))

    def reset_password(self) -> None:
        """Opens existing data to a new password, when the old one is lost."""
        if self.layout.postgres_data.exists():
            command = self._server_command("postgres", mode="--single")
            self._run([*self._as_named_user(), *command], f"ALTER ROLE {USER} PASSWORD '{self.door.password}'\n")

    def _server_command(self, *arguments: str, mode: str | None = None) -> list[str]:
        data = self.layout.postgres_data
        _hand_over(data)
        # Every earlier process on this data has been ended, but its pid may be a zombie's or a stranger's by now.
        (data / "postmaster.pid").unlink(missing_ok=True)
        return [*_unprivileged(), str(self.program), *filter(None, [mode]), "-D", str(data), *arguments]

    def _create(self) -> None:
        # Made aside and then renamed, so that an interrupted start leaves no half of a database.
        draft = self.layout.home / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        _hand_over(draft)
        password = self.layout.control / "initdb-password"
        write_private(password, self.door.password)
        try:
            self._run(
                [
                    *self._as_named_user(),
                    *_unprivileged(),
                    str(self.program.with_name("initdb")),
                    *(f"--pgdata={draft}", f"--username={USER}", f"--pwfile={password}", "--auth=scram-sha-256"),
                    *("--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
                    "--no-instructions",
                ]
            )
        finally:
            password.unlink()
        draft.rename(self.layout.postgres_data)

    def _as_named_user(self) -> list[str]:
        return user_entry.wrapper(self.layout, self.find_bubblewrap()) if user_entry.is_missing() else []

    def _run(self, command: list[str], text: str = "") -> None:
        with open_log(self.log) as log:
            result = subprocess.run(
                command, input=text.encode(), env=self.environment(), stdout=log, stderr=log, check=False
            )
        if result.returncode:
            raise PlanloopError("stack_failed", f"Postgres could not be set up. {log_end(self.log)}")


def _unprivileged() -> list[str]:
    """Postgres refuses root. It runs as `nobody`, keeping the one capability that reaches into root's own folders."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return []
    if not (setpriv := shutil.which("setpriv")):
        raise PlanloopError(
            "stack_failed", "Postgres refuses to run as root: install setpriv (util-linux), or run as another user"
        )
    return [
        setpriv,
        *(f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--no-new-privs"),
        *("--inh-caps=+dac_override", "--ambient-caps=+dac_override"),
        # Without this, access(2) ignores the capability, and Postgres does not find its own programs.
        "--securebits=+no_setuid_fixup",
    ]


def _hand_over(data: Path) -> None:
    """Postgres insists on owning its data, which root may have made, copied or restored."""
    if sys.platform != "win32" and os.geteuid() == 0 and data.stat().st_uid != _NOBODY:
        for path in (*data.rglob("*"), data):
            os.chown(path, _NOBODY, _NOBODY, follow_symlinks=False)
