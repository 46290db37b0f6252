"""The labels of what could be taken for one another in a document: dates, references, amounts and parties."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import takewhile
from typing import NamedTuple

from planloop_contracts.words import share_of, spells, terms_in
from planloop_executor.tools.documents.values import DATES, days, numbers_in, readings

_REFERENCE = re.compile(r"(?<![\w/-])(?<!\d[.,])(?=[\w/-]{0,40}\d)\w[\w/-]{1,40}\w(?![\w/-]|[.,]\d)")
_BETWEEN_CELLS = re.compile(r"[|\t]|  ")
_LABEL_WORDS = 5
_LETTERS_OF_A_SIGN = 3
"""Beside a figure, so few are a currency, a unit or a tax code."""
_MOST_RIVALS = 8
_ROUNDING = 0.01
"""The share by which a sum may be rounded for paying."""


class Labelled(NamedTuple):
    label: str
    written: str

    def __str__(self) -> str:
        return f"{self.label} {self.written}".strip()

    def has(self, value: str | float) -> bool:
        if not isinstance(value, str):
            return Decimal(str(abs(value))) in readings(self.written).values()
        return value == self.written or value in map(str, days(self.written).values())


def rivals_of(value: str, name: str, text: str, *, is_date: bool) -> list[Labelled]:
    """The value's own places and the likeliest others. Empty if it has no rival, no label, or the field's very name."""
    found = list(dict.fromkeys(_labelled(text, is_date)))
    own = [each for each in found if each.has(value)]
    if not any(each.label for each in own) or any(terms_in(each.label) == terms_in(name) for each in own):
        return []
    others = sorted((each for each in found if each not in own), key=lambda each: -share_of(name, each.label))
    shown = {*own[:_MOST_RIVALS], *others[:_MOST_RIVALS]}
    return [each for each in found if each in shown] if others else []


def rival_amounts(value: float, name: str, found: list[Labelled]) -> list[Labelled]:
    """The value's own places, and the amounts that are labelled as the field is. Empty if it is among those."""
    named = [each for each in found if spells(each.label, name)][:_MOST_RIVALS]
    amounts = (float(amount) for each in named for amount in readings(each.written).values())
    if not named or any(math.isclose(amount, abs(value), rel_tol=_ROUNDING) for amount in amounts):
        return []
    own = [each for each in found if each.has(value)][:_MOST_RIVALS]
    return [each for each in found if each in own or each in named]


def amounts_in(text: str) -> list[Labelled]:
    return list(dict.fromkeys(_amounts(text)))


def labels_of(name: str, text: str) -> list[str]:
    """The few words before each place of that name, and those above it."""
    labels = []
    for cells, place, above in _cells(text):
        before, found, _ = " ".join(cells[place].split()).partition(name)
        if found:
            beside = [*above[place : place + 1] * (len(above) == len(cells)), *cells[:place][-1:]]
            # A cell with a figure is an address or a value.
            worded = [before] if before else [each for each in beside if not any(map(str.isdigit, each))]
            labels += [_last_words(each).rstrip(":") for each in worded]
    return list(filter(None, dict.fromkeys(labels)))[:_MOST_RIVALS]


def _labelled(text: str, is_date: bool) -> Iterator[Labelled]:
    """A date may stand alone. A number that does is no reference."""
    for cells, place, above in _cells(text):
        for found in DATES.finditer(cells[place]) if is_date else _REFERENCE.finditer(DATES.sub("0", cells[place])):
            label = _last_words(found.string[: found.start()]) or _label_of_cell(cells, place, above)
            if label or is_date:
                yield Labelled(label, found[0])


def _amounts(text: str) -> Iterator[Labelled]:
    """Each with the words before it. One with a bare figure in the next cell is part of a table, and is left out."""
    for cells, place, _ in _cells(text):
        if any(numbers_in(each) and _letters(each) <= _LETTERS_OF_A_SIGN for each in cells[place + 1 : place + 2]):
            continue
        for found in numbers_in(cells[place]):
            label = cells[place][: found.start()]
            if place and _letters(label) <= _LETTERS_OF_A_SIGN:
                label = f"{cells[place - 1]} {label}"
            if _letters(label):
                yield Labelled(label.strip()[-80:], found[0])


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _cells(text: str) -> Iterator[tuple[list[str], int, list[str]]]:
    """Each as its line's cells, its place among them, and the cells of the line above."""
    above: list[str] = []
    for line in (line for line in text.splitlines() if any(map(str.isalnum, line))):
        cells = [cell.strip() for cell in _BETWEEN_CELLS.split(line) if cell.strip()]
        yield from ((cells, place, above) for place in range(len(cells)))
        above = cells


def _label_of_cell(cells: list[str], place: int, above: list[str]) -> str:
    """The cell to its left, or the heading of its column."""
    left = _last_words(cells[place - 1]) if place else ""
    is_header = len(above) == len(cells) and not any(map(str.isdigit, "".join(above)))
    heading = _last_words(above[place]) if is_header and (len(cells) > 1 or above[0].endswith(":")) else ""
    return (heading or left) if len(cells) > 2 and not left.endswith(":") else (left or heading)


def _last_words(text: str) -> str:
    """Those after any earlier figure."""
    words = takewhile(lambda word: not any(map(str.isdigit, word)), reversed(text.split()[-_LABEL_WORDS:]))
    label = " ".join(reversed(list(words)))
    return label[-80:] if any(map(str.isalpha, label)) else ""
