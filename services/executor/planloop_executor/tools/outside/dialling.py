"""Opens the proxy's connections: to an address that was checked, or through the user's upstream proxy."""

import asyncio
import os
from base64 import b64encode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from planloop_contracts.base import PlanloopError
from planloop_contracts.hosts import Target, is_pattern
from planloop_executor.tools.outside.gate import Gate, Pass

Connect = Callable[..., Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Line:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    to: str
    upstream_headers: list[tuple[bytes, bytes]] | None = None
    """Set when the other end is a proxy."""


class Dialler:
    def __init__(
        self, gate: Gate, variables: Mapping[str, str] = os.environ, connect: Connect = asyncio.open_connection
    ) -> None:
        self._gate = gate
        self._connect = connect
        self._variables = variables

    async def open(self, target: Target, holder: Pass, tunnel: bool) -> Line:
        upstream = self._upstream_for(target, "https" if tunnel else "http")
        addresses = await self._gate.admit(target, holder, resolved_upstream=upstream is not None)
        if upstream and not any(ip_address(each.host).is_loopback for each in addresses):
            return await _through(self._connect, upstream, target, tunnel)
        return await _directly(self._connect, target, addresses)

    def _variable(self, name: str) -> str | None:
        return self._variables.get(name) or self._variables.get(name.upper())

    def _upstream_for(self, target: Target, scheme: str) -> str | None:
        entries = [entry.lstrip(".") for entry in (self._variable("no_proxy") or "").replace(",", " ").split()]
        if target.is_among(filter(is_pattern, [*entries, *(f"*.{entry}" for entry in entries)])):
            return None
        return self._variable(f"{scheme}_proxy") or self._variable("all_proxy")


async def _directly(connect: Connect, target: Target, addresses: list[Target]) -> Line:
    cause = ""
    for address in addresses:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return Line(*await connect(address.host, address.port), to=address.host)
        except OSError as error:
            cause = _cause(error)
    raise PlanloopError("unreachable", f"cannot connect to {target}: {cause}")


async def _through(connect: Connect, url: str, target: Target, tunnel: bool) -> Line:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        proxy = Target(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))
        if parts.scheme not in ("http", "https") or not proxy.host:
            raise ValueError
    except ValueError:
        raise PlanloopError("bad_settings", "HTTP_PROXY, HTTPS_PROXY and ALL_PROXY take an http(s):// URL") from None
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode() if parts.username else None
    headers = [(b"Proxy-Authorization", b"Basic " + b64encode(login))] if login else []
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            streams = await connect(proxy.host, proxy.port, ssl=parts.scheme == "https" or None)
        line = Line(*streams, to=f"the upstream proxy {proxy}", upstream_headers=headers)
        if tunnel:
            await _ask_for_tunnel(line, target)
    except (OSError, EOFError, asyncio.LimitOverrunError) as error:
        raise PlanloopError("unreachable", f"cannot use the upstream proxy {proxy}: {_cause(error)}") from None
    return line


async def _ask_for_tunnel(line: Line, target: Target) -> None:
    headers = b"".join(b"%s: %s\r\n" % header for header in line.upstream_headers or ())
    line.writer.write(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n".encode() + headers + b"\r\n")
    try:
        async with asyncio.timeout(2 * _CONNECT_SECONDS):
            head = await line.reader.readuntil(b"\r\n\r\n")
        if not (status := head.splitlines()[0].decode(errors="replace").partition(" ")[2]).startswith("2"):
            raise PlanloopError("unreachable", f"{line.to} answered {status[:100]} for {target}")
    except BaseException:
        line.writer.close()
        raise


def _cause(error: Exception) -> str:
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    return "no answer in time" if isinstance(error, TimeoutError) else str(error)
