"""Passwords and certificates for servers that planloop does not run itself: Kubernetes, Compose, or a user's NATS."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from planloop._cluster.certificates import issue_certificates
from planloop._cluster.logins import ROLES, password_variable, users_config
from planloop_contracts.base import PlanloopError
from planloop_runtime.disk import write_private

_NATS_NAMES = ("nats", "*.nats-peers")
"""As deploy/ has them."""


def write_credentials(folder: Path, hosts: Iterable[str]) -> None:
    """Passwords and the authority that are there already stay."""
    names = [*map(password_variable, ROLES), "POSTGRES_PASSWORD", "GRAFANA_PASSWORD"]
    try:
        issue_certificates(folder, [*_NATS_NAMES, *hosts])
        for readable in ("ca.pem", "server.pem", "server-key.pem"):
            # A container's user must read these. The folder keeps them from this machine's other users.
            (folder / readable).chmod(0o644)
        folder.chmod(0o700)
        (folder / "users.conf").write_text(users_config(), encoding="utf-8")
        if not (folder / "passwords.env").exists():
            # NATS would read a value that begins with a digit as a number.
            lines = (f"{name}=p{secrets.token_hex(24)}\n" for name in names)
            write_private(folder / "passwords.env", "".join(lines))
    except OSError as error:
        raise PlanloopError("bad_input", f"cannot write to {folder}: {error.strerror}") from None
