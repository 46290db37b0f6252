"""Edits of the templates in a step's arguments."""

from collections.abc import Mapping
from string import digits

from pydantic import JsonValue

from planloop_contracts.references import INPUTS, Reference, escape, parse, texts_in, with_inputs


def to_input(name: str) -> str:
    return str(Reference(INPUTS, (name,)))


def redirected(value: JsonValue, references: Mapping[Reference, str]) -> JsonValue:
    """With a piece of template in the place of each of these references."""
    if isinstance(value, list):
        return [redirected(inner, references) for inner in value]
    if isinstance(value, dict):
        return {key: redirected(inner, references) for key, inner in value.items()}
    if not isinstance(value, str):
        return value
    return "".join(escape(part) if isinstance(part, str) else references.get(part, str(part)) for part in parse(value))


def replaced(value: JsonValue, templates: Mapping[str, str]) -> JsonValue:
    """With a piece of template in the place of each of these texts, where it stands as a whole word."""
    own = own_text(value)
    marks = {f"_{n}": text for n, text in enumerate(templates) if text in own and not _is_in_a_figure(text, own)}
    references = {Reference(INPUTS, (mark,)): templates[text] for mark, text in marks.items()}
    return redirected(with_inputs(value, marks), references)


def _is_in_a_figure(text: str, whole: str) -> bool:
    """Such as the 5 of 1.5, or the 2024 of 2024-01-31."""
    longer = (form for mark in ".,-:" for digit in digits for form in (text + mark + digit, digit + mark + text))
    return text[:1].isdigit() and any(form in whole for form in longer)


def own_text(value: JsonValue) -> str:
    """All its text but its references."""
    return "\n".join(part for text in texts_in(value) for part in parse(text) if isinstance(part, str))


def has_word(whole: str, text: str) -> bool:
    """In any case."""
    plain = escape(whole.casefold())
    return bool(text.strip()) and with_inputs(plain, {"it": text.casefold()}) != plain
