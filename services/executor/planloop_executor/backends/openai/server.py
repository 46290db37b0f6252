"""The connection to a server, and its failures in words that never hold the key."""

import ipaddress
import json
import re
from typing import Any

import httpx

from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import ExecutorConfig

_CONNECT_SECONDS = 5
_LONGEST_CAUSE = 400
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length)|(prompt|input) is too long", re.IGNORECASE
)


class Server:
    def __init__(self, config: ExecutorConfig) -> None:
        self._key = config.api_key.get_secret_value().strip() if config.api_key else ""
        self._mistake: str | None = None
        try:
            url = httpx.URL(config.url or "")
        except httpx.InvalidURL:
            url = httpx.URL()
        if not url.host or (url.port or 0) > 65535:
            self._mistake = "the executor's `url` is not an address such as http://127.0.0.1:8080/v1"
        if not (self._key.isascii() and self._key.isprintable()):
            self._mistake, self._key = "the executor's `api_key` has a character that no key has: retype it", ""
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self.address = str(url.copy_with(userinfo=b"", path=path, query=None))
        self._client = httpx.AsyncClient(
            base_url=self.address,
            params=url.params,
            auth=(url.username, url.password) if url.userinfo else None,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            # A slow machine may read a prompt for minutes, and each call has its own deadline.
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            # With a transport of its own, a client ignores the environment's proxies.
            transport=httpx.AsyncHTTPTransport() if _is_this_machine(url.host) else None,
        )

    @property
    def client(self) -> httpx.AsyncClient:
        """A mistake in the configuration is raised on use, so that the executor can start and announce it."""
        if self._mistake:
            raise PlanloopError("bad_settings", self._mistake)
        return self._client

    async def close(self) -> None:
        await self._client.aclose()

    def failure(self, code: str, what: str, cause: str = "", remedy: str = "") -> PlanloopError:
        cause = cause.replace(self._key, "[key]") if self._key else cause
        cause = " ".join(cause.split())[:_LONGEST_CAUSE]
        message = f"the model server at {self.address} {what}"
        return PlanloopError(code, message + (f" ({cause})" if cause else "") + (f": {remedy}" if remedy else ""))

    def unreachable(self, error: httpx.HTTPError) -> PlanloopError:
        cause = str(error) or type(error).__name__
        if isinstance(error, httpx.ConnectError | httpx.TimeoutException | httpx.ProxyError):
            remedy = "start it, or correct the executor's `url`"
            return self.failure("model_unavailable", "cannot be reached", cause, remedy)
        return self.failure("model_unavailable", "broke off its reply", cause)

    def refusal(self, status: int, body: str) -> PlanloopError:
        """An error may also come under status 200, with its real status inside."""
        error = _error_in(body)
        if status == 200:
            stated = str(error.get("code"))
            status = int(stated) if re.fullmatch(r"[45]\d\d", stated) else 500
        cause = str(error.get("message") or body)
        if status == 401:
            # Servers quote parts of a wrong key, so their words are left out.
            what = "refused the key" if self._key else "needs a key"
            return self.failure("bad_key", what, "HTTP 401", "set the executor's `api_key` to a valid one")
        if status == 403:
            return self.failure("bad_key", "refused access", cause, "check the executor's `api_key` and its rights")
        if status != 429 and _OVERFLOW.search(f"{cause} {error.get('code')} {error.get('type')}"):
            remedy = "give it less text, or start the server with a larger context"
            return self.failure("context_overflow", "cannot fit the prompt", cause, remedy)
        if status in (408, 429) or status >= 500:
            return self.failure("model_unavailable", f"failed with status {status}", cause)
        remedy = "check the executor's `model`, and its `url`, which usually ends in /v1"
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
