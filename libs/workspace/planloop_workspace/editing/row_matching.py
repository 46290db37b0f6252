"""Finds which row of a file each row of a table once was, from their cells."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

Row = tuple[str, ...]
_CANDIDATES = 4


def match_rows(old: Sequence[Row], new: Sequence[Row]) -> list[int | None]:
    """For each new row the index of an old one, or None. Both have the same columns."""
    matcher = _Matcher(old, new)
    if old and new and old[0]:
        matcher.by_columns(range(len(old[0])))
        matcher.by_unchanged_columns()
        matcher.by_likeness()
    matcher.by_position()
    return matcher.found


class _Matcher:
    def __init__(self, old: Sequence[Row], new: Sequence[Row]) -> None:
        self._old, self._new = old, new
        self._free = dict.fromkeys(range(len(old)))
        self.found: list[int | None] = [None] * len(new)

    def _open(self) -> list[int]:
        return [index for index, found in enumerate(self.found) if found is None] if self._free else []

    def _pair(self, new: int, old: int) -> None:
        self.found[new] = old
        del self._free[old]

    def by_columns(self, columns: Sequence[int]) -> None:
        """Rows that are equal in these pair off in their order."""
        waiting: dict[Row, deque[int]] = defaultdict(deque)
        for index in self._free:
            waiting[tuple(self._old[index][column] for column in columns)].append(index)
        for index in self._open():
            if equal := waiting.get(tuple(self._new[index][column] for column in columns)):
                self._pair(index, equal.popleft())

    def by_unchanged_columns(self) -> None:
        """The usual case: some columns were calculated anew, and the others tell the rows apart."""
        if not (rest := self._open()):
            return
        if len(self._old) == len(self._new):
            kept = [c for c in range(len(self._old[0])) if all(self._new[i][c] == self._old[i][c] for i in rest)]
            in_place = all(index in self._free for index in rest)
            if in_place and len({tuple(self._old[i][c] for c in kept) for i in rest}) == len(rest):
                for index in rest:
                    self._pair(index, index)
                return
        unchanged = [
            column
            for column in range(len(self._old[0]))
            if Counter(self._new[i][column] for i in rest) <= Counter(self._old[i][column] for i in self._free)
        ]
        is_key = len({tuple(row[column] for column in unchanged) for row in self._old}) == len(self._old)
        if unchanged and (is_key or 2 * len(unchanged) >= len(self._old[0])):
            self.by_columns(unchanged)

    def by_likeness(self) -> None:
        """Rows that share half of their cells, or a value that no other row has. Rare values count for more."""
        if not (rest := self._open()):
            return
        times = Counter(cell for row in self._old for cell in enumerate(row))
        holders: dict[tuple[int, str], list[int]] = defaultdict(list)
        for index in self._free:
            for cell in enumerate(self._old[index]):
                holders[cell].append(index)
        pairs = []
        for index in rest:
            filled = [cell for cell in enumerate(self._new[index]) if cell[1]]
            rarest = sorted((cell for cell in filled if cell in holders), key=times.__getitem__)[:_CANDIDATES]
            for other in {other for cell in rarest for other in holders[cell][:_CANDIDATES]}:
                shared = [times[cell] for cell in filled if self._old[other][cell[0]] == cell[1]]
                if min(shared) == 1 or 2 * len(shared) >= len(self._new[index]):
                    pairs.append((-sum(1 / count for count in shared), abs(index - other), index, other))
        for *_, index, other in sorted(pairs):
            if self.found[index] is None and other in self._free:
                self._pair(index, other)

    def by_position(self) -> None:
        """A row that stands where one went was typed over it."""
        previous: int | None = -1
        for index in range(len(self.found)):
            if self.found[index] is None and previous is not None and previous + 1 in self._free:
                self._pair(index, previous + 1)
            previous = self.found[index]
