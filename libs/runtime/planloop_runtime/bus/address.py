"""Where a broker is, and how to get in: `tls://USER:PASSWORD@HOST:PORT?ca=FILE`, or several with commas between."""

import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError

_FORM = "a NATS address is nats://USER:PASSWORD@HOST:PORT, or tls://USER:PASSWORD@HOST:PORT?ca=FILE"


@dataclass(frozen=True)
class Address:
    servers: list[str]
    place: str
    """For messages: it holds no password."""
    login: str
    tls: ssl.SSLContext | None

    @property
    def inbox_prefix(self) -> str:
        return subjects.replies_to(self.login)


def read_address(url: str) -> Address:
    try:
        parts = [urlsplit(each.strip() if "://" in each else f"nats://{each.strip()}") for each in url.split(",")]
        ports = [each.port for each in parts]
    except ValueError:
        raise PlanloopError("bad_settings", _FORM) from None
    files = {name: path for each in parts for name, path in parse_qsl(each.query)}
    if files.keys() - {"ca", "cert", "key"} or not all(each.hostname for each in parts):
        raise PlanloopError("bad_settings", _FORM)
    # With no password, what stands in the user's place is a secret token.
    user = re.sub(r"[^\w-]", "-", parts[0].username or "") if parts[0].password else ""
    return Address(
        servers=[each._replace(query="").geturl() for each in parts],
        place=", ".join(f"{each.hostname}:{port or 4222}" for each, port in zip(parts, ports, strict=True)),
        login=user or "anyone",
        tls=_tls(files) if files else None,
    )


def nats_address(user: str, password: str, host: str, port: int, authority: Path | None = None) -> str:
    place = f"{user}:{password}@{f'[{host}]' if ':' in host else host}:{port}"
    return with_authority(f"tls://{place}", authority) if authority else f"nats://{place}"


def with_authority(url: str, authority: Path) -> str:
    return f"{url.partition('?')[0]}?ca={quote(str(authority))}"


def _tls(files: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=files.get("ca"))
        if "cert" in files:
            context.load_cert_chain(files["cert"], files.get("key"))
    except OSError as error:
        message = f"cannot read the certificates that the NATS address names ({', '.join(files.values())}): {error}"
        raise PlanloopError("bad_settings", message) from None
    return context
