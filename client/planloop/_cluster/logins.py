"""Who may log in to the local stack's NATS: its owner, a user for each role, and those that were let in since."""

import hmac
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, get_args
from urllib.parse import urlsplit

from pydantic import Field, TypeAdapter

from planloop._stack.access import USER
from planloop._stack.layout import Layout
from planloop._stack.locks import locked
from planloop_contracts.base import Message
from planloop_contracts.rights import Role, permissions
from planloop_runtime.disk import write_private

ROLES: tuple[Role, ...] = get_args(Role)


class Login(Message):
    role: Role
    password: str = Field(default_factory=lambda: secrets.token_hex(24))
    expires: datetime | None = None
    """Only a join token has one. It cannot act in its role, but only ask for a login that can."""
    node: str | None = None
    """The one node that an executor's login may speak for."""

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= datetime.now(UTC)


def read_logins(layout: Layout) -> dict[str, Login]:
    return TypeAdapter(dict[str, Login]).validate_json(layout.logins.read_bytes()) if layout.logins.exists() else {}


@contextmanager
def changing_logins(layout: Layout) -> Iterator[dict[str, Login]]:
    """The supervisor sees the change, and tells NATS."""
    with locked(layout.logins.with_suffix(".lock")):
        yield (logins := {name: login for name, login in read_logins(layout).items() if not login.has_expired})
        write_private(layout.logins, TypeAdapter(dict[str, Login]).dump_json(logins).decode())


def as_role(owners_url: str, role: Role) -> str:
    password = urlsplit(owners_url).password or ""
    return owners_url.replace(f"{USER}:{password}@", f"{role}:{_password_of(role, password)}@")


def nats_users(layout: Layout, owners_password: str) -> list[dict[str, Any]]:
    logins = {role: Login(role=role, password=_password_of(role, owners_password)) for role in ROLES}
    return [
        {"user": USER, "password": owners_password},
        *(
            {
                "user": name,
                "password": login.password,
                "permissions": permissions(name, login.role, bool(login.expires), login.node),
            }
            for name, login in (read_logins(layout) | logins).items()
            if not login.has_expired
        ),
    ]


def users_config() -> str:
    """For a NATS server that planloop does not run. Each password comes from a variable."""
    user = "    {{user: {}, password: ${}, permissions: {}}}"
    lines = [user.format(role, password_variable(role), json.dumps(permissions(role, role))) for role in ROLES]
    return "\n".join(["authorization {", "  timeout: 30", "  users: [", *lines, "  ]", "}", ""])


def password_variable(role: Role) -> str:
    return f"NATS_PASSWORD_{role.upper()}"


def _password_of(role: Role, owners_password: str) -> str:
    return hmac.new(owners_password.encode(), role.encode(), "sha256").hexdigest()
