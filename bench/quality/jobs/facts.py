"""Whether a text states a fact, in any of the ways that people write it."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Near:
    """A number that may be rounded further than to two decimals."""

    value: float
    within: float = 0.51


Fact = str | float | Near | date | tuple["Fact", ...]
"""Of a tuple, any one will do."""

_SPELLED = dict(enumerate(["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 2))
_SIGN = r"(?:(?<!\w)-)?"  # The dash in a date or an id is no minus.
_WITH_A_POINT = re.compile(rf"{_SIGN}\d+(?:,\d{{3}}(?!\d))*(?:\.\d+)?(?:e-\d+)?")
_WITH_A_COMMA = re.compile(rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[. ]\d{{3}})+(?:,\d+)?|\d+,\d\d?\b|0,\d+)")


def percent(share: float) -> Fact:
    """A change may be told as a fall, with no sign."""
    return Near(100 * share), Near(100 * abs(share)), Near(share, 0.0051)


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").casefold().split())


def position(text: str, words: str) -> int | None:
    found = re.search(rf"(?<![^\W_]){re.escape(folded(words))}(?![^\W_])", folded(text))
    return found.start() if found else None


def holds(text: str, fact: Fact) -> bool:
    """A number may be rounded to two decimals, and written with either decimal mark."""
    match fact:
        case tuple():
            return any(holds(text, one) for one in fact)
        case str():
            return position(text, fact) is not None
        case date():
            return holds(text, _spellings(fact))
        case Near():
            return any(abs(figure - fact.value) < fact.within for figure in _figures(folded(text)))
    return holds(text, Near(fact, 0.0051)) or (fact in _SPELLED and holds(text, _SPELLED[int(fact)]))


def is_just(cell: str, fact: Fact) -> bool:
    """Whether a table's cell holds the fact and nothing else, but for a unit."""
    match fact:
        case tuple():
            return any(is_just(cell, one) for one in fact)
        case str():
            return folded(cell).strip("*.") == folded(fact).strip(".")
        case date():
            return holds(cell, fact)
    return bool(re.fullmatch(r"[^\d]{0,5}\d[\d,. ]*[^\d]{0,8}", folded(cell))) and holds(cell, fact)


def _figures(text: str) -> list[float]:
    with_a_point = (figure.replace(",", "") for figure in _WITH_A_POINT.findall(text))
    with_a_comma = (re.sub("[. ]", "", figure).replace(",", ".") for figure in _WITH_A_COMMA.findall(text))
    return [float(figure) for figure in (*with_a_point, *with_a_comma)]


def _spellings(day: date) -> tuple[str, ...]:
    forms = ("%Y-%m-%d", "%Y-%m-%dT00:00:00", "%d/%m/%Y", "%d.%m.%Y", "%m/%d/%Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y")
    return (*map(day.strftime, forms), f"{day.day} {day:%B}", f"{day.day} {day:%b}", f"{day:%B} {day.day}")
