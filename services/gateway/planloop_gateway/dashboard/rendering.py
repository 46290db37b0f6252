"""Templates, and how values are shown in them."""

import re
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic import BeforeValidator

from planloop.display import (
    deliverable_text,
    duration,
    evidence_summary,
    guidance_lines,
    one_line,
    plain,
    run_state,
    standing,
    status_word,
    step_options,
)
from planloop_contracts.base import Problem
from planloop_contracts.browsing import Window
from planloop_contracts.phrases import counted, size_text
from planloop_contracts.references import text_of
from planloop_contracts.wording import Wording, shortfall
from planloop_gateway.callers import Caller
from planloop_gateway.dashboard import wording
from planloop_gateway.dashboard.diffs import diff_lines
from planloop_gateway.dashboard.messages import for_browser
from planloop_runtime.documents import as_yaml

Value = TypeVar("Value")
Blank = Annotated[Value | None, BeforeValidator(lambda given: given or None)]
"""A form sends a field that was left empty."""
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def _as_text(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else "" if value is None else value


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in _UNITS if seconds >= size), "just now")


def _heading(column: str) -> str:
    """Without the SQL that only picks a column's value from a group."""
    for wrapper in ("any_value(", "first("):
        if column.startswith(wrapper) and column.endswith(")"):
            return column[len(wrapper) : -1].strip('"')
    return "count" if column == "count_star()" else column


def _url(place: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{place}?{urlencode(given, errors='replace')}" if given else place


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"url": _url, "shortfall": shortfall, "Wording": Wording, "MODEL_ROLES": wording.MODEL_ROLES}
_TEMPLATES.tests |= {"shortened": lambda diff: bool(re.search(r"\d more", diff))}
_TEMPLATES.filters |= {
    "ago": _ago,
    "call_outcome": wording.call_outcome,
    "base_name": lambda path: PurePath(path).name or path,
    "count": "{:,.0f}".format,
    "deliverable": deliverable_text,
    "counted": counted,
    "diff_lines": diff_lines,
    "duration": duration,
    "evidence": evidence_summary,
    "guidance": guidance_lines,
    "heading": _heading,
    "message": for_browser,
    "moment": wording.moment,
    "one_line": one_line,
    "options": step_options,
    "role": wording.MODEL_ROLES.get,
    "run_outcome": wording.run_outcome,
    "run_state": run_state,
    "sentence": wording.sentence,
    "size": size_text,
    "standing": standing,
    "status_word": status_word,
    "text": text_of,
    "timing": wording.timing,
    "words": lambda name: str(name).replace("_", " "),
    "yaml": lambda plan: as_yaml(plan.as_written()),
}


def page_router() -> APIRouter:
    return APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


async def page(request: Request, template: str, **values: Any) -> Response:
    caller: Caller = request.state.caller
    waiting = (await caller.client.browsing.waiting(Window(limit=0))).total
    return _rendered(request, template, 200, me=caller, waiting_count=waiting, **values)


def fragment(template: str, **values: Any) -> Response:
    """A part of a page, which a script puts in its place."""
    return HTMLResponse(_TEMPLATES.get_template(template).render(**values))


def error_page(request: Request, status: int, problem: Problem) -> Response:
    template = "sign_in.html" if status == 401 else "problem.html"
    wanted = getattr(request.state, "next", None)
    return _rendered(request, template, status, me=None, waiting_count=0, problem=problem, next=wanted)


def _rendered(request: Request, template: str, status: int, **values: Any) -> Response:
    # With two slashes in front, a path would name another site.
    path, query = "/" + request.scope["raw_path"].decode("latin-1").lstrip("/\\"), request.scope["query_string"]
    here = f"{path}?{query.decode('latin-1')}" if query else path
    html = _TEMPLATES.get_template(template).render(path=path, here=here, status_code=status, **values)
    return HTMLResponse(html, status)
