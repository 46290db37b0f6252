"""Users' text and long lists, cut to fit a diff."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from planloop_contracts.phrases import counted

T = TypeVar("T")
_BREAKS = re.compile("[\n\r\t\u2028\u2029]")
_ITEMS = 20
_CHARACTERS = 300
_CONTEXT_CHARACTERS = 60
SEE_ALL = "`diff --full` shows all"


def inline(text: str) -> str:
    """Spells out line breaks, so that a name or a cell cannot pass for another line of the diff."""
    return _BREAKS.sub(lambda found: ascii(found[0])[1:-1], text)


@dataclass(frozen=True)
class Bounds:
    """Shortens lists and texts, and says by how much. With `full` it shortens nothing."""

    full: bool = False

    def lines(self, items: Sequence[T], noun: str, word: Callable[[T], str], most: int = _ITEMS) -> list[str]:
        if self.full or len(items) <= most + 1:
            return list(map(word, items))
        return [*map(word, items[:most]), f"  … and {counted(len(items) - most, f'more {noun}')}; {SEE_ALL}"]

    def names(self, names: Sequence[str], most: int = _ITEMS) -> str:
        shown = names if self.full else names[:most]
        more = f" and {len(names) - len(shown):,} more" * (len(shown) < len(names))
        return ", ".join(self.text(name, 80) for name in shown) + more

    def text(self, text: str, most: int = _CHARACTERS) -> str:
        if self.full or len(text) <= most + 30:
            return inline(text)
        return f"{inline(text[:most])}… ({len(text) - most:,} more characters)"

    def difference(self, old: str, new: str, most: int = _CHARACTERS) -> tuple[str, str]:
        """Long texts start shortly before where they first differ."""
        shared = next((i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
        start = shared - _CONTEXT_CHARACTERS
        if not self.full and start > 0 and max(len(old), len(new)) > most:
            old, new = f"…{old[start:]}", f"…{new[start:]}"
        return self.text(old, most), self.text(new, most)
