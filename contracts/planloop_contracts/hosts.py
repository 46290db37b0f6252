"""Patterns for where traffic may go: a name or a glob of names, an address or a range, each with an optional port."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated

from pydantic import AfterValidator

Address = IPv4Address | IPv6Address
_WITH_PORT = re.compile(r"(\[.+\]|[^:]+):(\d{1,5})")
_NAME = re.compile(r"[a-z0-9_*-]+(\.[a-z0-9_*-]+)*")


def plain_host(host: str) -> str:
    """The one spelling of a name or an address. Raises ValueError for anything else."""
    with suppress(ValueError):
        address = ip_address(host.removeprefix("[").removesuffix("]"))
        return str(getattr(address, "ipv4_mapped", None) or address)
    if not _NAME.fullmatch(name := host.removesuffix(".").lower().encode("idna").decode()):
        raise ValueError(f"{host!r} is not a host's name or address")
    return name


@dataclass(frozen=True)
class Target:
    host: str
    port: int | None = None

    @property
    def address(self) -> Address | None:
        with suppress(ValueError):
            return ip_address(self.host)
        return None

    def __str__(self) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{self.port}" if self.port else "")

    def is_among(self, patterns: Iterable[str]) -> bool:
        return any(_pattern(text).matches(self) for text in patterns)


@dataclass(frozen=True)
class _Pattern:
    hosts: str | IPv4Network | IPv6Network
    port: int | None

    def matches(self, target: Target) -> bool:
        if self.port not in (None, target.port):
            return False
        if isinstance(self.hosts, str):
            # Else `10.*` would take in both a range and 10.example.com.
            return self.hosts == "*" or (target.address is None and fnmatchcase(target.host, self.hosts))
        return target.address is not None and target.address in self.hosts


@lru_cache(maxsize=4096)
def _pattern(text: str) -> _Pattern:
    host, port = (split[1], int(split[2])) if (split := _WITH_PORT.fullmatch(text)) else (text, None)
    with suppress(ValueError):
        return _Pattern(ip_network(host.strip("[]"), strict=False), port)
    with suppress(ValueError):
        if not re.fullmatch(r"[\d.*]*\d[\d.*]*", host):
            return _Pattern(plain_host(host), port)
    raise ValueError(f"{text!r} is no host: write it like example.com, *.example.com, nas:8080 or 10.0.0.0/8")


def is_pattern(text: str) -> bool:
    with suppress(ValueError):
        return bool(_pattern(text))
    return False


def has_ranges(patterns: Iterable[str]) -> bool:
    return any(not isinstance(_pattern(text).hosts, str) for text in patterns)


def _checked(text: str) -> str:
    _pattern(text)
    return text


HostPatternText = Annotated[str, AfterValidator(_checked)]
