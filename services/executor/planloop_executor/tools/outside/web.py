"""HTTP requests for steps: through the proxy, with a deadline, a cap on size, and care on redirects."""

import asyncio
import ssl
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import httpx

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_text
from planloop_executor.support.tls import tls_context
from planloop_executor.tools.outside.gate import Pass
from planloop_executor.tools.outside.proxy import Proxy
from planloop_runtime.secrets.filling import target_of
from planloop_runtime.secrets.hiding import hide
from planloop_runtime.secrets.store import Secret
from planloop_runtime.worker.context import StepContext

_MAX_REDIRECTS = 10
_TRIES = 3
_PATIENCE_SECONDS = 65
_HEADERS = {"User-Agent": "planloop", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    configured: bool = False
    """The user's settings name this host."""
    secrets: Sequence[Secret] = ()
    """Those that it carries beside the step's own."""


@dataclass(frozen=True)
class Answer:
    head: httpx.Response
    body: bytes

    def failure(self, detail: str | None = None) -> PlanloopError:
        said = " ".join(hide(as_text(self.body[:100_000]) if detail is None else detail).split())[:400]
        status = f"{self.head.status_code} {self.head.reason_phrase}".strip()
        return PlanloopError("http_error", f"{shown(self.head.url)} answered {status}{': ' if said else ''}{said}")


def shown(url: httpx.URL | str) -> str:
    """Without the login and the query, which often hold keys."""
    with suppress(httpx.InvalidURL):
        url = httpx.URL(url).copy_with(userinfo=b"", query=None, fragment=None)
    return hide(str(url))[:200]


class Web:
    def __init__(self, proxy: Proxy) -> None:
        self._proxy = proxy

    async def send(self, step: StepContext, request: Request) -> Answer:
        service = target_of(request.url) if request.configured else None
        holder = Pass([f"{step.task_id}/{step.step_id}"], service=service, secrets=[*step.secrets, *request.secrets])
        exchange, seconds = _Exchange(step, request, holder), step.settings.download_seconds
        try:
            with self._proxy.url_for(holder) as url:
                client = httpx.AsyncClient(proxy=url, verify=tls_context(), trust_env=False, timeout=None)
                async with client, asyncio.timeout(seconds):
                    return await exchange.run(client)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError) as error:
            raise PlanloopError("bad_arguments", f"cannot send this to {shown(request.url)}: {error}") from None
        except (httpx.ProxyError, httpx.ConnectError, ssl.SSLError) as error:
            raise holder.refusal or PlanloopError(
                "unreachable", f"cannot reach {shown(request.url)}: {error}"
            ) from None
        except TimeoutError:
            cause = f"did not finish within {seconds:g} s (setting download_seconds)"
        except httpx.HTTPError as error:
            cause = f"broke off its answer: {error or type(error).__name__}"
        # The ledger takes `timeout` on an unrepeatable step to mean that nobody knows whether it took effect.
        in_doubt = request.method not in ("GET", "HEAD") and not exchange.answered
        raise holder.refusal or PlanloopError("timeout" if in_doubt else "http_error", f"{shown(request.url)} {cause}")

    async def send_patiently(self, step: StepContext, request: Request) -> Answer:
        """Waits out a short rate limit. What a server turned away for that reason has had no effect."""
        for _ in range(_TRIES):
            if (wait := _rate_limit_wait(answer := await self.send(step, request))) is None:
                return answer
            if wait > _PATIENCE_SECONDS:
                break
            step.log(f"waiting {wait:.0f} s for the rate limit")
            await asyncio.sleep(wait)
        raise PlanloopError("rate_limited", f"{answer.head.url.host} limits requests; try again in {wait:,.0f} s")


@dataclass
class _Exchange:
    step: StepContext
    request: Request
    holder: Pass
    answered: bool = False

    async def run(self, client: httpx.AsyncClient) -> Answer:
        given = self.request
        headers = httpx.Headers(_HEADERS)
        headers.update(httpx.Headers(given.headers, encoding="utf-8"))
        hop = client.build_request(given.method, given.url, headers=headers, content=given.body)
        for _ in range(_MAX_REDIRECTS + 1):
            async with aclosing(await client.send(hop, stream=True)) as head:
                if self.holder.refusal:
                    raise self.holder.refusal
                self.answered = True
                self.step.log(f"{hop.method} {shown(hop.url)}: {head.status_code}")
                if head.next_request is None:
                    return Answer(head, await self._read(head))
                hop = self._redirected(hop, head.next_request)
        raise PlanloopError("http_error", f"{shown(given.url)} redirects more than {_MAX_REDIRECTS} times")

    def _redirected(self, last: httpx.Request, hop: httpx.Request) -> httpx.Request:
        is_upgrade = (last.url.scheme, hop.url.scheme) == ("http", "https")
        if hop.url.netloc == last.url.netloc and (hop.url.scheme == last.url.scheme or is_upgrade):
            return hop
        if hop.method not in ("GET", "HEAD") or (self.request.body and hop.method == last.method):
            raise PlanloopError(
                "http_error", f"{shown(last.url)} redirects the {last.method} to another site, {shown(hop.url)}"
            )
        # Any header may be a key, and it was meant for the first site.
        for name in self.request.headers:
            if name.lower() not in ("accept", "host"):
                hop.headers.pop(name, None)
        return hop

    async def _read(self, head: httpx.Response) -> bytes:
        limit, body = self.step.settings.max_download_bytes, bytearray()
        # Each layer can grow a thousandfold before its size is seen.
        if "," in head.headers.get("Content-Encoding", ""):
            raise PlanloopError("http_error", f"{shown(head.url)} is compressed more than once")
        async for chunk in head.aiter_bytes():
            body += chunk
            if len(body) > limit:
                raise PlanloopError(
                    "limit_exceeded", f"{shown(head.url)} is larger than {limit:,} bytes (setting max_download_bytes)"
                )
        return bytes(body)


def _rate_limit_wait(answer: Answer) -> float | None:
    status, headers = answer.head.status_code, answer.head.headers
    if status not in (403, 429):
        return None
    if headers.get("Retry-After", "").isdecimal():
        return float(headers["Retry-After"])
    # Brave lists several windows, each with the seconds to its end. GitHub has one, with the time of its end.
    remaining, resets = (headers.get_list(f"X-RateLimit-{name}", split_commas=True) for name in ("Remaining", "Reset"))
    if ends := [float(end) for left, end in zip(remaining, resets, strict=False) if left == "0" and end.isdecimal()]:
        return max(max(ends) - time.time() + 1, 0) if max(ends) > 1e9 else max(ends)
    return 60.0 if status == 429 or b"rate limit" in answer.body.lower() else None
