"""Cuts a document into passages that can be read alone: they end where paragraphs do, and tables keep their headers."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from planloop_runtime.inference.tokens import estimate_tokens
from planloop_workspace.documents.model import Document

_ENOUGH_CHARACTERS = 250
_MAX_CHARACTERS = 600
_MAX_TABLE_CHARACTERS = 1400
_MAX_SKIPPED = 6
_MAX_HEADER_ROWS = 4
_TITLE_CHARACTERS = 80
_BETWEEN_SENTENCES = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<=[.!?])\s+(?![a-z\d\s])|(?<=[\u3002\uff01\uff1f])"
)
"""A full stop after an initial, or after a title of two letters, ends none."""

Line = tuple[int, str]


class Passage(NamedTuple):
    path: str
    place: str
    """As `step.cite` takes it: `line 3`, `lines 3-7` or `page 2`."""
    title: str
    """The document's first line, if that is short and no sentence."""
    section: str
    """The heading that it stands under."""
    text: str

    @property
    def name(self) -> str:
        return str(PurePosixPath(self.path).with_suffix(""))

    @property
    def with_headings(self) -> str:
        opening = self.text[: 2 * _TITLE_CHARACTERS]
        headings = [heading for heading in dict.fromkeys([self.title, self.section]) if heading not in opening]
        return "\n".join([*headings, self.text])

    @property
    def tokens(self) -> int:
        return estimate_tokens(f"{self.name} {self.with_headings}")


def passages_of(path: str, document: Document) -> list[Passage]:
    opening, _, rest = document.text.strip().partition("\n")
    is_title = rest and len(opening) <= _TITLE_CHARACTERS and not opening.rstrip().endswith((".", "|"))
    title, section = opening.strip("# \r") if is_title else "", ""
    passages = []
    for page, whole in enumerate(document.pages, 1):
        for first, last, text in split_passages(whole):
            lines = f"line {first}" if first == last else f"lines {first}-{last}"
            place = f"{document.page_name} {page}" if document.is_paged else lines
            passages.append(Passage(path, place, title, "" if text.startswith("#") else section, text))
            headings = (line for line in reversed(text.split("\n")) if line.startswith("#"))
            section = next(headings, section).strip("# ")[:_TITLE_CHARACTERS]
    return passages


def within(passages: Iterable[Passage], tokens: int) -> list[Passage]:
    """The first, and each later one that there is still room for, until several in all have been too long."""
    chosen: list[Passage] = []
    skipped = 0
    for passage in passages:
        if (size := passage.tokens) <= tokens or not chosen:
            chosen.append(passage)
            tokens -= size
        elif (skipped := skipped + 1) == _MAX_SKIPPED:
            break
    return chosen


def sentences_of(text: str) -> list[str]:
    """A line's end ends a sentence too."""
    return [piece.strip() for line in text.split("\n") for piece in _BETWEEN_SENTENCES.split(line) if piece.strip()]


def split_passages(text: str) -> Iterator[tuple[int, int, str]]:
    """Each passage, after the numbers of its first and last lines."""
    lines = enumerate(map(str.rstrip, text.replace("\r\n", "\n").replace("\r", "\n").split("\n")), 1)
    caption: list[Line] = []
    for is_table, run in groupby(lines, key=lambda line: line[1].lstrip().startswith("|")):
        if is_table:
            yield from _table(caption, list(run))
            caption = []
        else:
            *paragraphs, caption = _paragraphs(run)
            if _size(caption) >= _ENOUGH_CHARACTERS:
                paragraphs, caption = [*paragraphs, caption], []
            yield from map(_joined, paragraphs)
    if caption:
        yield _joined(caption)


def _paragraphs(lines: Iterator[Line]) -> list[list[Line]]:
    """The last may be empty."""
    made: list[list[Line]] = [[]]
    size = 0
    for number, line in lines:
        is_long = len(line) > _MAX_CHARACTERS
        for piece in [p for each in sentences_of(line) for p in _wrapped(each)] if is_long else [line]:
            at_break = not piece or piece.startswith("#")
            is_full = size + len(piece) > _MAX_CHARACTERS and size > _TITLE_CHARACTERS
            if is_full or (at_break and size >= _ENOUGH_CHARACTERS):
                made.append([])
                size = 0
            if piece or (made[-1] and made[-1][-1][1]):
                made[-1].append((number, piece))
                size += len(piece) + 1
    return made


def _wrapped(sentence: str) -> list[str]:
    return textwrap.wrap(sentence, _MAX_CHARACTERS) if len(sentence) > _MAX_CHARACTERS else [sentence]


def _table(caption: list[Line], lines: list[Line]) -> Iterator[tuple[int, int, str]]:
    """A long table comes in parts, each under the first row and those after it that have no label."""
    rows = [(number, " ".join(line.split())) for number, line in lines if line.strip("|-: ")]
    header = [*rows[:1], *takewhile(lambda row: row[1].startswith(("| |", "||")), rows[1:_MAX_HEADER_ROWS])]
    repeated = "".join(f"{row}\n" for _, row in header)[:_MAX_CHARACTERS]
    held, above = list(caption), ""
    for number, row in rows:
        for piece in textwrap.wrap(row, _MAX_TABLE_CHARACTERS) if len(row) > _MAX_TABLE_CHARACTERS else [row]:
            if held and _size(held) + len(above) + len(piece) > _MAX_TABLE_CHARACTERS:
                yield _joined(held, above)
                held, above = [], repeated
            held.append((number, piece))
    if held:
        yield _joined(held, above)


def _size(lines: list[Line]) -> int:
    return sum(len(line) + 1 for _, line in lines)


def _joined(lines: list[Line], above: str = "") -> tuple[int, int, str]:
    numbers = [number for number, line in lines if line]
    return numbers[0], numbers[-1], above + "\n".join(line for _, line in lines).rstrip()
