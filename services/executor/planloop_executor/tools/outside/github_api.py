"""GitHub's REST API, for one step."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.outside.web import Answer, Request, Web, shown
from planloop_runtime.outside_settings import OutsideSettings
from planloop_runtime.secrets.filling import Filler
from planloop_runtime.worker.context import StepContext

JSON = "application/vnd.github+json"
_PAGE_SIZE = 100
_MAX_PAGES = 100
_HINTS = {401: "check the setting github_token", 404: "check the name, and that the token may see it"}


def api_url(settings: OutsideSettings) -> str:
    return (settings.github_url or "https://api.github.com").rstrip("/")


class GitHub:
    def __init__(self, web: Web, step: StepContext) -> None:
        self._web = web
        self._step = step
        self._base = api_url(step.settings)
        self._secrets = Filler(step.settings.home)
        self._headers = {"X-GitHub-Api-Version": "2022-11-28"}
        if token := step.settings.github_token:
            self._headers["Authorization"] = f"Bearer {self._secrets.fill(token)}"

    async def ask(self, path: str, method: str = "GET", accept: str = JSON, **fields: Any) -> Answer:
        """The fields that are set go in the query of a GET, and else in the body."""
        fields = {name: value for name, value in fields.items() if value is not None}
        url, headers, body = self._base + path, self._headers | {"Accept": accept}, None
        if method != "GET":
            headers["Content-Type"], body = "application/json", json.dumps(fields).encode()
        elif fields:
            url += f"?{urlencode(fields)}"
        request = Request(url, method, headers, body, configured=True, secrets=list(self._secrets.used.values()))
        return await self._web.send_patiently(self._step, request)

    async def call(self, path: str, method: str = "GET", **fields: Any) -> Any:
        return document_of(await self.ask(path, method, **fields))

    async def listing(
        self, path: str, limit: int, keep: Callable[[Any], bool] = lambda _: True, **fields: Any
    ) -> list[Any]:
        found: list[Any] = []
        answer = await self.ask(path, per_page=_PAGE_SIZE, **fields)
        for _ in range(_MAX_PAGES):
            found += filter(keep, document_of(answer))
            following = answer.head.links.get("next", {}).get("url")
            if not following or len(found) >= limit:
                break
            if not following.startswith(f"{self._base}/"):
                raise PlanloopError("http_error", f"GitHub's next page is at another site, {shown(following)}")
            answer = await self.ask(following.removeprefix(self._base))
        if following or len(found) > limit:
            self._step.warn(f"{path} has more than the {min(limit, len(found))} entries that were read; raise `limit`")
        return found[:limit]


def body_of(answer: Answer) -> bytes:
    if answer.head.is_success:
        return answer.body
    said = []
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        fault = json.loads(answer.body)
        said.append(fault["message"])
        said += (each if isinstance(each, str) else each.get("message") or str(each) for each in fault["errors"])
    raise answer.failure("; ".join(filter(None, [*said, _HINTS.get(answer.head.status_code)])))


def document_of(answer: Answer) -> Any:
    try:
        return json.loads(body_of(answer))
    except ValueError:
        message = f"{shown(answer.head.url)} did not answer with JSON; check the setting github_url"
        raise PlanloopError("http_error", message) from None
