"""Whether a connection may be made, when, and to which addresses."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from planloop_contracts.base import PlanloopError
from planloop_contracts.hosts import Address, Target, has_ranges, plain_host
from planloop_runtime.outside_settings import OutsideSettings
from planloop_runtime.secrets.store import Secret

Resolver = Callable[[str], Awaitable[list[str]]]
_LONGEST_WAIT_SECONDS = 30
_BURST_SECONDS = 5
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_IPV6 = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Older Pythons take most of it for public."""
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


@dataclass
class Pass:
    """Who is using the proxy, and on what terms."""

    steps: list[str] = field(default_factory=list)
    """Each as TASK/STEP. A server that steps share has any number."""
    server: str | None = None
    service: Target | None = None
    """What the user configured this traffic for, which needs no further listing."""
    secrets: Sequence[Secret] = ()
    refusal: PlanloopError | None = None
    """Why its last connection was not made, which a client cannot read from a failed tunnel."""

    def __str__(self) -> str:
        steps = ("task={} step={}".format(*step.partition("/")[::2]) for step in self.steps)
        return " ".join([*([f"server={self.server}"] if self.server else []), *steps])


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def is_private(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[12:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_private(inner)
        return address not in _GLOBAL_IPV6 or not address.is_global
    return not address.is_global or address.is_multicast or address in _PROTOCOL_ASSIGNMENTS


class Gate:
    def __init__(self, settings: OutsideSettings, resolve: Resolver = system_resolver) -> None:
        self._settings = settings
        self._resolve = resolve
        self._busy_until: dict[str, float] = {}

    async def admit(self, target: Target, holder: Pass, resolved_upstream: bool = False) -> list[Target]:
        """The addresses that may be connected to. None only for a name that just an upstream proxy can resolve."""
        settings = self._settings
        for secret in holder.secrets:
            secret.check_destination(target)
        if target.is_among(settings.egress_deny):
            raise _refused(f"{target} is listed in the setting egress_deny")
        listed = target == holder.service or target.is_among(settings.egress_private)
        allowed = listed or not settings.egress_allow or target.is_among(settings.egress_allow)
        not_allowed = _refused(f"{target} is not listed in the setting egress_allow")
        # Looking a name up already sends it out.
        if not allowed and not has_ranges(settings.egress_allow):
            raise not_allowed
        await self._wait_for_turn(target.host)

        found = await self._addresses(target, resolved_upstream)
        if denied := [each for each in found if each.is_among(settings.egress_deny)]:
            raise _refused(f"{target} is at {denied[0].host}, which is listed in the setting egress_deny")
        if not allowed and not (found := [each for each in found if each.is_among(settings.egress_allow)]):
            raise not_allowed
        if listed:
            return found
        usable = [each for each in found if each.is_among(settings.egress_private) or not _is_at_private(each)]
        # An upstream proxy picks among the addresses itself.
        fails = usable != found if resolved_upstream else not usable
        if fails or (not found and ("." not in target.host or target.host.endswith(_LOCAL_ENDINGS))):
            at = "".join([f" ({each.host})" for each in found if each not in usable and each != target][:1])
            raise _refused(f"{target}{at} is a private address; to allow it, list it in the setting egress_private")
        return usable

    async def _addresses(self, target: Target, may_be_unknown: bool) -> list[Target]:
        try:
            names = [target.host] if target.address else await self._resolve(target.host)
        except OSError:
            names = []
        if not names and not may_be_unknown:
            raise PlanloopError("unreachable", f"the name {target.host} does not resolve")
        return [Target(plain_host(name), target.port) for name in names]

    async def _wait_for_turn(self, host: str) -> None:
        now, rate = time.monotonic(), self._settings.egress_per_minute
        self._busy_until = {name: until for name, until in self._busy_until.items() if until > now}
        turn = self._busy_until.get(host, now)
        if (wait := turn - _BURST_SECONDS - now) > _LONGEST_WAIT_SECONDS:
            raise PlanloopError(
                "rate_limited", f"{host} may get {rate} requests a minute (setting egress_per_minute), and more wait"
            )
        self._busy_until[host] = turn + 60 / rate
        await asyncio.sleep(wait)


def _is_at_private(found: Target) -> bool:
    return is_private(ip_address(found.host))


def _refused(message: str) -> PlanloopError:
    return PlanloopError("egress_refused", message)
