"""The lines that a Word document is read as, each with the paragraph or row that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from planloop_workspace.documents.blocks import text_of
from planloop_workspace.documents.word.read import Paragraph, WordFile, WordTable, block_of


@dataclass(eq=False)
class SourceLine:
    text: str
    area: str
    """`body`, or else what a message calls it, such as `a footer`."""
    part: Paragraph | WordTable | None = None
    number: int = 0
    """Of the line in its paragraph, or of the row in its table."""
    twins: list["SourceLine"] = field(default_factory=list)
    """The same line in the headers or footers of other pages, which is read only once."""

    @property
    def element(self) -> Any:
        if isinstance(self.part, WordTable):
            return self.part.elements[self.number]
        return self.part.element if self.part else None


def source_lines(file: WordFile) -> list[SourceLine]:
    """Blank lines are left out."""
    return [
        *_once(file.headers, "a header"),
        *(line for part in file.body for line in _lines(part, "body")),
        *(line for part in file.notes for line in _lines(part, "a note")),
        *_once(file.footers, "a footer"),
        *(SourceLine(comment, "a comment") for comment in file.comments),
    ]


def _lines(part: Paragraph | WordTable, area: str) -> Iterator[SourceLine]:
    if isinstance(part, Paragraph):
        texts = (part.prefix + part.body).split("\n")
    else:
        table = part.table
        texts = [table.line(number) if any(row) else "" for number, row in enumerate(table.rows)]
    return (SourceLine(text, area, part, number) for number, text in enumerate(texts) if text.strip())


def _once(parts: list[Paragraph | WordTable], area: str) -> list[SourceLine]:
    first: dict[str, list[SourceLine]] = {}
    for part in parts:
        lines = list(_lines(part, area))
        for line, twin in zip(first.setdefault(text_of([block_of(part)]), lines), lines, strict=False):
            line.twins += [twin] * (twin is not line)
    return [line for lines in first.values() for line in lines]
