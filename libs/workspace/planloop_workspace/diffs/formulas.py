"""Whether a formula still means what it did, once rows, columns and sheets have moved."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from planloop_workspace.diffs.alignment import Pairs
from planloop_workspace.diffs.matching import Match
from planloop_workspace.workbooks.areas import column_number

Span = tuple[int, int] | None
"""The first and last row or column. None is all of them."""
Reference = tuple[str, Span, Span]
"""A sheet, its rows and its columns."""
_CELL = r"\$?[A-Z]{1,3}\$?\d+"
_TOKEN = re.compile(
    rf'"[^"]*"|\[[^\]]*\]|(?<![\w.$])(?:(?P<sheet>\'(?:[^\']|\'\')+\'|[\w.]+)!)?'
    rf"(?P<area>{_CELL}(?::{_CELL})?|\$?[A-Z]{{1,3}}:\$?[A-Z]{{1,3}}|\$?\d+:\$?\d+)(?![\w(])"
)


def _split(formula: str, own_sheet: str) -> tuple[str, list[Reference]]:
    """The formula with a blank for each reference, and those references."""
    references: list[Reference] = []

    def take(found: re.Match[str]) -> str:
        if not (area := found["area"]):
            return found[0]
        rows = [int(row) for row in re.findall(r"\d+", area)]
        columns = [column_number(letters) - 1 for letters in re.findall("[A-Z]+", area)]
        sheet = found["sheet"].removeprefix("'").removesuffix("'").replace("''", "'") if found["sheet"] else own_sheet
        spans = [(min(places), max(places)) if places else None for places in (rows, columns)]
        references.append((sheet.casefold(), spans[0], spans[1]))
        return "\0"

    return _TOKEN.sub(take, formula), references


class _Axis:
    """The rows of a sheet, or its columns, in both versions."""

    def __init__(self, pairs: Pairs, used: Sequence[int]) -> None:
        self._pairs = pairs
        self._used = set(used)
        self._olds, self._news = sorted(pairs), sorted(pairs.values())
        self._known: dict[tuple[Span, Span], bool] = {}
        self._is_in_order = [pairs[old] for old in self._olds] == self._news

    def keeps(self, old: Span, new: Span) -> bool:
        """Whether both take in the same ones, of those that both versions have."""
        if old is None or new is None:
            return old == new
        if old[0] == old[1] and old[0] in self._used:
            return new[0] == new[1] == self._pairs.get(old[0])
        if (old, new) not in self._known:
            before = bisect_left(self._olds, old[0]), bisect_right(self._olds, old[1])
            after = bisect_left(self._news, new[0]), bisect_right(self._news, new[1])
            self._known[old, new] = (
                before == after
                if self._is_in_order
                else sorted(self._pairs[each] for each in self._olds[slice(*before)]) == self._news[slice(*after)]
            )
        return self._known[old, new]


class Formulas:
    def __init__(self, matches: Sequence[Match]) -> None:
        self._sheets = {
            match.old_title.casefold(): (
                match.new_title.casefold(),
                _Axis(match.rows, list(match.old.rows)),
                _Axis(match.columns, match.old.columns),
            )
            for match in matches
        }

    def are_same(self, match: Match, old: str, new: str) -> bool:
        (before, olds), (after, news) = _split(old, match.old_title), _split(new, match.new_title)
        return before == after and all(self._follow(olds, news))

    def _follow(self, olds: list[Reference], news: list[Reference]) -> Iterator[bool]:
        for old, new in zip(olds, news, strict=True):
            if old[0] in self._sheets:
                title, rows, columns = self._sheets[old[0]]
                yield title == new[0] and rows.keeps(old[1], new[1]) and columns.keeps(old[2], new[2])
            else:
                yield old == new
