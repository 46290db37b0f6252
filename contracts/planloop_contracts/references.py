"""`{{step}}`, `{{step.field}}`, `{{inputs.name}}`, `{{secrets.name}}` and `{{run:date}}` in a step's arguments."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from planloop_contracts.base import ID_PATTERN, PlanloopError

INPUTS = "inputs"
ITEM = "item"
SECRETS = "secrets"
RUN = "run:"
"""Begins the root of each of a run's dates. No id has a colon, so a step may be called `run`."""
_TOKEN = re.compile(rf"\\\{{\{{|\{{\{{\s*((?:{RUN})?{ID_PATTERN})((?:\.[^.{{}}\n]+?)*)\s*\}}\}}")


@dataclass(frozen=True)
class Reference:
    root: str
    fields: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "{{" + ".".join((self.root, *self.fields)) + "}}"


@dataclass(frozen=True)
class Bound:
    """A value that a reference put into code."""

    value: JsonValue


@dataclass(frozen=True)
class Code:
    """Source text with the values of its references kept apart, so that a tool binds them and never runs them."""

    parts: tuple[str | Bound, ...]


Lookup = Callable[[Reference], JsonValue]


def parse(template: str) -> list[str | Reference]:
    parts: list[str | Reference] = []
    text, end = "", 0
    for token in _TOKEN.finditer(template):
        text += template[end : token.start()]
        end = token.end()
        if token[1] is None:
            text += "{{"
        else:
            parts += [text, _reference(token)]
            text = ""
    return [part for part in (*parts, text + template[end:]) if part]


def _reference(token: re.Match[str]) -> Reference:
    return Reference(token[1], tuple(token[2].split(".")[1:]))


def escape(text: str) -> str:
    """A template that stands for exactly this text."""
    return text.replace("{{", "\\{{")


def with_inputs(value: JsonValue, inputs: Mapping[str, str]) -> JsonValue:
    """Puts a reference to each input in place of its text, wherever that stands as a whole word."""
    if isinstance(value, list):
        return [with_inputs(inner, inputs) for inner in value]
    if isinstance(value, dict):
        return {key: with_inputs(inner, inputs) for key, inner in value.items()}
    if not isinstance(value, str) or not inputs:
        return value
    names = {escape(text): name for name, text in inputs.items()}
    texts = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})(?!\w)")
    return "".join(
        texts.sub(lambda found: str(Reference(INPUTS, (names[found[0]],))), escape(part))
        if isinstance(part, str)
        else str(part)
        for part in parse(value)
    )


def references_in(value: JsonValue) -> list[Reference]:
    return [_reference(token) for text in _templates_in([value]) for token in _TOKEN.finditer(text) if token[1]]


def roots_in(values: Iterable[JsonValue]) -> list[str]:
    """What the references start from, without the work of reading them whole."""
    return [root for text in _templates_in(values) for root, _ in _TOKEN.findall(text) if root]


def _templates_in(values: Iterable[JsonValue]) -> list[str]:
    found = []
    for value in filter(None, values):
        if isinstance(value, str):
            found += [value] if "{{" in value else []
        elif isinstance(value, list | dict):
            found += _templates_in(value.values() if isinstance(value, dict) else value)
    return found


def texts_in(value: JsonValue) -> Iterator[str]:
    """Each string in a value, however deep."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)


def secrets_in(value: JsonValue) -> list[str]:
    """The names of the secrets that a template refers to. Case does not tell them apart, as in variables."""
    found = (ref.fields[0].lower() for ref in references_in(value) if ref.root == SECRETS and ref.fields)
    return list(dict.fromkeys(found))


def text_of(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def look_up(reference: Reference, values: Mapping[str, JsonValue]) -> JsonValue:
    """`values` holds each step's result as text, and `inputs` and `item` as they were given."""
    value = values[reference.root]
    for field in reference.fields:
        if isinstance(value, str):
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                raise PlanloopError("bad_reference", f"{reference} reads a field of text that is not JSON") from None
        if isinstance(value, dict) and field in value:
            value = value[field]
        elif isinstance(value, list) and field.isdecimal() and len(field) < 10 and int(field) < len(value):
            value = value[int(field)]
        else:
            present = f"; it has {', '.join(list(value)[:20])}" if isinstance(value, dict) and value else ""
            raise PlanloopError("bad_reference", f"{reference}: the value has no field {field!r}{present}")
    return value


def fill(value: JsonValue, lookup: Lookup) -> JsonValue:
    """Replaces references in one pass, so results are never searched. A lone reference keeps its value's type."""
    if isinstance(value, list):
        return [fill(inner, lookup) for inner in value]
    if isinstance(value, dict):
        return {key: fill(inner, lookup) for key, inner in value.items()}
    if not isinstance(value, str):
        return value
    filled = [lookup(part) if isinstance(part, Reference) else part for part in parse(value)]
    return filled[0] if len(filled) == 1 else "".join(map(text_of, filled))


def bind(source: str, lookup: Lookup) -> Code:
    return Code(tuple(Bound(lookup(part)) if isinstance(part, Reference) else part for part in parse(source)))
