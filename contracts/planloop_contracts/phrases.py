"""Counts, lists, sizes and long texts, worded to fit a line."""

from collections.abc import Collection
from itertools import islice


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(things: Collection[object], most: int = 5) -> str:
    named = ", ".join(map(str, islice(things, most)))
    return named if len(things) <= most else f"{named} and {len(things) - most:,} more"


def size_text(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return counted(size, "byte")


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]} [...]"


def shortened(text: str, width: int = 100) -> str:
    """On one line, and with an ellipsis in place of what does not fit."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"
