"""What a cell's number format says about its value: a date, a duration, a percentage, an amount or a code."""

import functools
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from planloop_workspace.tables.values.numbers import UNIT

Meaning = Literal["number", "percent", "date", "clock", "duration", "code"]
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[(?P<bracketed>[^\]]*)\]|[_*].|(?i:general|e[-+])|(?P<bare>.)'
)
_UNIT = re.compile(UNIT)
_BUILT_IN = {
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((14, 15, 16, 17, 22, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((18, 19, 20, 21, 32, 33, 34, 35), "h:mm"),
    **dict.fromkeys((45, 46, 47), "[h]:mm"),
}
_DAY_MS = 86_400_000
_LAST_DAY = 2_957_000


@dataclass(frozen=True)
class NumberFormat:
    meaning: Meaning = "number"
    unit: str = ""
    """A currency, or a percent sign that does not scale the value."""
    mask: tuple[str | None, ...] = ()
    """For a code: its fixed text, with None for each digit."""

    def with_unit(self, number: str) -> str:
        if self.unit == "%" or self.unit.isalpha():
            return f"{number}{' ' * (self.unit != '%')}{self.unit}"
        return f"-{self.unit}{number[1:]}" if number.startswith("-") else self.unit + number

    def as_code(self, number: int) -> str:
        places = self.mask.count(None)
        padded = str(number).zfill(places)
        first = len(padded) - places + 1
        digits = iter([padded[:first], *padded[first:]])
        return "".join(next(digits) if piece is None else piece for piece in self.mask)


GENERAL = NumberFormat()


def built_in_format(number: int) -> NumberFormat:
    return parse_format(_BUILT_IN.get(number, ""))


@functools.cache
def parse_format(code: str) -> NumberFormat:
    """Goes by the first section, which is for positive numbers."""
    signs, brackets = "", []
    pieces: list[str | None] = []
    for token in _TOKEN.finditer(code):
        if token["bare"] == ";":
            break
        signs += (token["bare"] or "").lower()
        brackets.append((token["bracketed"] or "").lower())
        currency = re.match(r"\$([^-]*)", token["bracketed"] or "")
        shown = currency[1] if currency else token["quoted"] or token["escaped"] or token["bare"] or ""
        pieces.append(None if token["bare"] == "0" else shown)
    if any(re.fullmatch("h+|m+|s+", each) for each in brackets):
        return NumberFormat("duration")
    if not re.search("(?<![s.0])0|#", signs) and re.search("[dmyhs]", signs):
        is_dated = re.search("[dy]|mmm", signs) or not re.search("[hs]", signs)
        return NumberFormat("date" if is_dated else "clock" if "h" in signs else "duration")
    if "%" in signs:
        return NumberFormat("percent", "%")
    if _UNIT.fullmatch(unit := re.sub(r"[\s#,.?()+-]", "", "".join(filter(None, pieces)))):
        return NumberFormat(unit=unit)
    is_mask = pieces.count(None) > 1 and not re.search("[#,.?@]|(?i:0e[-+])", signs) and "E+" not in code.upper()
    return NumberFormat("code", mask=tuple(pieces)) if is_mask else GENERAL


def length_of(days: float) -> timedelta:
    return timedelta(milliseconds=round(days * _DAY_MS))


def moment_of(days: float, from_1904: bool) -> datetime | None:
    if not 0 <= days < _LAST_DAY:
        return None
    # Excel counts a 29 February 1900.
    start = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    return start + length_of(days)
