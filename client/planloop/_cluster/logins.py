"""Who may log in to the local stack's NATS: its owner, a user for each role, and those that were let in since."""

import hmac
import json
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, get_args
from urllib.parse import urlsplit

from pydantic import Field, TypeAdapter

from planloop._stack.access import USER
from planloop._stack.layout import Layout
from planloop._stack.locks import locked
from planloop_contracts import subjects
from planloop_contracts.base import Message
from planloop_contracts.rights import Role, permissions
from planloop_runtime.disk import write_private

ROLES: tuple[Role, ...] = get_args(Role)
ACCOUNT = "PLANLOOP"


class Login(Message):
    role: Role
    password: str = Field(default_factory=lambda: secrets.token_hex(24))
    expires: datetime | None = None
    """Only a join token has one. It cannot act in its role, but only ask for a login that can."""
    node: str | None = None
    """The one node that an executor's login may speak for."""
    any_autonomy: bool = False
    """A publisher's goals are not held to the setting `publisher_autonomy`."""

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


def nats_accounts(layout: Layout, owners_password: str) -> dict[str, Any]:
    logins = {role: Login(role=role, password=_password_of(role, owners_password)) for role in ROLES}
    accounts = _accounts(read_logins(layout) | logins)
    accounts[ACCOUNT]["users"].insert(0, {"user": USER, "password": owners_password})
    return accounts


def _accounts(logins: Mapping[str, Login]) -> dict[str, Any]:
    """NATS does not say who published a goal, so publishers have an account whose goals arrive on another subject."""
    users: dict[bool, list[dict[str, Any]]] = {False: [], True: []}
    for name, login in logins.items():
        if not login.has_expired:
            rights = permissions(name, login.role, bool(login.expires), login.node)
            is_limited = login.role == "publisher" and not login.any_autonomy
            users[is_limited].append({"user": name, "password": login.password, "permissions": rights})
    replies = "planning.reply.>"
    exports = [{"service": subjects.LIMITED_GOALS}, {"stream": replies}]
    imports = [
        {"service": {"account": ACCOUNT, "subject": subjects.LIMITED_GOALS}, "to": subjects.GOAL_SUBMITTED},
        {"stream": {"account": ACCOUNT, "subject": replies}},
    ]
    return {
        ACCOUNT: {"jetstream": "enabled", "exports": exports, "users": users[False]},
        "PUBLISHERS": {"imports": imports, "users": users[True]},
    }


def users_config() -> str:
    """For a NATS server that planloop does not run. Each password comes from a variable."""
    accounts = _accounts({role: Login(role=role, password=f"${password_variable(role)}") for role in ROLES})
    lines = ["authorization {timeout: 30}", "accounts {"]
    for name, account in accounts.items():
        users = [f"      {json.dumps(user)}" for user in account.pop("users")]
        settings = [f"    {key}: {json.dumps(value)}" for key, value in account.items()]
        lines += [f"  {name} {{", *settings, "    users: [", *users, "    ]", "  }"]
    # NATS takes a variable only without quotes.
    return re.sub(r'"(\$NATS_PASSWORD_\w+)"', r"\1", "\n".join([*lines, "}", ""]))


def password_variable(role: Role) -> str:
    return f"NATS_PASSWORD_{role.upper()}"


def _password_of(role: Role, owners_password: str) -> str:
    return hmac.new(owners_password.encode(), role.encode(), "sha256").hexdigest()
