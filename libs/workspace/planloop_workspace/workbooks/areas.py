"""Rectangles of cells. Rows and columns are both numbered from 1."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

MAX_ROW = 1_048_576
MAX_COLUMN = 16_384
Place = tuple[int, int]
Span = tuple[int, int]
_CORNER = re.compile(r"\$?([A-Za-z]*)\$?(\d*)")


@functools.cache
def column_letters(column: int) -> str:
    return column_letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


@functools.cache
def column_number(letters: str) -> int:
    return column_number(letters[:-1]) * 26 + ord(letters[-1].upper()) - ord("A") + 1 if letters else 0


def address(row: int, column: int) -> str:
    return f"{column_letters(column)}{row}"


def runs(numbers: Iterable[int]) -> list[Span]:
    """The first and last of each series of consecutive numbers."""
    found: list[Span] = []
    for number in sorted(set(numbers)):
        if found and found[-1][1] == number - 1:
            found[-1] = found[-1][0], number
        else:
            found.append((number, number))
    return found


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads B2, B2:C9, B:C or 2:9."""
        first, _, last = text.partition(":")
        (left, top), (right, bottom) = _CORNER.findall(first)[0], _CORNER.findall(last or first)[0]
        rows = sorted((int(top or 1), int(bottom or MAX_ROW)))
        columns = sorted((column_number(left) or 1, column_number(right) or MAX_COLUMN))
        return cls(rows[0], columns[0], rows[1], columns[1])

    def __str__(self) -> str:
        first = address(self.top, self.left)
        return first if self.is_cell else f"{first}:{address(self.bottom, self.right)}"

    @property
    def is_cell(self) -> bool:
        return self.top == self.bottom and self.left == self.right

    @property
    def size(self) -> tuple[int, int]:
        return self.bottom - self.top + 1, self.right - self.left + 1

    def holds(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right

    def overlaps(self, other: "Area") -> bool:
        shares_rows = self.top <= other.bottom and other.top <= self.bottom
        return shares_rows and self.left <= other.right and other.left <= self.right

    def places(self) -> Iterator[Place]:
        columns = range(self.left, self.right + 1)
        return ((row, column) for row in range(self.top, self.bottom + 1) for column in columns)
