"""A document's paragraphs and tables, and how they are written as text, whatever format they came from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

CELL_SEPARATOR = " | "
_MAX_SPAN = 1000
_ORDINAL_ENDING = re.compile(r"st|nd|rd|th|e|er|re|ère|ème|o|a|º|ª", re.IGNORECASE)
_ROMANS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMANS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


@dataclass(frozen=True)
class Span:
    """Text in one style."""

    text: str
    is_struck: bool = False
    position: Literal["", "raised", "lowered"] = ""
    source: Any = None
    """The element that holds it. A mark that the reader added has none."""


@dataclass(frozen=True)
class Cell:
    text: str
    columns: int = 1
    rows: int = 1


@dataclass
class Table:
    rows: list[list[str]]
    """All of one length. A merged cell's text stands in each place that it covers."""
    banners: set[int] = field(default_factory=set)
    """The rows that are one cell across the whole table."""

    def line(self, row: int) -> str:
        return (self.rows[row][0] if row in self.banners else CELL_SEPARATOR.join(self.rows[row])).replace("\n", ", ")

    @property
    def text(self) -> str:
        return "\n".join(self.line(number) for number, row in enumerate(self.rows) if any(row))


Block = str | Table


def text_of(blocks: Iterable[Block]) -> str:
    return "\n".join(filter(None, (block if isinstance(block, str) else block.text for block in blocks))).strip()


def lay_out(rows: Sequence[Sequence[Cell]]) -> Table:
    """Each cell takes the next place in its row that no cell above it covers."""
    grid: list[dict[int, Cell]] = [{} for _ in rows]
    for number, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[number]:
                column += 1
            covered = range(column, column + min(max(cell.columns, 1), _MAX_SPAN))
            for places in grid[number : number + max(cell.rows, 1)]:
                places.update(dict.fromkeys(covered, cell))
    # Pages often give a cell a span that reaches past the table's edge.
    starts = (min(at for at in places if places[at] is places[max(places)]) for places in grid if places)
    width = max(starts, default=-1) + 1
    return Table(
        [[places[column].text if column in places else "" for column in range(width)] for places in grid],
        {number for number, places in enumerate(grid) if 0 in places and places.get(width - 1) is places[0]},
    )


def with_marks(spans: Iterable[Span]) -> Iterator[Span]:
    """Adds `~~` around struck-out text, and `^` or `_` where a raised or lowered figure would be misread."""
    groups = [
        (style, list(group))
        for style, group in groupby((s for s in spans if s.text), lambda s: (s.is_struck, s.position))
    ]
    texts = ["", *("".join(span.text for span in group) for _, group in groups), ""]
    for number, ((is_struck, position), group) in enumerate(groups):
        before, text, after = texts[number : number + 3]
        opening, closing = script_marks(before, text, after, position)
        strike = "~~" if is_struck and text.strip() else ""
        yield from (span for span in (Span(strike + opening), *group, Span(closing + strike)) if span.text)


def marked_text(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in with_marks(spans)).strip()


def script_marks(before: str, text: str, after: str, position: str) -> tuple[str, str]:
    """What goes before and after raised or lowered text. `1st`, `H2O` and `®` need nothing."""
    follows_digit = before[-1:].isdigit()
    if position == "raised" and text.strip()[:1] != "[" and any(map(str.isalnum, text)):
        sign = "" if follows_digit and _ORDINAL_ENDING.fullmatch(text.strip()) else "^"
    else:
        sign = "_" if position == "lowered" and follows_digit and text[:1].isdigit() else ""
    is_unclear = (text + after)[len(text.rstrip()) :][:1].isalnum() or " " in text.strip()
    return (f"{sign}(", ")") if sign and is_unclear else (sign, "")


def numeral(number: int, style: str) -> str:
    """`style` is the first of its kind: `1`, `a`, `A`, `i` or `I`. After `z` come `aa` and `bb`."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    if style in "aA":
        return chr(ord(style) + (number - 1) % 26) * ((number + 25) // 26)
    letters = ""
    for sign, worth in _ROMANS.items():
        count, number = divmod(number, worth)
        letters += sign * count
    return letters.upper() if style == "I" else letters


def comment_line(author: str, about: str, text: str) -> str:
    about = " ".join(about.split())
    quoted = f' on "{about[:80]}{"…" * (len(about) > 80)}"' if about else ""
    return f"[Comment{f' by {author}' if author else ''}{quoted}: {' '.join(text.split())}]"
