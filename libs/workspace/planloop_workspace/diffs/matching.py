"""Finds which sheets, columns and rows of two versions of a table are the same ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from planloop_workspace.diffs.alignment import Pairs, gaps, pair_equal, pair_unique, unpaired
from planloop_workspace.diffs.sheets import Place, Sheet

_SAMPLED_ROWS = 2000
_COMPARED_COLUMNS = 50
_KEY_COLUMNS = 5
_LOOK_AHEAD = 20


@dataclass
class Match:
    old_title: str
    new_title: str
    old: Sheet
    new: Sheet
    columns: Pairs
    rows: Pairs
    """By their numbers."""

    @cached_property
    def old_rows(self) -> Pairs:
        return {new: old for old, new in self.rows.items()}

    @cached_property
    def old_columns(self) -> Pairs:
        return {new: old for old, new in self.columns.items()}

    def place_of(self, old: Place) -> Place | None:
        """Where a cell is now, unless its row or column is gone."""
        row, column = self.rows.get(old[0]), self.columns.get(old[1])
        return None if row is None or column is None else (row, column)


def match_sheets(old: Mapping[str, Sheet], new: Mapping[str, Sheet]) -> list[Match]:
    """A sheet under a new name is the old one if it holds mostly the same values."""
    titles = {title: title for title in old if title in new}
    added = {title: _values(sheet) for title, sheet in new.items() if title not in old}
    for title in (title for title in old if title not in new):
        values = _values(old[title])
        if renamed := [other for other, its in added.items() if values == its or _overlap(values, its) > 0.5]:
            titles[title] = max(renamed, key=lambda other: _overlap(values, added[other]))
            del added[titles[title]]
    matches = []
    for before, after in ((title, titles[title]) for title in old if title in titles):
        columns = _match_columns(old[before], new[after])
        rows = _match_rows(old[before], new[after], columns)
        matches.append(Match(before, after, old[before], new[after], columns, rows))
    return matches


def _values(sheet: Sheet, column: int | None = None) -> Counter[str]:
    rows = islice(sheet.rows.values(), _SAMPLED_ROWS)
    return Counter(filter(None, (c for row in rows for c in (row if column is None else row[column : column + 1]))))


def _overlap(one: Counter[str], other: Counter[str]) -> float:
    return (one & other).total() / max(one.total(), other.total(), 1)


def _match_columns(old: Sheet, new: Sheet) -> Pairs:
    """By their headings, then by their values, then by their places."""
    olds, news = old.columns, new.columns
    headings = [old.heading(c) or ("old", c) for c in olds], [new.heading(c) or ("new", c) for c in news]
    pairs = pair_equal(*headings)
    left, right = (side[:_COMPARED_COLUMNS] for side in unpaired(pairs, len(olds), len(news)))
    before, after = {i: _values(old, olds[i]) for i in left}, {j: _values(new, news[j]) for j in right}
    likeness = sorted((-_overlap(before[i], after[j]), abs(i - j), i, j) for i in left for j in right)
    for negated, _, i, j in likeness:
        if -negated >= 0.5 and i not in pairs and j not in pairs.values():
            pairs[i] = j
    for left, right in list(gaps(pairs, len(olds), len(news))):
        for i, j in zip(left, right, strict=False):
            names = old.heading(olds[i]).strip('" ').casefold(), new.heading(news[j]).strip('" ').casefold()
            if len(left) == len(right) and (names[0] == names[1] or not all(names) or len(olds) == 1):
                pairs[i] = j
    return {olds[i]: news[j] for i, j in pairs.items()}


def _match_rows(old: Sheet, new: Sheet, columns: Pairs) -> Pairs:
    """Equal rows first. A changed row is known by a value that only it has, or else by its place."""
    if not columns:
        return {}
    before, after = _constants(old, list(columns)), _constants(new, list(columns.values()))
    pairs = pair_equal(before, after)
    left, right = unpaired(pairs, len(before), len(after))
    if left and right:
        loose, looser = {i: _loosely(before[i]) for i in left}, {j: _loosely(after[j]) for j in right}
        pairs |= pair_unique(loose, looser)
        variety = [len({row[c] for row in before[:_SAMPLED_ROWS]}) for c in range(len(columns))]
        for c in sorted(range(len(columns)), key=lambda c: -variety[c])[:_KEY_COLUMNS]:
            taken = set(pairs.values())
            keys = {i: row[c] for i, row in loose.items() if i not in pairs and row[c] not in ("", "=")}
            found = pair_unique(keys, {j: row[c] for j, row in looser.items() if j not in taken})
            is_key = variety[c] >= 0.9 * min(len(before), _SAMPLED_ROWS) and c == variety.index(max(variety))
            pairs |= {i: j for i, j in found.items() if is_key or _are_alike(loose[i], looser[j])}
        for left, right in list(gaps(pairs, len(before), len(after))):
            start = 0
            for i in left:
                ahead = enumerate(right[start : start + _LOOK_AHEAD], start)
                if (k := next((k for k, j in ahead if _are_alike(loose[i], looser[j])), None)) is not None:
                    pairs[i], start = right[k], k + 1
            if len(left) == len(right) == 1 and sum(map(bool, loose[left[0]])) == 1:
                pairs[left[0]] = right[0]
    olds, news = list(old.rows), list(new.rows)
    return {olds[i]: news[j] for i, j in sorted(pairs.items())}


def _constants(sheet: Sheet, columns: list[int]) -> list[tuple[str, ...]]:
    """Formulas count as alike, since their text and their results change when rows move."""
    formulas = sheet.formulas
    return [tuple("=" if (row, c) in formulas else sheet.cell(row, c) for c in columns) for row in sheet.rows]


def _loosely(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(cell.strip('" ').casefold() for cell in cells)


def _are_alike(one: Sequence[str], other: Sequence[str]) -> bool:
    filled = [a == b for a, b in zip(one, other, strict=True) if (a or b) and "=" not in (a, b)]
    return 2 * sum(filled) >= len(filled)
