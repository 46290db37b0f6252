"""The egress proxy: HTTP and CONNECT, on loopback and on Unix sockets, one request for each connection."""

import asyncio
import logging
import re
import secrets
import sys
from base64 import b64decode
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import h11

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.outside.dialling import Dialler, Line
from planloop_executor.tools.outside.gate import Pass
from planloop_runtime.secrets.filling import target_of
from planloop_runtime.secrets.hiding import hide

log = logging.getLogger("egress")
_CHUNK_BYTES = 65536
_HEAD_SECONDS = 30
_OURS_TO_SET = (b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade", b"host")
_STATUSES = {"egress_refused": 403, "secret_refused": 403, "rate_limited": 429, "bad_arguments": 400, "no_pass": 407}


class _Peer:
    """One end of an HTTP exchange."""

    def __init__(self, role: type[h11.CLIENT | h11.SERVER], reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self.http = h11.Connection(role, max_incomplete_event_size=2 * _CHUNK_BYTES)
        self.reader = reader
        self.writer = writer

    async def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(await self.reader.read(_CHUNK_BYTES))
        return event

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()


class Proxy:
    def __init__(self, dialler: Dialler) -> None:
        self.port = 0
        self.key = secrets.token_hex(16)
        """The password for other processes of this user, which give their TASK/STEP as the user name."""
        self._dialler = dialler
        self._passes: dict[str, Pass] = {}
        self._connections: dict[asyncio.Task[None], Pass | None] = {}

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        server = await asyncio.start_server(partial(self._accept, None), "127.0.0.1", 0)
        self.port = server.sockets[0].getsockname()[1]
        try:
            yield
        finally:
            server.close()
            for connection in self._connections:
                connection.cancel()

    @contextmanager
    def url_for(self, holder: Pass) -> Iterator[str]:
        """A proxy URL whose traffic is this holder's, and ends with the block."""
        token = secrets.token_hex(16)
        self._passes[token] = holder
        try:
            yield f"http://pass:{token}@127.0.0.1:{self.port}"
        finally:
            del self._passes[token]
            self._hang_up_on(holder)

    @asynccontextmanager
    async def socket_for(self, holder: Pass, path: Path) -> AsyncIterator[None]:
        """The same on a Unix socket, for a sandbox with no network. It asks for no password."""
        if sys.platform == "win32":
            raise PlanloopError("no_sandbox", "a setup command cannot run on Windows; declare an `image` instead")
        server = await asyncio.start_unix_server(partial(self._accept, holder), path)
        try:
            path.chmod(0o600)
            yield
        finally:
            server.close()
            path.unlink(missing_ok=True)
            self._hang_up_on(holder)

    def _hang_up_on(self, holder: Pass) -> None:
        for connection in (task for task, its in self._connections.items() if its is holder):
            connection.cancel()

    def _accept(self, holder: Pass | None, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(_Peer(h11.SERVER, reader, writer), holder))
        self._connections[connection] = holder
        connection.add_done_callback(self._connections.pop)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, client: _Peer, holder: Pass | None) -> None:
        what = "a request"
        with suppress(OSError, h11.ProtocolError):
            async with asyncio.timeout(_HEAD_SECONDS):
                request = await client.receive()
            if not isinstance(request, h11.Request):
                return
            try:
                holder = holder or self._holder_of(request)
                if connection := asyncio.current_task():
                    self._connections[connection] = holder
                address, tunnel = _address_of(request), request.method == b"CONNECT"
                if not tunnel and not address.lower().startswith("http://"):
                    raise PlanloopError("bad_arguments", "this proxy takes CONNECT, and requests for http:// URLs")
                target = target_of(address)
                what = f"{request.method.decode()} {target}"
                line = await self._dialler.open(target, holder, tunnel)
                log.info("%s %s via %s", holder, what, line.to)
                try:
                    await (_tunnel(client, line) if tunnel else _forward(client, request, address, line))
                finally:
                    line.writer.close()
            except PlanloopError as error:
                log.warning("%s %s failed: %s", holder or "nobody", what, error.message)
                if holder:
                    holder.refusal = error
                await _refuse(client, error)

    def _holder_of(self, request: h11.Request) -> Pass:
        with suppress(ValueError, TypeError):
            login = b64decode(dict(request.headers).get(b"proxy-authorization", b"").partition(b" ")[2]).decode()
            step, _, password = login.rpartition(":")
            if secrets.compare_digest(password, self.key) and step.isprintable():
                return Pass([step])
            if password in self._passes:
                return self._passes[password]
        raise PlanloopError("no_pass", "this proxy serves only planloop's tools")


def _address_of(request: h11.Request) -> str:
    """httpx leaves the brackets off an IPv6 address here."""
    address = request.target.decode()
    if request.method == b"CONNECT":
        return re.sub(r"^([\da-fA-F.]*:[\da-fA-F.:]*)(?=:\d+$)", r"[\1]", address)
    host = dict(request.headers).get(b"host", b"").decode("latin-1")
    return address.replace(f"//{re.sub(r'[][]', '', host)}/", f"//{host}/", 1)


async def _refuse(client: _Peer, error: PlanloopError) -> None:
    status, body = HTTPStatus(_STATUSES.get(error.code, 502)), f"planloop: {hide(error.message)}\n".encode()
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
    if error.code == "no_pass":
        headers.append(("Proxy-Authenticate", 'Basic realm="planloop"'))
    await client.send(h11.Response(status_code=status, reason=status.phrase, headers=headers))
    await client.send(h11.Data(data=body))


async def _tunnel(client: _Peer, line: Line) -> None:
    await client.send(h11.Response(status_code=200, reason="Connected", headers=[]))
    line.writer.write(client.http.trailing_data[0])
    upward = asyncio.create_task(_pipe(client.reader, line.writer))
    try:
        await _pipe(line.reader, client.writer)
    finally:
        upward.cancel()


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(_CHUNK_BYTES):
            writer.write(data)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof() if writer.can_write_eof() else writer.close()


async def _forward(client: _Peer, request: h11.Request, address: str, line: Line) -> None:
    server, url = _Peer(h11.CLIENT, line.reader, line.writer), urlsplit(address.encode())
    # The checked host names the site, whatever the client's own header says.
    host = url.netloc.rpartition(b"@")[2]
    path = (url.path or b"/") + (b"?" + url.query if url.query else b"")
    headers = [(b"Host", host), *_passed_on(request.headers.raw_items()), *(line.upstream_headers or ())]
    wanted = path if line.upstream_headers is None else b"http://" + host + path
    upward = asyncio.create_task(
        _upload(client, server, h11.Request(method=request.method, target=wanted, headers=headers))
    )
    try:
        while not isinstance(event := await server.receive(), h11.ConnectionClosed):
            if isinstance(event, h11.Response):
                headers = _passed_on(event.headers.raw_items())
                event = h11.Response(status_code=event.status_code, reason=event.reason, headers=headers)
            await client.send(event)
            if isinstance(event, h11.EndOfMessage):
                return
    finally:
        upward.cancel()


async def _upload(client: _Peer, server: _Peer, request: h11.Request) -> None:
    event: h11.Event = request
    with suppress(OSError, h11.ProtocolError):
        await server.send(event)
        while not isinstance(event, h11.EndOfMessage):
            await server.send(event := await client.receive())
        while await client.reader.read(_CHUNK_BYTES):
            pass
    if client.reader.at_eof() or client.reader.exception():
        server.writer.close()


def _passed_on(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    kept = [(name, value) for name, value in headers if name.lower() not in _OURS_TO_SET]
    if any(name.lower() == b"transfer-encoding" for name, _ in kept):
        kept = [(name, value) for name, value in kept if name.lower() != b"content-length"]
    return [*kept, (b"Connection", b"close")]
