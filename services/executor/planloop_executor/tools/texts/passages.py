"""Cuts text into passages: short enough for a small model to read several, and ending where paragraphs do."""

import re
import textwrap
from collections.abc import Iterator

_ENOUGH_CHARACTERS = 250
_MAX_CHARACTERS = 600


def split_passages(text: str) -> Iterator[tuple[int, int, str]]:
    """Each passage, after the numbers of its first and last lines."""
    held: list[tuple[int, str]] = []
    size = 0
    for number, piece in _pieces(text):
        at_break = not piece or piece.startswith("#")
        if size and (size + len(piece) > _MAX_CHARACTERS or (at_break and size >= _ENOUGH_CHARACTERS)):
            yield _joined(held)
            held, size = [], 0
        if piece or (held and held[-1][1]):
            held.append((number, piece))
            size += len(piece) + 1
    if size:
        yield _joined(held)


def _joined(held: list[tuple[int, str]]) -> tuple[int, int, str]:
    numbers = [number for number, piece in held if piece]
    return numbers[0], numbers[-1], "\n".join(piece for _, piece in held).rstrip()


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Lines, with those that are too long for one passage cut into sentences."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if len(line) <= _MAX_CHARACTERS:
            yield number, line.rstrip()
            continue
        for sentence in re.split(r"(?<=[.!?])\s+", line):
            pieces = textwrap.wrap(sentence, _MAX_CHARACTERS) if len(sentence) > _MAX_CHARACTERS else [sentence]
            yield from ((number, piece) for piece in pieces)
