"""Web servers on loopback, and an egress proxy that can reach nothing else, whatever its own checks do."""

import asyncio
import json
import ssl
import threading
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from planloop_executor.tools.outside.dialling import Dialler
from planloop_executor.tools.outside.gate import Gate
from planloop_executor.tools.outside.proxy import Proxy

LISTED, UNLISTED = "127.0.0.1", "127.0.0.2"
OURS = set()
"""The address and port of each server that a test is running."""


@dataclass
class Page:
    body: object = ""
    """Text, bytes, a document, or an iterator of bytes. None closes the connection with no answer."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Visit:
    method: str
    target: str
    headers: object
    body: bytes

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body)


class Site:
    """`pages` maps a path, or `METHOD path`, to a Page, a body, or a function of the Visit that gives either."""

    def __init__(self, pages=None, address=LISTED, port=0, certificate=None):
        self.pages = pages or {}
        self.visits = []
        self._server = ThreadingHTTPServer((address, port), _Handler)
        self._server.site = self
        self.port = self._server.server_port
        self.url = f"http://{address}:{self.port}"
        if certificate:
            certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            self._server.socket = context.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)

    def __enter__(self):
        OURS.add(self._server.server_address)
        threading.Thread(target=self._server.serve_forever, args=(0.002,), daemon=True).start()
        return self

    def __exit__(self, *_):
        OURS.discard(self._server.server_address)
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        site, path = self.server.site, urlsplit(self.path).path
        visit = Visit(self.command, self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        site.visits.append(visit)
        page = site.pages.get(f"{self.command} {path}", site.pages.get(path, Page({"message": "Not Found"}, 404)))
        page = page(visit) if callable(page) else page
        page = page if isinstance(page, Page) else Page(page)
        body = json.dumps(page.body) if isinstance(page.body, dict | list) else page.body
        body = body.encode() if isinstance(body, str) else body
        if body is None:
            return
        with suppress(OSError):
            self.send_response(page.status)
            for name, value in (
                ({"Content-Length": len(body)} if isinstance(body, bytes) else {}) | page.headers
            ).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    do_POST = do_PUT = do_DELETE = do_CONNECT = do_GET


class Resolver:
    """Each name has a list of answers, given in turn; the last one stays."""

    def __init__(self, **more):
        self.answers = {"site.test": [[LISTED]], "other.test": [[LISTED]], "inner.test": [[UNLISTED]]}
        self.answers |= {f"{name}.test": answers for name, answers in more.items()}
        self.asked = []

    async def __call__(self, host):
        self.asked.append(host)
        if host not in self.answers:
            raise OSError("no such name")
        return self.answers[host].pop(0) if len(self.answers[host]) > 1 else self.answers[host][0]


async def connect_only_to_ours(host, port, **options):
    if (host, port) not in OURS:
        raise ConnectionRefusedError(f"no test runs a server at {host}:{port}")
    return await asyncio.open_connection(host, port, **options)


@asynccontextmanager
async def running_proxy(settings, resolver=None, variables=None):
    proxy = Proxy(Dialler(Gate(settings, resolver or Resolver()), variables or {}, connect_only_to_ours))
    async with proxy.listening():
        OURS.add((LISTED, proxy.port))
        try:
            yield proxy
        finally:
            OURS.discard((LISTED, proxy.port))
