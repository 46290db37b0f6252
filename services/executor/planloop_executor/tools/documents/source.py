"""A document's text, in which each value that the model gives must be found, and by whose habits it is read."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cached_property

from planloop_runtime.settings import Settings

_DIGITS = r"(?<![\d.,])\d(?:[\d.,'\u2019]*\d)?"
_SPACED = r"(?<![\d.,])\d{1,3}(?:[ \u00a0\u202f\u2009]\d{3})+(?:[.,]\d+)?(?!\d)"
_MINUS_BEFORE = re.compile(r"(?<![\w-])[-\u2212\u2013](?:[$€£] ?)?$")
_BRACKET_BEFORE = re.compile(r"\([$€£]?$")
_MONTH = r"[^\W\d_]{3,10}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|er|\.)?"
_NUMERIC_DATE = re.compile(r"(\d{4}|\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})")
_DATES = re.compile(
    rf"(?<!\d)(?:{_NUMERIC_DATE.pattern}|{_DAY}[-/\s](?:(?:de|of)\s)?{_MONTH}(?:[-/]\d\d(?:\d\d)?|,?\s(?:de\s)?\d{{4}})"
    rf"|\b{_MONTH}\s{_DAY},?\s\d{{4}})(?!\d)"
)
_LANGUAGES = ["en", "de", "fr", "es", "it", "pt", "nl", "pl", "sv", "da", "cs", "tr", "ru"]
_MAX_DATES = 200


class Source:
    def __init__(self, name: str, text: str, settings: Settings) -> None:
        self.name = name
        self.text = text
        self.doubts: list[str] = []
        self._settings = settings

    def find_text(self, given: str) -> str | None:
        """As the source spells it. Case, spacing and the punctuation between words may differ."""
        words = re.findall(r"\w+", given)
        for pattern in (r"\s+".join(map(re.escape, given.split())), r"\W{1,8}".join(map(re.escape, words))):
            # Chinese and Japanese put nothing between words.
            bounded = rf"(?<![0-9A-Za-z\u00c0-\u052f]){pattern}(?![0-9A-Za-z\u00c0-\u052f])"
            if pattern and (found := re.search(bounded if words else pattern, self.text, re.IGNORECASE)):
                return " ".join(found[0].split())
        return None

    def find_number(self, given: str) -> int | float | None:
        written = max(re.findall(f"{_SPACED}|{_DIGITS}", given), key=len, default="")
        meant = _readings(written).values()
        same = [number for number in self._numbers if number[0].split() == written.split()]
        for number in same or self._numbers:
            readings = _readings(number[0])
            mark = self._decimal_mark(number[0], doubt=bool(same)) if len(set(readings.values())) > 1 else None
            if readings and (value := readings[mark] if mark else min(readings.values())) in meant:
                before, after = self.text[max(0, number.start() - 4) : number.start()], self.text[number.end() :][:1]
                in_brackets = _BRACKET_BEFORE.search(before) and after == ")" and value.as_tuple().exponent == -2
                value = -value if _MINUS_BEFORE.search(before) or in_brackets else value
                return int(value) if value == int(value) else float(value)
        return None

    def find_date(self, given: str) -> str | None:
        """As YYYY-MM-DD, or as it is written where that could mean two days or is no single day."""
        written = (found[0] if (found := _DATES.search(given)) else given).strip()
        copied = [each for each in self._dates if each.casefold().split() == written.casefold().split()]
        meant = set(_days(written).values())
        for each in copied or (self._dates if meant else ()):
            if meant & set((days := _days(each)).values()):
                if len(set(days.values())) == 1:
                    return min(days.values()).isoformat()
                if order := self._date_order or ("dmy" if "." in each else None):
                    return days[order].isoformat()
                self.doubts.append(
                    f"{self.name}: {each} is kept as it is written, since nothing shows whether the day or the month "
                    "comes first; set date_order to dmy or mdy."
                )
                return each
        return self.find_text(given) if re.search(r"\d{4}", given) else None

    def candidates(self, kind: str) -> list[str]:
        """Every date, or every number that is no part of one, as it is written."""
        undated = _DATES.sub(" ", self.text)
        numbers = (number[0] for number in _numbers_in(undated) if _readings(number[0]))
        return self._dates if kind == "date" else list(dict.fromkeys(numbers)) if kind == "number" else []

    @cached_property
    def _numbers(self) -> list[re.Match[str]]:
        return list(_numbers_in(self.text))

    @cached_property
    def _dates(self) -> list[str]:
        return list(dict.fromkeys(found[0] for found in _DATES.finditer(self.text)))[:_MAX_DATES]

    @cached_property
    def _date_order(self) -> str | None:
        readings = (_days(each) for each in self._dates if _NUMERIC_DATE.fullmatch(each))
        shown = {min(days) for days in readings if len(days) == 1} - {""}
        return self._settings.date_order or (min(shown) if len(shown) == 1 else None)

    @cached_property
    def _shown_mark(self) -> str | None:
        readings = (_readings(number[0]) for number in self._numbers)
        shown = Counter(min(each) for each in readings if len(each) == 1)
        return self._settings.decimal_mark or (shown.most_common(1)[0][0] if shown else None)

    def _decimal_mark(self, written: str, doubt: bool) -> str:
        if not self._shown_mark and doubt:
            self.doubts.append(
                f"{self.name}: {written} was read with a decimal point, though nothing shows which mark it has; "
                "the setting decimal_mark overrides that."
            )
        return self._shown_mark or "."


def _numbers_in(text: str) -> Iterator[re.Match[str]]:
    """A space may group the digits of one number, or part two, so both are given."""
    yield from re.finditer(_SPACED, text)
    yield from re.finditer(_DIGITS, text)


def _readings(written: str) -> dict[str, Decimal]:
    """Its value under each decimal mark that fits."""
    bare, readings = re.sub(r"[\s'\u2019]", "", written), {}
    for mark, group in (".,", ",."):
        if re.fullmatch(rf"(?:\d{{1,30}}|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d+)?", bare):
            readings[mark] = Decimal(bare.replace(group, "").replace(mark, "."))
    return readings


def _days(written: str) -> dict[str, date]:
    """The day that it is under each order that fits. A date that has only one order is under the empty name."""
    if numeric := _NUMERIC_DATE.fullmatch(written):
        first, second, last = int(numeric[1]), int(numeric[3]), int(numeric[4])
        year = last if len(numeric[4]) == 4 else last + (2000 if last < 69 else 1900)
        orders = {"dmy": (year, second, first), "mdy": (year, first, second)}
        days = {}
        for order, parts in ({"": (first, second, last)} if len(numeric[1]) == 4 else orders).items():
            with suppress(ValueError):
                days[order] = date(*parts)
        return days
    if not _DATES.fullmatch(written):
        return {}
    import dateparser

    rules = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "DATE_ORDER": "DMY"}
    moment = dateparser.parse(" ".join(written.split()), languages=_LANGUAGES, settings=rules)
    return {"": moment.date()} if moment else {}
