"""What a model meant, out of what it wrote."""

import json
import re
from collections.abc import Callable
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import violation

_OPEN, _CLOSE = "<think>", "</think>"


def without_reasoning(text: str) -> str:
    """Reasoning ends at a closing tag, even if the template wrote the opening one. Unclosed, it is all there is."""
    visible = text.rpartition(_CLOSE)[2].lstrip()
    return "" if visible.startswith(_OPEN) or _OPEN.startswith(visible) else visible


def json_in(text: str, schema: dict[str, Any]) -> JsonValue:
    """The value in text that is JSON, or that holds it in a fence or in prose. It must satisfy the schema."""
    decoder = json.JSONDecoder(parse_constant=_refuse)
    fenced = re.search(r"```(?:json)?\s*(.*?)```", text, re.DOTALL)
    opening = re.search(r"[{\[]", text)
    attempts: list[Callable[[], JsonValue]] = [
        lambda: decoder.decode(text),
        lambda: decoder.decode(fenced[1] if fenced else ""),
        lambda: decoder.raw_decode(text, opening.start() if opening else len(text))[0],
    ]
    for attempt in attempts:
        try:
            value = attempt()
        except (ValueError, RecursionError):
            continue
        if fault := violation(value, schema):
            raise PlanloopError("bad_output", f"the JSON does not fit its schema: {fault}")
        return value
    raise PlanloopError("bad_output", f"expected JSON, but got {text[:200]!r}")


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
