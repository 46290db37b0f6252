"""Puts the values of references into SQL as parameters."""

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code, text_of

_MARK = re.compile(r"\0(\d+)\0")
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
    |(?P<name>"(?:[^"]|"")*")
    |(?:\b(?P<type>date|timestamp|time)\s*)?
     (?:(?P<escaped>\bE'(?:[^'\\]|\\.|'')*')|(?P<plain>'(?:[^']|'')*')|(?P<tag>\$\w*\$).*?(?P=tag))
    |\0(?P<bare>\d+)\0""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_NUMBER = re.compile(r"\s*-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?([eE][-+]?[0-9]{1,2})?\s*")
_COMPARED = re.compile(r"([<>=]|\bbetween|\band)\s*$", re.IGNORECASE)
_MAX_READINGS = 16


def inlined(code: Code) -> str:
    """The SQL with each value written as a constant, which unlike a parameter leaves a result's headings as they were.

    A bare reference is a number if it reads as one. Inside single quotes it is a part of that text.
    """
    source, values = _marked(code)

    def text_at(mark: re.Match[str]) -> str:
        return _storable(text_of(values[int(mark[1])])).replace("\0", " ").replace("'", "''")

    def rewrite(token: re.Match[str]) -> str:
        if not (mark := _MARK.search(token[0])):
            return token[0]
        if token["comment"]:
            return " "
        if token["plain"]:
            return _MARK.sub(text_at, token[0])
        if not token["bare"]:
            raise PlanloopError("sql_error", "a reference is a value; write it bare or in plain single quotes")
        if not _NUMBER.fullmatch(text := text_at(mark)):
            return f"('{text}')"
        # After a minus, its sign would begin a comment.
        return f"({text.strip()})" if "-" in text else text.strip()

    return _TOKEN.sub(rewrite, source)


def _marked(code: Code) -> tuple[str, list[JsonValue]]:
    """The source with a numbered mark for each value."""
    source, values = "", list[JsonValue]()
    for part in code.parts:
        if isinstance(part, str):
            source += _storable(part).replace("\0", " ")
        else:
            source += f"\0{len(values)}\0"
            values.append(part.value)
    return source, values


class BoundQuery:
    """SQL with `$1`, `$2`, ... where its references stood."""

    def __init__(self, code: Code) -> None:
        source, self._values = _marked(code)
        self._choices: list[list[object]] = []
        self.sql = _TOKEN.sub(self._rewrite, source)

    def readings(self) -> Iterator[tuple[object, ...]]:
        """Parameters to try in turn. Results are text, and only the query's types show where one is a number."""
        yield from itertools.islice(itertools.product(*self._choices), _MAX_READINGS)

    def _rewrite(self, token: re.Match[str]) -> str:
        if not _MARK.search(token[0]):
            return token[0]
        if token["comment"]:
            return " "
        if token["name"]:
            raise PlanloopError(
                "sql_error",
                "a reference is a value, and double quotes name a column; write it bare or in single quotes",
            )
        if token["bare"]:
            value = self._values[int(token["bare"])]
            if isinstance(value, str):
                return self._parameter(*_as_number(value), _storable(value))
            return self._parameter(value)
        string = self._string(token)
        return f"CAST({string} AS {token['type']})" if token["type"] else f"({string})"

    def _string(self, token: re.Match[str]) -> str:
        whole = token[0][len(token["type"] or "") :].lstrip()
        opening = token["tag"] or whole[: whole.index("'") + 1]
        closing = token["tag"] or "'"
        pieces = _MARK.split(whole[len(opening) : -len(closing)])
        texts = [_storable(text_of(self._values[int(index)])) for index in pieces[1::2]]
        if pieces[::2] == ["", ""]:
            (text,) = texts
            # Compared with whole numbers, DuckDB would round the text '2.5' to 3.
            if "." in text and _COMPARED.search(token.string, max(0, token.start() - 40), token.start()):
                return self._parameter(*_as_number(text), text)
            return self._parameter(text, *_as_number(text))
        pieces[::2] = [opening + piece + closing for piece in pieces[::2]]
        pieces[1::2] = map(self._parameter, texts)
        return " || ".join(pieces)

    def _parameter(self, *choices: object) -> str:
        self._choices.append(list(choices))
        return f"${len(self._choices)}"


def _as_number(text: str) -> list[object]:
    if not (number := _NUMBER.fullmatch(text)):
        return []
    return [float(text) if number[3] else Decimal(text) if number[2] else int(text)]


def _storable(text: str) -> str:
    """DuckDB holds only valid UTF-8."""
    return text.encode(errors="replace").decode()
