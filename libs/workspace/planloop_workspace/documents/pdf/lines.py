"""A page's words as lines, and lines as phrases: the words that no wide gap parts."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from planloop_workspace.documents.blocks import Table
from planloop_workspace.documents.pdf.geometry import Word

Column = tuple[float, float]
_WIDE_GAP = 0.62
"""Of a line's height. A space is about a quarter of it."""
_FIGURE = re.compile(r"[-+−(]?\s?(?:[^\w\s]|[A-Z]{3})?\s?[-−]?\d[\d.,'’\s]*\)?-?\s?(?:[^\w\s]|[A-Z]{2,3})?")  # noqa: RUF001
_CURRENCY_SIGN = re.compile(r"[$€£¥₹]")


@dataclass(slots=True)
class Phrase:
    words: list[Word]

    @property
    def left(self) -> float:
        return self.words[0].left

    @property
    def right(self) -> float:
        return self.words[-1].right

    @property
    def text(self) -> str:
        return joined(self.words)

    def overlaps(self, column: Column) -> bool:
        return self.left < column[1] and column[0] < self.right


@dataclass(slots=True)
class Line:
    phrases: list[Phrase]
    middle: float
    height: float

    @property
    def words(self) -> list[Word]:
        return [word for phrase in self.phrases for word in phrase.words]

    @property
    def has_figure(self) -> bool:
        return any(is_figure(phrase.text) for phrase in self.phrases)


@dataclass
class PageTable:
    table: Table
    columns: list[Column]
    words: list[Word]
    is_ruled: bool = False

    @property
    def top(self) -> float:
        return min(word.top for word in self.words)


def is_figure(text: str) -> bool:
    return bool(_FIGURE.fullmatch(text))


def joined(words: Iterable[Word]) -> str:
    return re.sub("([\x02\ufffe]) ", r"\1", " ".join(word.text for word in words))


def lines_of(words: Iterable[Word]) -> list[Line]:
    """From the top down."""
    groups: list[list[Word]] = []
    level = reach = 0.0
    for word in sorted(words, key=lambda word: word.top + word.bottom):
        if not groups or word.middle - level > reach:
            groups.append([])
            level, reach = word.middle, 0.36 * word.height
        groups[-1].append(word)
    return [_line(sorted(group, key=lambda word: word.left)) for group in groups]


def _line(words: Sequence[Word]) -> Line:
    height = max(word.bottom - word.top for word in words)
    phrases = [Phrase([words[0]])]
    for word in words[1:]:
        last = phrases[-1].words[-1]
        gap = word.left - last.right
        # In a typewriter's font a space is as wide as a letter.
        is_wide = gap > _WIDE_GAP * height and gap > 1.15 * _letter_width(last, word)
        # Accounts set a currency sign at the far side of its cell.
        if is_wide and not (_CURRENCY_SIGN.fullmatch(phrases[-1].text) and is_figure(word.text)):
            phrases.append(Phrase([]))
        phrases[-1].words.append(word)
    return Line([Phrase(list(words))] if phrases[1:] and _is_justified(words) else phrases, words[0].middle, height)


def _is_justified(words: Sequence[Word]) -> bool:
    """Whether all its spaces were stretched alike. Those of a table are not, unless its cells are of one width."""
    gaps = [word.left - last.right for last, word in pairwise(words)]
    return (
        len(gaps) > 1
        and max(gaps) < 1.08 * min(gaps) + 0.3
        and len({len(word.text) for word in words[1:]}) > 1
        and min(gaps) < 3 * words[0].height
        and not is_figure(words[-1].text)
    )


def _letter_width(*words: Word) -> float:
    return sum(word.right - word.left for word in words) / sum(len(word.text) for word in words)


def wraps(above: Sequence[Word], below: Sequence[Word], width: float) -> bool:
    """Whether the first word below had no room on the line above."""
    return above[-1].right - above[0].left + 0.3 * below[0].height + below[0].right - below[0].left > width
