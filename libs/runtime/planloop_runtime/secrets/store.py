"""The home's secrets.json, under the home's .env, under PLANLOOP_SECRET_* variables."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from planloop_contracts.base import ID_PATTERN, Authored, PlanloopError, describe_invalid
from planloop_contracts.hosts import HostPatternText, Target
from planloop_runtime.disk import write_private

SHORTEST = 6
"""A shorter value turns up in ordinary text, which hiding it would spoil."""
_VARIABLE = "planloop_secret_"
_HOSTS = "__hosts"


class _Entry(Authored):
    value: str
    hosts: list[HostPatternText] = []


_Entries = TypeAdapter(dict[str, _Entry])


@dataclass(frozen=True)
class Secret:
    name: str
    value: str = field(repr=False)
    hosts: tuple[str, ...] = ()
    """The only hosts that it may be sent to, if any are listed."""
    source: str = "store"

    def check_destination(self, target: Target) -> None:
        if self.hosts and not target.is_among(self.hosts):
            raise PlanloopError(
                "secret_refused", f"the secret {self.name} is bound to {', '.join(self.hosts)}, and not to {target}"
            )


def load_secrets(home: Path) -> dict[str, Secret]:
    found = {name: Secret(name, entry.value, tuple(entry.hosts)) for name, entry in _read(home).items()}
    given = {**dotenv_values(home / ".env", encoding="utf-8-sig"), **os.environ}
    variables = {
        name.lower().removeprefix(_VARIABLE): value
        for name, value in given.items()
        if value and name.lower().startswith(_VARIABLE)
    }
    for name, value in variables.items():
        if not name.endswith(_HOSTS):
            stored = found[name].hosts if name in found else ()
            hosts = _entry(name, value, variables.get(name + _HOSTS, "").replace(",", " ").split()).hosts
            found[name] = Secret(name, value, tuple(hosts) or stored, "variable")
    return found


def usable(secrets: Mapping[str, Secret], name: str) -> Secret:
    if (secret := secrets.get(name.lower())) is None:
        raise PlanloopError(
            "no_secret", f"there is no secret {name} on this node; store it with `planloop secrets set {name}`"
        )
    _check_length(secret.name, secret.value)
    return secret


def set_secret(home: Path, name: str, value: str, hosts: list[str] | None = None) -> None:
    """With `hosts` left out, a secret that is replaced keeps its own."""
    if not re.fullmatch(ID_PATTERN, name) or name.lower().endswith(_HOSTS):
        raise PlanloopError("bad_input", "a secret's name has up to 64 letters, digits, _ and -")
    name = name.lower()
    _check_length(name, value)
    with _changing(home) as entries:
        kept = entries[name].hosts if name in entries else []
        entries[name] = _entry(name, value, kept if hosts is None else hosts)


def remove_secret(home: Path, name: str) -> None:
    with _changing(home) as entries:
        if entries.pop(name.lower(), None) is None:
            raise PlanloopError("not_found", f"the store has no secret {name}; one from a variable is removed there")


def _check_length(name: str, value: str) -> None:
    if len(value) < SHORTEST:
        raise PlanloopError(
            "bad_input", f"the secret {name} needs at least {SHORTEST} characters, or it cannot be kept out of results"
        )


def _entry(name: str, value: str, hosts: list[str]) -> _Entry:
    try:
        return _Entry(value=value, hosts=hosts)
    except ValidationError as error:
        raise PlanloopError("bad_input", f"the secret {name}: {describe_invalid(error)}") from None


def _read(home: Path) -> dict[str, _Entry]:
    path = home / "secrets.json"
    try:
        entries = _Entries.validate_json(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (ValidationError, UnicodeError, OSError) as error:
        cause = describe_invalid(error) if isinstance(error, ValidationError) else type(error).__name__
        raise PlanloopError("bad_settings", f"{path} cannot be read ({cause}); mend or delete it") from None
    return {name.lower(): entry for name, entry in entries.items() if entry.value}


@contextmanager
def _changing(home: Path) -> Iterator[dict[str, _Entry]]:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(home / "secrets.lock", mode=0o600):
        entries = _read(home)
        yield entries
        write_private(home / "secrets.json", json.dumps(_Entries.dump_python(entries), indent=2))
