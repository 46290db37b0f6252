"""A document's text, in which each value that the model gives must be found, and by whose habits it is read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic import JsonValue

from planloop_executor.tools.documents import values
from planloop_executor.tools.documents.values import DATES, WORD, days, numbers_in, readings
from planloop_runtime.settings import Settings
from planloop_workspace.documents.model import Document

_LETTERS = "A-Za-z\u00c0-\u052f"
"""Of the scripts that put spaces between words, as Chinese and Japanese do not."""
_CODE = re.compile(r"[^\W\d][-/_0]\d")
_SHARED_SIGNS = ("$", "¥", "kr", "kr.")
_MAX_DATES = 200
_QUOTED_CHARACTERS = 100
"""On each side of a value."""
_LETTERS_FOR_A_SLIP = 12
_MAX_SLIPS = 3
_LONGEST_TEXT_FOR_SLIPS = 100_000
_MAX_PLACES = 20
_SCALE_CHARACTERS = 16


@dataclass(frozen=True)
class Cell:
    value: JsonValue = None
    place: str | None = None
    quotation: str | None = None
    calculation: str | None = None
    doubt: str | None = None
    """Why a person should look at it: the end of a sentence that starts with the field's name."""


class Source:
    def __init__(self, document: Document, settings: Settings) -> None:
        pages = (page.replace("\r\n", "\n").replace("\r", "\n") for page in document.pages)
        self._document = document.model_copy(update={"pages": [unicodedata.normalize("NFC", page) for page in pages]})
        self.text = self._document.text
        self.country: str | None = None
        """Where its issuer is, once that is known."""
        self.needs_country = False
        """A value was met that only the country can settle."""
        self._settings = settings

    def find_text(self, given: str) -> Cell | None:
        """As the source spells it. Case, spacing and punctuation may differ, and in a long text a letter or two."""
        exact, loose = r"\s+".join(map(re.escape, given.split())), r"\W{1,8}".join(WORD.findall(given))
        is_strict = any(map(str.isdigit, given)) or len(self.text) > _LONGEST_TEXT_FOR_SLIPS
        slips = 0 if is_strict else min(len(given) // _LETTERS_FOR_A_SLIP, _MAX_SLIPS)
        for pattern in filter(None, (exact, loose, f"({exact}){{e<={slips}}}" * bool(slips))):
            if found := self._search(pattern, f"0-9{_LETTERS}" if loose else "\0"):
                return self._cell(" ".join(found[0].split()), found.start())
        return None

    def find_number(self, given: str, label: str = "") -> Cell | None:
        """Written in digits or in words, or calculated from figures that are."""
        quoted = {written: self._figure(written) for written in (found[0] for found in numbers_in(given))}
        if len(quoted) > 1 or any(sign in given for sign in "*+"):
            figures = {written: abs(Decimal(str(cell.value))) for written, cell in quoted.items() if cell}
            # What stands so in the document, such as the range 10-15, is no calculation.
            if given not in self.text and (result := values.calculate(given, figures.get)) is not None:
                cells = [cell for cell in quoted.values() if cell]
                lines = " … ".join(dict.fromkeys(cell.quotation or "" for cell in cells))
                return Cell(
                    _json_number(result),
                    cells[0].place,
                    lines,
                    given,
                    next(filter(None, (c.doubt for c in cells)), None),
                )
            if given not in self.text and any(sign in given for sign in ("*", "+", " - ", " / ")):
                return None
        if quoted:
            cell = self._figure(longest := max(quoted, key=len), label)
            is_one = all(written in longest for written in quoted)
            if cell and is_one and _CODE.search(given):
                return replace(cell, doubt=f'is only a part of "{given[:80]}"')
            return cell if is_one or not cell else replace(cell, doubt=f'is one of the figures in "{given[:80]}"')
        spelled = [value for _, value in values.numbers_in_words(given)]
        return self._figure(str(max(spelled)), label, digits=False) if spelled else None

    def find_date(self, given: str) -> Cell | None:
        """As YYYY-MM-DD, or as it is written where that could mean two days or is no single day."""
        written = (found[0] if (found := DATES.search(given)) else given).strip()
        copied = [each for each in self._dates if each.casefold().split() == written.casefold().split()]
        meant = set(days(written).values())
        for each in copied or (self._dates if meant else ()):
            if meant & set((its := days(each)).values()):
                if len(set(its.values())) == 1:
                    return self._cell(min(its.values()).isoformat(), self._dates[each])
                if order := self._date_order or ("dmy" if "." in each else values.date_order_in(self._country())):
                    return self._cell(its[order].isoformat(), self._dates[each])
                doubt = "is kept as written, since the day or the month may come first (set date_order to dmy or mdy)"
                return self._cell(each, self._dates[each], doubt)
        has_year = any(len(number[0]) in (4, 8) and number[0].isdecimal() for number in numbers_in(given))
        return self.find_text(given) if has_year else None

    def find_currency(self, given: str) -> Cell | None:
        """As its ISO code. A sign that several currencies share is read by the issuer's country."""
        code = given.upper() if values.is_currency_code(given.upper()) else None
        for written in (given, *(values.currency_spellings(code) if code else ())):
            # A sign may touch its figure.
            if found := self._search(re.escape(written), _LETTERS):
                break
        else:
            return None
        usual = code or values.currency_with_sign(written)
        if usual and written.lower() not in _SHARED_SIGNS:
            return self._cell(usual, found.start())
        local = values.currency_in(self._country())
        if local and any(written.casefold() in each.casefold() for each in values.currency_spellings(local)):
            return self._cell(local, found.start())
        return self._cell(usual or written, found.start(), f"is not certain, since the document only says {written}")

    def candidates(self, kind: str) -> list[str]:
        """Every date, or every number that is no part of one, as it is written."""
        if kind == "date":
            return [each for each in self._dates if days(each)]
        return list(dict.fromkeys(each[0] for each in numbers_in(DATES.sub(" ", self.text)))) * (kind == "number")

    def _search(self, pattern: str, not_beside: str) -> Any:
        import regex

        flags = regex.IGNORECASE | regex.ENHANCEMATCH
        return regex.search(f"(?<![{not_beside}]){pattern}(?![{not_beside}])", self.text, flags)

    def _figure(self, written: str, label: str = "", digits: bool = True) -> Cell | None:
        """Of several places that hold it, the first whose line has most of the label's words."""
        cells = list(islice(self._in_digits(written), _MAX_PLACES)) if digits else []
        if not cells:
            meant = readings(written).values()
            cells = [self._cell(value, at) for at, value in self._spelled_numbers if value in meant]
        words = WORD.findall(label.casefold().replace("_", " "))
        return max(cells, key=lambda cell: sum(word in str(cell.quotation).casefold() for word in words), default=None)

    def _in_digits(self, written: str) -> Iterator[Cell]:
        meant = set(readings(written).values())
        same = [number for number in self._numbers if number[0].split() == written.split()]
        for number in same or self._numbers:
            (start, end), doubt = number.span(), None
            its, scale = readings(number[0]), values.scale_of(self.text[end : end + _SCALE_CHARACTERS])
            if not meant & (possible := {value * factor for value in its.values() for factor in (1, scale)}):
                continue
            value = min(possible)
            if len(set(its.values())) > 1:
                if not (mark := self._decimal_mark or values.decimal_mark_in(self._country())):
                    doubt = f"was read from {number[0]} with a decimal point (the setting decimal_mark overrides that)"
                value = its[mark or "."]
            if meant & {value, value * scale}:
                before = self.text[max(0, start - 4) : start]
                in_brackets = before.rstrip("$€£").endswith("(") and self.text[end : end + 1] == ")"
                if _ends_in_minus(before) or (in_brackets and value.as_tuple().exponent == -2):
                    value = -value
                yield self._cell(_json_number(value * scale), start, doubt)

    def _cell(self, value: JsonValue, offset: int, doubt: str | None = None) -> Cell:
        start = self.text.rfind("\n", 0, offset) + 1
        line = self.text[max(start, offset - _QUOTED_CHARACTERS) : offset + _QUOTED_CHARACTERS].partition("\n")[0]
        return Cell(value, self._place(offset), " ".join(line.split()), doubt=doubt)

    def _place(self, offset: int) -> str:
        end = 0
        for number, page in enumerate(self._document.pages if self._document.is_paged else (), 1):
            if offset < (end := end + (len(page) + 2 if page else 0)):
                return f"{self._document.page_name} {number}"
        return f"line {self.text.count(chr(10), 0, offset) + 1}"

    def _country(self) -> str:
        self.needs_country = self.country is None
        return self.country or ""

    @cached_property
    def _numbers(self) -> list[re.Match[str]]:
        return numbers_in(self.text)

    @cached_property
    def _spelled_numbers(self) -> list[tuple[int, int]]:
        return list(values.numbers_in_words(self.text))

    @cached_property
    def _dates(self) -> dict[str, int]:
        """Each with its first offset."""
        found: dict[str, int] = {}
        for each in DATES.finditer(self.text):
            if len(found) < _MAX_DATES:
                found.setdefault(each[0], each.start())
        return found

    @cached_property
    def _date_order(self) -> str | None:
        numeric = (days(each) for each in self._dates if not any(map(str.isalpha, each)))
        shown = {min(its) for its in numeric if len(its) == 1} - {""}
        return self._settings.date_order or (min(shown) if len(shown) == 1 else None)

    @cached_property
    def _decimal_mark(self) -> str | None:
        shown = Counter(min(its) for number in self._numbers if len(its := readings(number[0])) == 1)
        return self._settings.decimal_mark or (shown.most_common(1)[0][0] if shown else None)


def _ends_in_minus(text: str) -> bool:
    """A currency sign may follow it. A dash after a word or another dash is none."""
    bare = text.rstrip(" ")[:-1] if text.rstrip(" ").endswith(("$", "€", "£")) else text
    return bare.endswith(("-", "\u2212", "\u2013")) and not (bare[-2:-1].isalnum() or bare[-2:-1] == "-")


def _json_number(value: Decimal) -> int | float:
    return int(value) if value == int(value) else float(value)
