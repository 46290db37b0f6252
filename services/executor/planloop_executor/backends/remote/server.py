"""The connection to a server, and its failures in words that never hold the key."""

import ipaddress
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
from pydantic import ValidationError

from planloop_contracts.base import Message, PlanloopError
from planloop_executor.backends.remote.pacing import Pacing
from planloop_executor.support.tls import tls_context
from planloop_runtime.executor_config import ExecutorConfig

_CONNECT_SECONDS = 5
_TRIES = 3
_LONGEST_CAUSE = 400
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length)|(prompt|input) is too long", re.IGNORECASE
)
_ABOUT_FORM = re.compile("grammar|schema|format|tool", re.IGNORECASE)

M = TypeVar("M", bound=Message)


@dataclass(frozen=True)
class Complaint:
    """A failure that a service's words identify, whatever status it comes under."""

    pattern: str
    code: str
    what: str
    remedy: str


@dataclass(frozen=True)
class ServiceTraits:
    url_hint: str
    """Completes "check the executor's `url`, which ..."."""
    url_surplus: str
    """A pattern for what people paste after the base address."""
    overflow_remedy: str = "give it less text, or start the server with a larger context"
    complaints: tuple[Complaint, ...] = ()


class Refused(PlanloopError):
    """An error status. `body` may hold the key, so it is for matching only."""

    def __init__(self, error: PlanloopError, status: int, body: str) -> None:
        super().__init__(error.code, error.message)
        self.status = status
        self.body = body

    @property
    def may_be_for_form(self) -> bool:
        """Whether the same call may work without its schema, tools or optional fields."""
        if self.status in (400, 422):
            return self.code == "model_error"
        is_unexplained = self.status in (404, 500) and self.code in ("model_error", "model_unavailable")
        return is_unexplained and bool(_ABOUT_FORM.search(self.body))


class Server:
    def __init__(self, config: ExecutorConfig, traits: ServiceTraits) -> None:
        self._traits = traits
        self._check_url = f"`url`, which {traits.url_hint}"
        self._pacing = Pacing()
        self._key = config.api_key.get_secret_value().strip() if config.api_key else ""
        self._mistake: str | None = None
        try:
            url = httpx.URL(config.url or "")
        except httpx.InvalidURL:
            url = httpx.URL()
        if not url.host or (url.port or 0) > 65535:
            self._mistake = "the executor's `url` is not an address such as http://127.0.0.1:8080"
        if not (self._key.isascii() and self._key.isprintable()):
            self._mistake, self._key = "the executor's `api_key` has a character that no key has: retype it", ""
        path = re.sub(f"({traits.url_surplus})$", "", url.path.rstrip("/"))
        self.address = str(url.copy_with(userinfo=b"", path=path, query=None))
        self._client = httpx.AsyncClient(
            base_url=self.address,
            params=url.params,
            auth=(url.username, url.password) if url.userinfo else None,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            # A slow machine may read a prompt for minutes, and each call has its own deadline.
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            verify=tls_context(),
            # With a transport of its own, a client ignores the environment's proxies.
            transport=httpx.AsyncHTTPTransport(verify=tls_context()) if _is_this_machine(url.host) else None,
        )

    @property
    def client(self) -> httpx.AsyncClient:
        """A mistake in the configuration is raised on use, so that the executor can start and announce it."""
        if self._mistake:
            raise PlanloopError("bad_settings", self._mistake)
        return self._client

    @property
    def resting(self) -> PlanloopError | None:
        """Why no call may be sent for now."""
        return self._pacing.resting

    async def fetch(self, shape: type[M], path: str, body: dict[str, Any] | None = None) -> M:
        """One whole document: by POST if there is a body."""
        response = await self.client.request("GET" if body is None else "POST", path, json=body)
        if not response.is_success:
            raise self.refusal(response.status_code, response.text)
        return self.parse(shape, response.text)

    @asynccontextmanager
    async def stream(self, path: str, body: dict[str, Any]) -> AsyncIterator[httpx.Response]:
        """A successful response to a POST, not yet read. Leaving the block closes its connection."""
        for _ in range(_TRIES):
            await self._pacing.wait()
            async with self.client.stream("POST", path, json=body) as response:
                if response.is_success:
                    yield response
                    return
                await response.aread()
            # With a time to come back at, 402 means that other calls hold the credit for now.
            passing = response.status_code == 402 and "retry-after" in response.headers
            error = self.refusal(429 if passing else response.status_code, response.text)
            if error.code != "model_unavailable" or not self._pacing.defer(response.headers, error):
                break
        raise error

    def parse(self, shape: type[M], document: str) -> M:
        try:
            return shape.model_validate_json(document)
        except ValidationError:
            remedy = f"check the executor's {self._check_url}"
            raise self.failure("model_error", "sent something unexpected", document, remedy) from None

    async def close(self) -> None:
        await self._client.aclose()

    def failure(self, code: str, what: str, cause: str = "", remedy: str = "") -> PlanloopError:
        cause = cause.replace(self._key, "[key]") if self._key else cause
        cause = " ".join(cause.split())[:_LONGEST_CAUSE]
        message = f"the model server at {self.address} {what}"
        return PlanloopError(code, message + (f" ({cause})" if cause else "") + (f": {remedy}" if remedy else ""))

    def overflow(self, what: str, cause: str = "") -> PlanloopError:
        return self.failure("context_overflow", what, cause, self._traits.overflow_remedy)

    def unreachable(self, error: httpx.HTTPError) -> PlanloopError:
        cause = str(error) or type(error).__name__
        if isinstance(error, httpx.ConnectError | httpx.TimeoutException | httpx.ProxyError):
            remedy = "start it, or correct the executor's `url`"
            return self.failure("model_unavailable", "cannot be reached", cause, remedy)
        return self.failure("model_unavailable", "broke off its reply", cause)

    def refusal(self, status: int, body: str) -> Refused:
        """An error may also come under status 200, with its real status inside."""
        error = _error_in(body)
        if status == 200:
            stated = str(error.get("code"))
            status = int(stated) if re.fullmatch(r"[45]\d\d", stated) else 500
        return Refused(self._explained(status, error, str(error.get("message") or body)), status, body)

    def _explained(self, status: int, error: dict[str, Any], cause: str) -> PlanloopError:
        if status == 401:
            # Servers quote parts of a wrong key, so their words are left out.
            what = "refused the key" if self._key else "needs a key"
            return self.failure("bad_key", what, "HTTP 401", "set the executor's `api_key` to a valid one")
        words = f"{cause} {error.get('code')} {error.get('type')}"
        for known in self._traits.complaints:
            if re.search(known.pattern, words, re.IGNORECASE):
                return self.failure(known.code, known.what, "" if known.code == "bad_key" else cause, known.remedy)
        if status == 402:
            return self.failure("no_credit", "has no credit left", cause, "add credit, or use another executor")
        if status == 403:
            return self.failure("bad_key", "refused access", cause, "check the executor's `api_key` and its rights")
        if status != 429 and _OVERFLOW.search(words):
            return self.overflow("cannot fit the prompt", cause)
        if status in (408, 429) or status >= 500:
            return self.failure("model_unavailable", f"failed with status {status}", cause)
        remedy = f"check the executor's `model`, and its {self._check_url}"
        return self.failure("model_error", f"answered {status}", cause, remedy if status < 400 or status == 404 else "")


def _error_in(body: str) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except ValueError:
        return {}
    error = document.get("error", document) if isinstance(document, dict) else document
    return error if isinstance(error, dict) else {"message": error}


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
