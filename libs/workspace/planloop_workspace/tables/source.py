"""One table of a file as numbered rows of text, before its header and types are known."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from planloop_workspace.tables.formats import Format
from planloop_workspace.tables.model import Remark

Row = tuple[int, list[str]]
"""Its place in the file, and its cells without padding."""
Stored = Literal["fraction", "duration", "clock"]
"""What a format with typed cells knows of a value, and its text does not show."""


@dataclass(frozen=True)
class Lazy:
    """Rows that are read from the start each time that they are wanted."""

    read: Callable[[], Iterator[Row]]

    def __iter__(self) -> Iterator[Row]:
        return self.read()


@dataclass
class Source:
    name: str
    format: Format
    rows: Iterable[Row]
    unit: str = "line"
    separator: str | None = None
    """Set for delimited text."""
    header: list[str] | None = None
    """Set where the format names its columns, so that every row is data."""
    remarks: list[Remark] = field(default_factory=list)
    remarks_as_first: list[Remark] = field(default_factory=list)
    """Those that hold only when it is read as `t`: which of the file's tables that is."""
    part: str = ""
    """Its name in a query, where the file can hold several tables."""
    title: str = ""
    """What stands above it, where it shares a sheet with other tables. It is a second name."""
    sheet: str | None = None
    is_minor: bool = False
    """A hidden sheet, a cover or a page of notes, which is read only by its name."""
    positions: list[int] | None = None
    """Where each cell of a row stands in the file, when some columns are left out."""
    spans: dict[int, dict[int, int]] = field(default_factory=dict)
    """By row and position: where the merged cell that covers it starts."""
    stored: dict[int, set[Stored]] = field(default_factory=dict)
    """By position."""
    oddities: dict[tuple[int, int], str] = field(default_factory=dict)
    """By row and position: what to say of a cell, such as that it shows an error."""
    pieces: Callable[[], Iterator[str]] | None = None
    """Set for large delimited text: all of it, in pieces of whole lines."""

    def position(self, index: int) -> int:
        return self.positions[index] if self.positions else index

    def as_first(self) -> "Source":
        return replace(self, remarks=[*self.remarks_as_first, *self.remarks])

    def by_name(self) -> "Source":
        """With its own name after the file's, in remarks and in the column of file names."""
        return replace(self, name=f"{self.name} ({self.part})")
