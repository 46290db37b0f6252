"""`web_search`, on a SearXNG instance or on Brave's API."""

import html
import re
from typing import Annotated, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel, Field, ValidationError

from planloop_contracts.base import PlanloopError
from planloop_contracts.tools import Guide
from planloop_executor.tools.outside.web import Answer, Request, Web, shown
from planloop_runtime.outside_settings import OutsideSettings
from planloop_runtime.secrets.filling import Filler
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool, tool

Shape = TypeVar("Shape", bound=BaseModel)
BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
_BRAVE_WORDS, _BRAVE_CHARACTERS = 50, 400
_GUIDE = Guide(title="Search the web for {query}", summary="Searches the web", listing="standing", advanced=("count",))


class _Hit(BaseModel):
    url: str
    title: str | None = None
    content: str | None = None
    description: str | None = None


class _Results(BaseModel):
    results: list[_Hit]
    unresponsive_engines: list[list[str]] = []


class _Brave(BaseModel):
    web: _Results | None = None


def search_tools(web: Web, settings: OutsideSettings, brave_url: str = BRAVE_URL) -> list[Tool]:
    if not (settings.searxng_url or settings.brave_key):
        return []

    @tool(effects="outside", repeatable=True, guide=_GUIDE)
    async def web_search(
        step: StepContext, query: str, count: Annotated[int, Field(ge=1, le=20)] = 5
    ) -> list[dict[str, str]]:
        """Searches the web, and lists each page's title, url and snippet."""
        if not (query := " ".join(query.split())):
            raise PlanloopError("bad_arguments", "query: it is empty")
        secrets = Filler(step.settings.home)
        if settings.searxng_url:
            hits = await _searxng(web, step, secrets.fill(settings.searxng_url), secrets, query)
        else:
            headers = {"X-Subscription-Token": secrets.fill(settings.brave_key or ""), "Accept": "application/json"}
            query = " ".join(query.split()[:_BRAVE_WORDS])[:_BRAVE_CHARACTERS]
            url = f"{brave_url}?{urlencode({'q': query, 'count': count})}"
            request = Request(url, headers=headers, configured=True, secrets=list(secrets.used.values()))
            found = _read(await web.send_patiently(step, request), _Brave).web
            hits = found.results if found else []
        for hit in hits[:count]:
            step.cite(hit.url)
        return [
            {"title": _plain(hit.title), "url": hit.url, "snippet": hit.content or _plain(hit.description)}
            for hit in hits[:count]
        ]

    return [web_search]


async def _searxng(web: Web, step: StepContext, base: str, secrets: Filler, query: str) -> list[_Hit]:
    url = f"{base.rstrip('/').removesuffix('/search')}/search?{urlencode({'q': query, 'format': 'json'})}"
    answer = await web.send_patiently(step, Request(url, configured=True, secrets=list(secrets.used.values())))
    if answer.head.status_code == 403:
        raise answer.failure("add json to search.formats in the instance's settings.yml")
    found = _read(answer, _Results)
    if not found.results and found.unresponsive_engines:
        causes = "; ".join(": ".join(engine) for engine in found.unresponsive_engines)
        raise PlanloopError("http_error", f"SearXNG found nothing, and engines failed ({causes[:300]})")
    return found.results


def _read(answer: Answer, shape: type[Shape]) -> Shape:
    if not answer.head.is_success:
        raise answer.failure()
    try:
        return shape.model_validate_json(answer.body)
    except ValidationError:
        raise PlanloopError("http_error", f"{shown(answer.head.url)} did not answer with search results") from None


def _plain(text: str | None) -> str:
    """Brave marks the query's words."""
    return html.unescape(re.sub(r"</?strong>", "", text or ""))
