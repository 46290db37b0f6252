"""Finds the figures in a text, and those that its sources do not hold, however either writes or rounds them."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

NUMBER = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
"""With a decimal point, and perhaps commas between thousands, so that it has one value."""
_SIGNED = re.compile(rf"(?:(?<![\w-])-)?{NUMBER.pattern}")
_FIGURE = re.compile(r"\d+(?:[.,'\u2019]\d+|[ \u00a0\u202f]\d{3}(?!\d))*(?:[eE][-+]?\d{1,3}(?!\d))?")
"""In any country's spelling, so that it may have two values."""
_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_SPACERS = str.maketrans("", "", " \u00a0\u202f'\u2019")
_SCALES = (1, 1e-3, 1e-6, 1e-9)
"""A large figure may be told in thousands, millions or billions."""
_LONGEST = 40


def numbers_in(text: str) -> list[Fraction]:
    """Exact and in order, without their signs."""
    return [Fraction(Decimal(number.replace(",", ""))) for number in NUMBER.findall(text)]


def figures_in(text: str) -> set[float]:
    """With their signs, and to two decimals, for comparing texts."""
    return {round(float(figure.replace(",", "")), 2) for figure in _SIGNED.findall(text)}


def unfounded_figures(text: str, sources: Iterable[str]) -> list[str]:
    """The figures of the text, as it spells them, that are no figure of a source, exactly or rounded."""
    known = {value for source in sources for value in _values_in(source)}

    def is_known(figure: str) -> bool:
        return any(_is_rounding_of(reading, known) for reading in _readings(figure))

    def is_list_of_known(figure: str) -> bool:
        """Such as 3,4,5 or the date 1.3.2024."""
        lists = (figure.split(), figure.split(","), figure.split(".") if figure.count(".") > 1 else [])
        return any(len(parts) > 1 and all(map(is_known, parts)) for parts in lists)

    return [each for each in dict.fromkeys(_FIGURE.findall(text)) if not (is_known(each) or is_list_of_known(each))]


def _values_in(source: str) -> Iterator[float]:
    for figure in _FIGURE.findall(source):
        # In CSV, a comma between digits parts two cells.
        for spelling in (figure, *_DIGITS.findall(figure), *(figure.split(".") if figure.count(".") > 1 else ())):
            yield from map(float, _readings(spelling))


def _readings(figure: str) -> Iterator[str]:
    """With a point, and then a comma, as the decimal mark."""
    for group_mark, decimal_mark in (",.", ".,"):
        whole, _, fraction = figure[:_LONGEST].translate(_SPACERS).partition(decimal_mark)
        first, *groups = whole.split(group_mark)
        if not groups or (len(groups[-1]) == 3 and int(first)):
            plain = "".join([first, *groups]) + (fraction and f".{fraction}")
            with suppress(ValueError):
                if math.isfinite(float(plain)):
                    yield plain


def _is_rounding_of(reading: str, known: set[float]) -> bool:
    if (value := float(reading)) in known:
        return True
    mantissa, _, exponent = reading.lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    significant = len(f"{whole}{fraction}".lstrip("0") if fraction else whole.strip("0"))
    # 12,300 may stand for 12,345, but 100 not for 140.
    zeros = len(whole) - len(whole.rstrip("0")) if significant > 2 and not fraction else 0
    tolerance = 0.5000001 * 10.0 ** (zeros - len(fraction) + min(int(exponent or 0), 300))
    told = [each * scale for each in known for scale in (_SCALES if significant > 1 else (1,))]
    percentages = [100 * each for each in known if each <= 1 or not each.is_integer()]
    return any(abs(each - value) <= tolerance for each in (*told, *percentages))
