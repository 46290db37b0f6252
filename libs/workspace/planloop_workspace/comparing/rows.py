"""Pairs the rows of two tables: by key, by references inside text, and then by names, amounts and dates."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import product
from typing import NamedTuple

from planloop_workspace.comparing.columns import Layout, Link, keys_of
from planloop_workspace.comparing.names import INSIDE, NEAR, PARTLY, SAME, UNLIKE, likeness, phrases_of, pieces_of
from planloop_workspace.comparing.sides import Column
from planloop_workspace.diffs.alignment import pair_equal
from planloop_workspace.editing.row_matching import match_rows

_LEAST_REFERENCE = 3
_NAME_VARIETY = 0.2
_COMMON = 50
"""A clue that more rows than this have leads nowhere."""
_CANDIDATES = 8


class Pair(NamedTuple):
    first: int
    second: int
    how: str
    is_doubtful: bool = False


def pair_rows(layout: Layout) -> list[Pair]:
    """In tables that are not versions of one, a row can have several partners, as an invoice has payments."""
    pairing = _Pairing(layout)
    if layout.are_versions:
        pairing.by_equality(layout.links, layout.key)
    if layout.key:
        pairing.by_equality(layout.key, layout.key)
        if not layout.are_versions:
            pairing.by_repeated_key()
    if not (layout.are_versions and layout.key and any(link.overlap for link in layout.key)):
        pairing.by_reference()
    pairing.by_likeness()
    # A name may have been changed, where a new number is a new row.
    is_numbered = any(any(map(str.isdigit, cell)) for link in layout.key for cell in link.first.plain)
    if layout.are_versions and len(layout.key) < 2 and not is_numbered:
        pairing.by_shared_cells()
    return sorted(pairing.pairs)


class _Pairing:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._amount = layout.amount
        self._free = [dict.fromkeys(range(side.size)) for side in (layout.first, layout.second)]
        self.pairs: list[Pair] = []

    def _add(self, pair: Pair) -> None:
        self.pairs.append(pair)
        self._free[0].pop(pair.first, None)
        self._free[1].pop(pair.second, None)

    def _free_rows(self, links: list[Link], side: int) -> dict[int, tuple[str, ...]]:
        rows = keys_of(links, side)
        return {index: rows[index] for index in self._free[side] if any(rows[index])}

    def by_equality(self, links: list[Link], key: list[Link]) -> None:
        ours, theirs = self._free_rows(links, 0), self._free_rows(links, 1)
        firsts, seconds = list(ours), list(theirs)
        counts = Counter(ours.values()), Counter(theirs.values())
        for i, j in pair_equal(list(ours.values()), list(theirs.values())).items():
            repeats = [count[ours[firsts[i]]] > 1 for count in counts]
            if links != self._layout.links and (any(repeats) if self._layout.are_versions else all(repeats)):
                self._add(Pair(firsts[i], seconds[j], f"a repeated {_names(key)}", is_doubtful=True))
            else:
                self._add(Pair(firsts[i], seconds[j], _names(key) or "all cells"))

    def by_repeated_key(self) -> None:
        key = self._layout.key
        for side in (0, 1):
            others = keys_of(key, 1 - side)
            counts, places = Counter(others), {cells: index for index, cells in enumerate(others)}
            for index, cells in self._free_rows(key, side).items():
                if counts[cells] == 1:
                    i, j = (places[cells], index) if side else (index, places[cells])
                    self._add(Pair(i, j, _names(key)))

    def by_reference(self) -> None:
        layout = self._layout
        for side, (own, other) in enumerate(((layout.first, layout.second), (layout.second, layout.first))):
            found = [column for column in own.columns if _holds_references(column, column is own.columns[0])]
            for column in [layout.reference] if layout.reference else [*found, *(link[side] for link in layout.key)]:
                if column in own.columns:
                    for text in (each for each in other.columns if each.holds_text):
                        self._find_references(side, column, text)

    def _find_references(self, side: int, column: Column, text: Column) -> None:
        holders: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index, cell in enumerate(column.shown):
            if len("".join(pieces := pieces_of(cell))) >= _LEAST_REFERENCE:
                holders[pieces].append(index)
        for other in list(self._free[1 - side]):
            found = [phrase for phrase in phrases_of(text.shown[other]) if phrase in holders]
            # `INV-12-2` holds `INV-12` too.
            longest = [one for one in found if not any(one != each and each[: len(one)] == one for each in found)]
            for phrase, index in ((each, row) for each in sorted(longest) for row in holders[each][:_CANDIDATES]):
                i, j = (other, index) if side else (index, other)
                # Bare digits may be any figure in the text, and bare words any mention.
                is_weak = len(set(map(str.isdigit, phrase))) == 1 and not self._amounts_agree(i, j)
                self._add(Pair(i, j, f"{column.name} inside {text.name}", is_weak or len(holders[phrase]) > 1))

    def by_likeness(self) -> None:
        layout = self._layout
        is_keyed = layout.are_versions and bool(layout.key)
        if layout.are_versions or (layout.key and not self._amount):
            names = [link for link in layout.key or layout.links if all(map(_holds_names, link))]
        else:
            sides = (filter(_holds_names, side.columns) for side in (layout.first, layout.second))
            names = list(map(Link._make, product(*sides)))
        amount = None if is_keyed else self._amount
        ranked: list[tuple[tuple[bool, bool, int], int, int, int]] = []
        rest_of_key = [link for link in layout.key if link not in names] if is_keyed else []
        for i, j in self._candidates(names, amount):
            if any(link.first.folded[i] != link.second.folded[j] for link in rest_of_key):
                continue
            likenesses = [likeness(link.first.shown[i], link.second.shown[j]) for link in names]
            alike = (min if is_keyed else max)(likenesses, default=UNLIKE)
            agrees = bool(amount) and self._amounts_agree(i, j)
            if agrees or alike >= NEAR:
                ranked.append(((agrees and alike >= PARTLY, agrees, alike), self._days_between(i, j), i, j))
        rivals = Counter((side, index, rank) for rank, _, *rows in ranked for side, index in enumerate(rows))
        for rank, days, i, j in sorted(ranked, key=lambda each: ([-part for part in each[0]], *each[1:])):
            if i in self._free[0] and j in self._free[1]:
                _, agrees, alike = rank
                is_alone = rivals[0, i, rank] == rivals[1, j, rank] == 1
                is_sure = (agrees and alike >= INSIDE) or (alike == SAME and not amount)
                name = "name" if alike == SAME else "a like name" if alike else ""
                how = " and ".join(filter(None, (name, "amount" * agrees, "date" * (days == 0))))
                how += "" if is_alone else ", among several"
                self._add(Pair(i, j, how, not (is_sure and is_alone)))

    def _candidates(self, names: list[Link], amount: Link | None) -> Iterator[tuple[int, int]]:
        """The free rows that share most clues, so that not every row is held against every other."""

        def clues(side: int, index: int) -> set[object]:
            words = {word for link in names for word in pieces_of(link[side].shown[index])}
            figure = amount[side].amounts[index] if amount else None
            own: set[object] = {*words, *(word[:3] for word in words), *(word[-3:] for word in words)}
            return own | {(abs(figure), word) for word in ("", *words)} if figure else own

        holders: dict[object, list[int]] = defaultdict(list)
        for j in self._free[1]:
            for clue in clues(1, j):
                holders[clue].append(j)
        for i in self._free[0]:
            shared: Counter[int] = Counter()
            for clue in clues(0, i):
                if len(rows := holders.get(clue, [])) <= _COMMON:
                    shared.update(dict.fromkeys(rows, _COMMON if isinstance(clue, tuple) else 1))
            yield from ((i, j) for j in sorted(shared, key=lambda j: (-shared[j], j))[:_CANDIDATES])

    def by_shared_cells(self) -> None:
        ours, theirs = (list(self._free_rows(self._layout.links, side).items()) for side in (0, 1))
        found = match_rows([cells for _, cells in ours], [cells for _, cells in theirs])
        for (j, cells), at in zip(theirs, found, strict=True):
            if at is not None and 2 * sum(a == b != "" for a, b in zip(ours[at][1], cells, strict=True)) > len(cells):
                self._add(Pair(ours[at][0], j, "most cells", is_doubtful=True))

    def _amounts_agree(self, i: int, j: int) -> bool:
        if not self._amount:
            return False
        one, other = self._amount.first.amounts[i], self._amount.second.amounts[j]
        return one is not None and other is not None and abs(one) == abs(other)

    def _days_between(self, i: int, j: int) -> int:
        days = [
            next((value.toordinal() for column in side.columns if isinstance(value := column.values[at], date)), None)
            for side, at in ((self._layout.first, i), (self._layout.second, j))
        ]
        return date.max.toordinal() if days[0] is None or days[1] is None else abs(days[0] - days[1])


def _names(links: list[Link]) -> str:
    return ", ".join(link.name for link in links)


def _holds_names(column: Column) -> bool:
    return column.holds_text and column.variety >= _NAME_VARIETY


def _holds_references(column: Column, is_leading: bool) -> bool:
    has_digits = all(any(map(str.isdigit, cell)) for cell in column.shown if cell)
    return has_digits and column.variety >= 0.8 and (column.holds_text or (is_leading and column.kind == "number"))
