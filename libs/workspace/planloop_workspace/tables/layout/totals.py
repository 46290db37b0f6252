"""Tells a total from a row of data that happens to be called Total."""

import itertools
import math
import re
from typing import Literal

from planloop_workspace.tables.layout.header import cell_kind

TOTAL = (
    r"(?:(?:grand|sub|overall)[- ]?)?totals?|sum|summe|zwischensumme|(?:ins)?gesamt(?:summe|ergebnis)?"
    r"|totale|totaal|totalt|summa|suma|soma|razem|total (?:général|general|geral)|sous-total|итого|合计|合計"
)
MAY_BE_TOTAL = re.compile("tota|sum|soma|gesamt|razem|итого|合")
"""A quick first test, for text in lower case."""
SUMMED_ROWS = 2000
_IS_TOTAL = re.compile(rf"\W*(?:{TOTAL})\W*", re.IGNORECASE)
_HAS_TOTAL = re.compile(rf"\b(?:{TOTAL})\b", re.IGNORECASE)
_NO_NAME = re.compile(r"(?i)(?:grand|sub|overall|zwischen|sous|totals|total g).*|.*[:=]")
_BALANCE = re.compile(
    r"(?i)\b(?:net|gross|profit|loss|balance|surplus|deficit|difference|result|margin|ebit(?:da)?|remaining|left"
    r"|operating income|saldo|gewinn|ergebnis|überschuss|résultat|solde)\b"
)
_STATISTIC = re.compile(r"(?:average|mean|median|count|min(?:imum)?|max(?:imum)?|mittelwert):?", re.IGNORECASE)
_NAMES_A_RATE = re.compile(r"(?i)\b(?:avg|average|mean|median|rate|ratio|share|margin)\b|%")
_STALE = 0.9
"""A typed total is often a little out of date, and is then still this share of the sum, or more."""

Verdict = Literal["total", "doubtful", "data"]


class Totals:
    """Is told of each row that is kept, and judges the others by those."""

    def __init__(self, kinds: dict[int, str], header: list[str]) -> None:
        self._averaged = {place for place, name in enumerate(header) if _NAMES_A_RATE.search(name)}
        self._kinds = kinds
        self._numeric = [place for place, kind in kinds.items() if kind == "number"]
        self._kept: list[list[str]] = []
        self._previous: list[str] = []
        self._sums: dict[tuple[int, str], list[float]] = {}
        self._totals: list[list[str]] = []
        self._starts = [0]
        """Where a group of rows may begin, as a count of those kept."""
        self.count = 0

    @property
    def expects_balance(self) -> bool:
        return bool(self._totals) and self.count <= SUMMED_ROWS

    def keep(self, cells: list[str]) -> None:
        self.count += 1
        self._previous = cells
        if self.count <= SUMMED_ROWS:
            self._kept.append(cells)

    def could_be_total(self, cells: list[str]) -> bool:
        """Whether it is anything but data in the middle of a long table, whatever stands around it."""
        label = label_of(cells)
        is_named = _HAS_TOTAL.search(label) if label else any(map(_IS_TOTAL.fullmatch, cells))
        return bool(is_named) and "number" in map(cell_kind, cells)

    def judge_first(self, cells: list[str], below: list[list[str]], *, is_all: bool) -> Verdict:
        """For a row above all others. `is_all` says that no more follow those `below` it."""
        if not _IS_TOTAL.fullmatch(label_of(cells) or "") or not self._amounts(cells):
            return "data"
        rows = [row for row in below if len(row) >= len(cells) and not self.could_be_total(row)]
        for place, mark, amount in self._amounts(cells) if len(rows) > 1 else ():
            rest = sum(_amount(row[place], mark) for row in rows)
            if _is_close(rest, amount) or (not is_all and 0 < rest < amount):
                return "total"
        return "doubtful"

    def judge(self, cells: list[str], *, last: bool, in_footer: bool, after_gap: bool) -> Verdict:
        """`last` says that only totals and notes can follow it."""
        verdict = self._verdict(cells, last, in_footer, after_gap) if self.count else "data"
        if verdict == "total":
            self._totals = [*self._totals[-20:], cells]
            self._starts = [0, *self._starts[-20:], self.count]
        return verdict

    def _verdict(self, cells: list[str], last: bool, in_footer: bool, after_gap: bool) -> Verdict:
        if "number" not in map(cell_kind, cells):
            return "data"
        lacks_text = any(kind != "number" and not any(cells[place : place + 1]) for place, kind in self._kinds.items())
        if (label := label_of(cells)) is None:
            labelled = [cell for cell in cells if cell_kind(cell) == "text"]
            if any(map(_IS_TOTAL.fullmatch, labelled)):
                is_total = self._adds_up(cells) or (lacks_text and len(labelled) == 2)
            else:
                is_total = last and not labelled and lacks_text and self.count > 1 and self._adds_up(cells)
            return "total" if is_total else "data"
        if _STATISTIC.fullmatch(label):
            return "total" if in_footer else "data"
        if self.expects_balance and (_BALANCE.search(label) or _HAS_TOTAL.search(label)) and self._balances(cells):
            return "total"
        is_indented = any(self._previous[: cells.index(label)]) and not any(cells[: cells.index(label)])
        if in_footer and (lacks_text or is_indented or (after_gap and _BALANCE.search(label))):
            return "total"
        if not _HAS_TOTAL.search(label):
            return "doubtful" if in_footer and _BALANCE.search(label) else "data"
        misplaced = lacks_text or self._kinds.get(cells.index(label), "text") != "text"
        return self._labelled(cells, label, last, misplaced, after_gap)

    def _labelled(self, cells: list[str], label: str, last: bool, misplaced: bool, after_gap: bool) -> Verdict:
        """For a row whose one piece of text has a word for total in it."""
        is_bare = bool(_IS_TOTAL.fullmatch(label))
        stands_out = after_gap or (label.isupper() and not any(map(str.isupper, self._previous)))
        if is_bare and (misplaced or _NO_NAME.fullmatch(label) or (last and (stands_out or self._is_near(cells)))):
            return "total"
        if misplaced and (last or label.lower().endswith("total")):
            return "total"
        # As a spreadsheet names the subtotal of a group: `North Total` under `North`.
        group = _HAS_TOTAL.sub("", label).strip(" -:").removeprefix("for ")
        if (group and group in self._previous) or (
            (self.count > 1 or is_bare or self._totals) and self._adds_up(cells)
        ):
            return "total"
        return "doubtful" if last or is_bare or self._totals else "data"

    def _amounts(self, cells: list[str]) -> list[tuple[int, str, float]]:
        """Each number that is not 0, with its place, as read with either decimal mark."""
        found = itertools.product((place for place in self._numeric if place < len(cells)), ".,")
        return [(place, mark, amount) for place, mark in found if (amount := _amount(cells[place], mark))]

    def _running(self, place: int, mark: str) -> list[float]:
        sums = self._sums.setdefault((place, mark), [0.0])
        for row in self._kept[len(sums) - 1 :]:
            sums.append(sums[-1] + _amount(row[place], mark))
        return sums

    def _adds_up(self, cells: list[str]) -> bool:
        """Whether one of its numbers is the sum of the column above it, from the top or from an earlier total."""
        return self.count <= SUMMED_ROWS and any(
            _is_close((sums := self._running(place, mark))[-1] - sums[start], amount)
            for place, mark, amount in self._amounts(cells)
            for start in self._starts
        )

    def _is_near(self, cells: list[str]) -> bool:
        """Whether it can be the sum of the rows above: with more that are not shown, or before the last were added."""
        for place, mark, amount in self._amounts(cells):
            sums = self._running(place, mark)
            has_both_signs = len({after > before for before, after in itertools.pairwise(sums) if after != before}) > 1
            is_large = abs(amount) >= _STALE * abs(sums[-1]) or (has_both_signs and self.count > SUMMED_ROWS)
            was_sum = any(_is_close(each, amount) for each in sums[2:])
            if (is_large or was_sum or place in self._averaged or "%" in cells[place]) and mark == _likely_mark(
                [row[place] for row in (*self._kept[:50], cells)]
            ):
                return True
        return not self._amounts(cells)

    def _balances(self, cells: list[str]) -> bool:
        """Whether it is an earlier total, plus or less another, or the rows since the last."""
        for place, mark, amount in self._amounts(cells):
            sums = self._running(place, mark)
            totals = [_amount(row[place], mark) for row in self._totals if place < len(row)]
            pairs = [
                *itertools.combinations(totals, 2),
                *((total, sums[-1] - sums[self._starts[-1]]) for total in totals[-1:]),
            ]
            if any(_is_close(abs(one + sign * other), abs(amount)) for one, other in pairs for sign in (1, -1)):
                return True
        return False


def is_summary(label: str) -> bool:
    """Whether it is a name for a figure that follows a total, such as `Net income` or `Average`."""
    return bool(_BALANCE.search(label) or _STATISTIC.fullmatch(label))


def label_of(cells: list[str]) -> str | None:
    """The one piece of text in a row that otherwise holds only numbers."""
    words = {cell for cell in cells if cell_kind(cell) in ("text", "date") and cell.strip("-")}
    return words.pop() if len(words) == 1 else None


def _likely_mark(cells: list[str]) -> str:
    return "," if any(re.search(r",\d\d?(?!\d)|\.\d{3}\.", cell) for cell in cells) else "."


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, abs_tol=0.011)


def _amount(cell: str, mark: str) -> float:
    if clock := re.fullmatch(r"(\d+):(\d\d)(?::(\d\d))?", cell):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3] or 0)
    try:
        amount = float(re.sub(f"[^0-9{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return 0.0
    return -amount if re.search(r"^\D*[-(\u2212]|-$", cell) else amount
