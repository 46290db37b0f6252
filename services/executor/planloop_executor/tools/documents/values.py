"""The ways in which numbers, dates and currencies are written, and what each can mean."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from planloop_reasoning.arithmetic import evaluate, number_text, rounded

if TYPE_CHECKING:
    from babel import Locale

_DIGITS = re.compile(r"(?<!\d)(?<!\d[.,])\d(?:[\d.,'\u2019]*\d)?")
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?:[ \u00a0\u202f\u2009]\d{3})+(?:[.,]\d+)?(?!\d)")
_NUMERIC_DATE = re.compile(r"(\d{4}|\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})")
# A day may have an ending, and short words may join the parts: 1st of May, 3 de mayo de 2026.
DATES = re.compile(
    rf"(?<!\d)(?:{_NUMERIC_DATE.pattern}"
    r"|\d{1,2}(?:[a-zA-Z]{2}|\.)?[-/\s](?:[a-z]{2}\s)?[^\W\d_]{3,10}\.?"
    r"(?:(?:[-/]|,?\s(?:[a-z]{2}\s)?)\d{4}|[-/ ]\d\d(?![.,:]\d))"
    r"|\b[^\W\d_]{3,10}\.?\s\d{1,2}(?:[a-zA-Z]{2}|\.)?,?\s\d{4})(?!\d)"
)
WORD = re.compile(r"\w+")
_DATE_LANGUAGES = ["en", "de", "fr", "es", "it", "pt", "nl", "pl", "sv", "da", "cs", "tr", "ru"]
_NUMBER_LANGUAGES = {"en": "two", "de": "zwei", "fr": "deux", "es": "dos", "pt": "dois"}
"""Each with a number to put before a word of scale, which is none by itself."""
_MAX_NUMBER_WORDS = 10


def numbers_in(text: str) -> list[re.Match[str]]:
    """A space may group the digits of one number, or separate two, so both are given."""
    return [found for found in (*_SPACED.finditer(text), *_DIGITS.finditer(text)) if readings(found[0])]


def readings(written: str) -> dict[str, Decimal]:
    """A number's value under each decimal mark that fits."""
    bare, found = "".join(written.split()).replace("'", "").replace("\u2019", ""), {}
    for mark, group in (".,", ",."):
        if re.fullmatch(rf"(?:\d{{1,30}}|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d+)?", bare):
            found[mark] = Decimal(bare.replace(group, "").replace(mark, "."))
    return found


def numbers_in_words(text: str) -> Iterator[tuple[int, int]]:
    """The offset and value of each number that is spelled out."""
    from text_to_num import text2num

    words = list(WORD.finditer(text))
    for language in _NUMBER_LANGUAGES:
        taken = 0
        for first, word in enumerate(words):
            value, misses = None, 0
            for last in range(first, min(first + _MAX_NUMBER_WORDS, len(words))) if first >= taken else ():
                try:
                    value = text2num(text[word.start() : words[last].end()].lower(), language)
                    taken, misses = last + 1, 0
                except ValueError:
                    # One word, as in "a hundred and five", may join two parts.
                    if value is None or (misses := misses + 1) > 1:
                        break
            if value is not None and word[0].isalpha():
                yield word.start(), value


def scale_of(after: str) -> int:
    """What the word at the start of this text multiplies a figure by, as in 1.5 million."""
    word = after[1:].partition("\n")[0].partition(" ")[0] if after.startswith((" ", "\u00a0")) else ""
    return _scale(word.rstrip(".,;:)").lower())


@lru_cache(maxsize=1024)
def _scale(word: str) -> int:
    from text_to_num import text2num

    for language, two in _NUMBER_LANGUAGES.items():
        with suppress(ValueError):
            if word and (scale := text2num(f"{two} {word}", language) // 2) in (10**3, 10**6, 10**9, 10**12):
                return int(scale)
    return 1


def calculate(written: str, value_of: Callable[[str], Decimal | None]) -> Decimal | None:
    """The result of a calculation whose every figure `value_of` knows. None if the text is anything else."""
    figures = {figure: value_of(figure) for figure in _DIGITS.findall(written)}
    if None in figures.values():
        return None
    result = evaluate(_DIGITS.sub(lambda figure: f"{figures[figure[0]]:f}", written))
    return None if result is None else Decimal(number_text(rounded(result, 6)))


def days(written: str) -> dict[str, date]:
    """The day that a date is under each order that fits. One that has only one order is under the empty name."""
    if numeric := _NUMERIC_DATE.fullmatch(written):
        first, second, last = int(numeric[1]), int(numeric[3]), int(numeric[4])
        year = last if len(numeric[4]) == 4 else last + (2000 if last < 69 else 1900)
        orders = {"dmy": (year, second, first), "mdy": (year, first, second)}
        found = {}
        for order, parts in ({"": (first, second, last)} if len(numeric[1]) == 4 else orders).items():
            with suppress(ValueError):
                found[order] = date(*parts)
        return found
    if not DATES.fullmatch(written):
        return {}
    import dateparser

    rules = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"], "DATE_ORDER": "DMY"}
    moment = dateparser.parse(" ".join(written.split()), languages=_DATE_LANGUAGES, settings=rules)
    return {"": moment.date()} if moment else {}


def date_order_in(country: str) -> str | None:
    """None for a country that writes the year first, or is unknown."""
    locale = _locale_of(country)
    letters = dict.fromkeys(filter(str.isalpha, locale.date_formats["short"].pattern.lower())) if locale else {}
    return order if (order := "".join(letters)) in ("dmy", "mdy") else None


def decimal_mark_in(country: str) -> str | None:
    from babel.numbers import get_decimal_symbol

    locale = _locale_of(country)
    return mark if locale and (mark := get_decimal_symbol(locale)) in (".", ",") else None


def currency_in(country: str) -> str | None:
    from babel.numbers import get_territory_currencies

    return next(iter(get_territory_currencies(country)), None)


def is_currency_code(text: str) -> bool:
    from babel.numbers import is_currency

    return is_currency(text)


def currency_spellings(code: str) -> list[str]:
    """Its code, and its signs and names abroad and at home."""
    from babel.numbers import get_currency_name, get_currency_symbol

    locales = ("en", _locale_of(code[:2]) or "en")
    names = [get_currency_name(code, count, locale) for locale in locales for count in (1, 2)]
    return [code, *(get_currency_symbol(code, locale) for locale in locales), *names]


def currency_with_sign(sign: str) -> str | None:
    """The one that the sign stands for in English."""
    from babel import Locale

    # Outside America, its dollar is US$.
    signs = (pair for name in ("en", "en_001") for pair in Locale.parse(name).currency_symbols.items())
    return next((str(code) for code, its in signs if its == sign), None)


def _locale_of(country: str) -> "Locale | None":
    from babel import Locale, UnknownLocaleError

    with suppress(ValueError, UnknownLocaleError):
        if (locale := Locale.parse(f"und_{country}")).territory == country:
            return locale
    return None
