"""Fills secrets into a plan's or a setting's templates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.hosts import Target, plain_host
from planloop_contracts.jobs import SECRET_UNBOUND
from planloop_contracts.references import SECRETS, Lookup, Reference, fill, secrets_in, text_of
from planloop_runtime.secrets import hiding
from planloop_runtime.secrets.store import Secret, load_secrets, usable

_PORTS = {"http": 80, "https": 443}


class Filler:
    """Reads the store once, and remembers which secrets it gave out."""

    def __init__(self, home: Path, otherwise: Lookup = str) -> None:
        self.used: dict[str, Secret] = {}
        self._secrets = load_secrets(home)
        self._otherwise = otherwise
        hiding.learn(self._secrets.values())

    def look_up(self, reference: Reference) -> JsonValue:
        if reference.root != SECRETS:
            return self._otherwise(reference)
        secret = usable(self._secrets, ".".join(reference.fields))
        self.used[secret.name] = secret
        return secret.value

    def fill(self, template: str) -> str:
        return text_of(fill(template, self.look_up))

    def check_destinations(self, addresses: list[str]) -> None:
        """A bound secret goes only where it is known to lead to one of its hosts."""
        for secret in (secret for secret in self.used.values() if secret.hosts):
            if not (targets := [target_of(address) for address in addresses]):
                raise PlanloopError(
                    "secret_refused",
                    f"the secret {secret.name} is bound to hosts, and this tool has no `url` or `host` to check",
                )
            for target in targets:
                secret.check_destination(target)


def refuse_unbound(home: Path, arguments: Mapping[str, JsonValue]) -> None:
    """For a call that nobody approved. The ledger answers this error by asking a person."""
    if not (names := secrets_in(list(arguments.values()))):
        return
    secrets = load_secrets(home)
    if unbound := [name for name in names if not usable(secrets, name).hosts]:
        remedy = f"planloop secrets set {unbound[0]} --host HOST"
        message = f"it sends the secret {', '.join(unbound)}, which is bound to no host. To bind it: {remedy}"
        raise PlanloopError(SECRET_UNBOUND, message)


def addresses_among(arguments: Mapping[str, Any]) -> list[str]:
    return [str(value) for name, value in arguments.items() if name in ("url", "host", "hostname") and value]


def target_of(address: str) -> Target:
    """Where a URL, or a bare host, leads."""
    try:
        parts = urlsplit(address if "://" in address else f"https://{address}")
        # Programs disagree on where an address with one of these leads.
        if any(character == "\\" or character.isspace() for character in parts.netloc):
            raise ValueError
        return Target(plain_host(parts.hostname or ""), parts.port or _PORTS.get(parts.scheme))
    except ValueError:
        raise PlanloopError("bad_arguments", f"{hiding.hide(address)[:200]!r} is not a valid address") from None
