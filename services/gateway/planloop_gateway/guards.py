"""What every request passes before a handler sees it, and the headers that every response gets."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import KIB
from planloop_gateway import errors
from planloop_gateway.callers import Gateway
from planloop_gateway.sign_in import address_of, cookie_name
from planloop_runtime.settings import Settings

_OPEN_PATHS = ("/login", "/logout", "/openapi.json")
_OPEN_FOLDER = "/static/"
_MAX_OPEN_BYTES = 16 * KIB
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guards:
    """A path needs a token unless it is listed here, and no body is read before the token is checked."""

    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app = app
        self._gateway = gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, begun = Request(scope), False

        async def send_with_headers(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun, headers = True, MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._app(scope, await self._admit(request, receive), send_with_headers)
        except Exception as error:
            if begun:
                raise
            await (await errors.respond(request, error))(scope, receive, send_with_headers)

    async def _admit(self, request: Request, receive: Receive) -> Receive:
        settings, path = self._gateway.settings, request.scope["path"]
        _check_host(request, settings)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        bearer = secret.strip() if scheme.lower() == "bearer" else None
        cookie = request.cookies.get(cookie_name(request))
        if request.method not in ("GET", "HEAD") and bearer is None:
            _check_origin(request, settings, signed_in=cookie is not None)
        is_open = path in _OPEN_PATHS or path.startswith(_OPEN_FOLDER)
        if not is_open:
            request.state.caller = await self._gateway.admit(cookie if bearer is None else bearer, address_of(request))
        for name, value in [("the path", path), *request.query_params.multi_items()]:
            if "\0" in value:
                raise PlanloopError("bad_input", f"{name}: it holds a NUL character")
        return _capped(request, receive, _MAX_OPEN_BYTES if is_open else settings.max_request_bytes)


def _check_host(request: Request, settings: Settings) -> None:
    """A stranger's name that resolves to this machine would make that stranger's pages our own origin."""
    host = request.headers.get("host", "")
    names = {"localhost", settings.http_host, urlsplit(settings.http_url or "").hostname, *settings.http_names}
    with suppress(ValueError):
        parts = urlsplit(f"//{host}")
        name = parts.hostname or ""
        is_plain = parts.netloc == host and "@" not in host and parts.port != 0
        if is_plain and (name in {known.lower() for known in names if known} or ip_address(name)):
            return
    raise PlanloopError("bad_host", f"Host: {host[:100]!r} is not a name of this gateway (setting http_names)")


def _check_origin(request: Request, settings: Settings, signed_in: bool) -> None:
    """A browser adds the cookie to any page's request, and SameSite does not tell one port from another."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    ours = {request.headers["host"], urlsplit(settings.http_url or "").netloc} - {""}
    if site is not None:
        allowed = site in ("same-origin", "none")
    else:
        allowed = not signed_in if origin is None else origin.partition("://")[2] in ours
    if not allowed:
        raise PlanloopError("cross_site", "Origin: this request did not come from the dashboard's own pages")


def _capped(request: Request, receive: Receive, limit: int) -> Receive:
    received = 0

    def check(size: int) -> None:
        if size > limit:
            raise PlanloopError("limit_exceeded", f"the body is above {limit:,} bytes (setting max_request_bytes)")

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        check(received := received + len(message.get("body", b"")))
        return message

    check(int(request.headers.get("content-length", 0)))
    return counted
