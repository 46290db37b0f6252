"""Sets Postgres up for a user id that has no entry in passwd, as containers often have.

Its server needs none, but initdb and single-user mode do. They are shown a passwd file of their own.
"""

import os
import subprocess
import sys
from pathlib import Path

from planloop._stack.check import Check
from planloop._stack.layout import Layout
from planloop_contracts.base import PlanloopError
from planloop_runtime.disk import write_private

_REMEDY = "Add that user to /etc/passwd, run planloop as another user, or set postgres_dsn to a server of your own."


def is_missing() -> bool:
    if sys.platform == "win32":
        return False
    import pwd

    try:
        pwd.getpwuid(os.geteuid())
    except KeyError:
        return True
    return False


def wrapper(layout: Layout, bubblewrap: str | None) -> list[str]:
    """What to put before a command that needs the entry."""
    uid, gid = _ids()
    write_private(passwd := layout.control / "passwd", f"planloop:x:{uid}:{gid}::/:/bin/sh\n")
    if not (bubblewrap and _can_replace_passwd(bubblewrap)):
        raise PlanloopError("stack_failed", f"{_cause()}. {_REMEDY}")
    return _with_passwd(bubblewrap, passwd)


def check(bubblewrap: Path | None) -> Check | None:
    if not is_missing():
        return None
    if bubblewrap is None:
        detail = f"the user id {_ids()[0]} has no entry in /etc/passwd, so Postgres can be set up only if bwrap runs"
        return Check("user", "warning", detail, _REMEDY)
    if _can_replace_passwd(str(bubblewrap)):
        return Check("user", "ok", f"the user id {_ids()[0]} has no entry in /etc/passwd; Postgres is shown one")
    return Check("user", "failed", _cause(), _REMEDY)


def _ids() -> tuple[int, int]:
    if sys.platform == "win32":
        return 0, 0
    return os.geteuid(), os.getegid()


def _cause() -> str:
    return (
        f"Postgres cannot be set up: the user id {_ids()[0]} has no entry in /etc/passwd, and bwrap cannot supply one"
    )


def _with_passwd(bubblewrap: str, passwd: Path) -> list[str]:
    return [bubblewrap, "--dev-bind", "/", "/", "--ro-bind", str(passwd), "/etc/passwd"]


def _can_replace_passwd(bubblewrap: str) -> bool:
    trial = [*_with_passwd(bubblewrap, Path(__file__)), "true"]
    return subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0
