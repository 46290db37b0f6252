"""Where a schedule or a watch sends its notifications. These are kept among the home's secrets, and never shown."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from planloop_contracts.base import Message, PlanloopError
from planloop_contracts.files import digest_of
from planloop_runtime.secrets.store import load_secrets, remove_secret, set_secret, usable

if TYPE_CHECKING:
    from apprise import NotifyBase

_NOWHERE = "notifications.invalid"
"""The secret is bound to this host, so that no plan can send it anywhere."""


class Target(Message):
    kind: Literal["desktop", "command", "webhook", "service"]
    label: str
    address: str = ""


_TARGETS = TypeAdapter(list[Target])


def parse_targets(given: Sequence[str], home: Path) -> list[Target]:
    """Each is `desktop`, `command:LINE`, a URL, or `secret:NAME` for one of those."""
    targets = []
    for number, text in enumerate(given, 1):
        if text.startswith("secret:"):
            text = usable(load_secrets(home), text.removeprefix("secret:")).value
        if (target := _target_in(text.strip())) is None:
            forms = "desktop, command:LINE, an http(s) URL, a service's URL as Apprise takes it, or secret:NAME"
            raise PlanloopError("bad_input", f"notify: number {number} is none of {forms}")
        targets.append(target)
    return targets


def _target_in(text: str) -> Target | None:
    if text == "desktop":
        return Target(kind="desktop", label="desktop")
    if text.startswith("command:"):
        line = text.removeprefix("command:").strip()
        return Target(kind="command", label="command", address=line) if line else None
    if (service := service_at(text)) is not None:
        return Target(kind="service", label=str(service.service_name), address=text)
    with suppress(ValueError):
        if (url := urlsplit(text)).scheme in ("http", "https") and url.hostname and url.port != 0:
            return Target(kind="webhook", label="webhook", address=text)
    return None


def service_at(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset

    # Their messages quote addresses, keys and all.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    return Apprise.instantiate(url, AppriseAsset(app_id="planloop", app_desc="planloop", interpret_emojis=False))


def store_targets(home: Path, trigger: str, targets: list[Target]) -> None:
    if targets:
        set_secret(home, _secret_of(trigger), _TARGETS.dump_json(targets).decode(), [_NOWHERE])
    elif _secret_of(trigger) in load_secrets(home):
        remove_secret(home, _secret_of(trigger))


def load_targets(home: Path, trigger: str) -> list[Target]:
    with suppress(KeyError, ValueError):
        return _TARGETS.validate_json(load_secrets(home)[_secret_of(trigger)].value)
    raise PlanloopError("no_secret", f"the secret {_secret_of(trigger)} is gone; set {trigger} up again with --notify")


def _secret_of(trigger: str) -> str:
    """Secrets' names are shorter, and have no case."""
    return f"notify-{trigger[:40].lower()}-{digest_of(trigger.encode())[:6]}"
