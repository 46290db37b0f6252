"""`fetch_page` and `http`."""

import json
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BeforeValidator, JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_contracts.references import text_of
from planloop_contracts.tools import Guide
from planloop_executor.support.reading import read_bytes
from planloop_executor.tools.outside.readable import readable_text
from planloop_executor.tools.outside.web import Answer, Request, Web, shown
from planloop_runtime.secrets.hiding import hide_in_bytes
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool, tool
from planloop_workspace.text import decode

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"],
    BeforeValidator(lambda method: str(method).upper()),
]
Headers = dict[str, Annotated[str, BeforeValidator(text_of)]]
_FETCH = Guide(title="Fetch {url}", summary="Gets the text at a web address", listing="standing", advanced=("headers",))
_HTTP = Guide(title="Send a request to {url}", summary="Sends an HTTP request to an API", listing="on_request")


def page_tools(web: Web) -> list[Tool]:
    @tool(effects="outside", repeatable=True, guide=_FETCH)
    async def fetch_page(step: StepContext, url: str, headers: Headers | None = None) -> str:
        """Returns the readable text of a web page or a PDF, or the text or JSON at a URL."""
        answer = await web.send(step, Request(_whole(url), headers=headers or {}))
        if not answer.head.is_success:
            raise answer.failure("" if _is_html(answer) else None)
        name, charset, body = shown(answer.head.url), answer.head.charset_encoding, hide_in_bytes(answer.body)
        step.cite(name)
        if _is_html(answer):
            return await readable_text(body, charset, name, step.settings)
        if body.startswith(b"%PDF-"):
            document = await read_bytes(body, f"{name.removesuffix('.pdf')}.pdf", step.settings)
            for remark in document.remarks:
                step.warn(remark)
            return document.text
        with suppress(LookupError):
            return body.decode(charset or "", "replace")
        with suppress(PlanloopError):
            return decode(body, name, step.settings.legacy_encoding)
        kind = answer.head.headers.get("Content-Type", "of no stated type")
        raise PlanloopError("not_text", f"{name} is {kind}, not text; get it with http and save it with write_file")

    @tool(effects="outside", guide=_HTTP)
    async def http(
        step: StepContext, url: str, method: Method = "GET", headers: Headers | None = None, body: JsonValue = None
    ) -> bytes:
        """Sends an HTTP request to an API, and returns the body of its answer."""
        headers, content = dict(headers or {}), None if body is None else as_bytes(text_of(body))
        if content is not None and "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/json" if _is_json(body) else "text/plain; charset=utf-8"
        answer = await web.send(step, Request(_whole(url), method, headers, content))
        if answer.head.is_error:
            raise answer.failure()
        return json.dumps(dict(answer.head.headers)).encode() if method == "HEAD" else answer.body

    return [fetch_page, http]


def _whole(url: str) -> str:
    """People leave out the scheme, and results end in newlines."""
    url = url.strip()
    if "://" in url[:12] and not url.lower().startswith(("http://", "https://")):
        raise PlanloopError("bad_arguments", f"url: {shown(url)} is not an http or https address")
    return url if "://" in url[:12] else f"https://{url}"


def _is_html(answer: Answer) -> bool:
    if kind := answer.head.headers.get("Content-Type"):
        return "html" in kind.lower()
    return answer.body.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html"))


def _is_json(body: JsonValue) -> bool:
    with suppress(ValueError, RecursionError):
        return not isinstance(body, str) or isinstance(json.loads(body), dict | list)
    return False
