"""Finds which columns of two tables hold the same thing, and which of them tell the rows apart."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

from planloop_contracts.base import PlanloopError
from planloop_workspace.comparing.sides import Column, Side
from planloop_workspace.diffs.alignment import pair_equal

_LEAST_OVERLAP = 0.3
_KEY_VARIETY = 0.9
_KEY_CANDIDATES = 6


class Link(NamedTuple):
    """A column of the first table, and its counterpart in the second."""

    first: Column
    second: Column

    @property
    def is_namesake(self) -> bool:
        return self.first.heading == self.second.heading

    @property
    def name(self) -> str:
        return self.first.name if self.is_namesake else f"{self.first.name} = {self.second.name}"

    @property
    def holds_amounts(self) -> bool:
        return self.first.holds_amounts and self.second.holds_amounts

    @property
    def holds_dates(self) -> bool:
        return any(column.kind in ("date", "timestamp") or column.problem for column in self)

    @property
    def overlap(self) -> float:
        """The share of the less varied column's values that the other has too. A bank turns the signs of amounts."""
        one, other = ({cell.removeprefix("-") for cell in column.folded} - {""} for column in self)
        return len(one & other) / max(min(len(one), len(other)), 1)


@dataclass
class Layout:
    first: Side
    second: Side
    links: list[Link]
    key: list[Link]
    are_versions: bool
    """They have nearly the same headings."""
    reference: Column | None = None
    """A key that was given, and that the other table has no column for."""

    @property
    def amount(self) -> Link | None:
        amounts = (link for link in self.links if link.holds_amounts and link not in self.key)
        return max(amounts, key=lambda link: min(column.variety for column in link), default=None)


def lay_out(first: Side, second: Side, key: str | None) -> Layout:
    pairs = pair_equal(*([column.heading for column in side.columns] for side in (first, second)))
    links = [Link(first.columns[i], second.columns[j]) for i, j in sorted(pairs.items())]
    narrower, wider = sorted((len(first.columns), len(second.columns)))
    are_versions = len(links) == narrower > wider / 2 or 4 * len(links) >= 3 * wider or wider == 1
    layout = Layout(first, second, links, [], are_versions)
    others = [link for link in map(Link._make, product(first.columns, second.columns)) if _is_free(link, links)]
    for overlap, link in sorted(((link.overlap, link) for link in others), key=lambda each: -each[0]):
        if (overlap >= _LEAST_OVERLAP or wider == 1) and _is_free(link, links):
            links.append(link)
    if key and key.strip():
        for name in [key] if first.column(key) or second.column(key) else key.split(","):
            _add_key(layout, name.strip())
    else:
        layout.key = _found_key(layout)
    # Serial numbers overlap with any small figures by chance.
    layout.links = [link for link in layout.links if link in layout.key or not _is_serial(layout, link)]
    return layout


def keys_of(links: list[Link], side: int) -> list[tuple[str, ...]]:
    """For each row of the first table (0) or the second (1)."""
    return list(zip(*(link[side].folded for link in links), strict=True))


def _is_free(link: Link, links: list[Link]) -> bool:
    return not any(link.first is other.first or link.second is other.second for other in links)


def _is_serial(layout: Layout, link: Link) -> bool:
    is_leading = link.first is layout.first.columns[0] or link.second is layout.second.columns[0]
    is_whole = link.holds_amounts and not any("." in cell for column in link for cell in column.plain)
    return is_leading and is_whole and not link.is_namesake


def _add_key(layout: Layout, name: str) -> None:
    left, sign, right = name.partition("=")
    one, other = layout.first.column(left), layout.second.column(right if sign else left)
    if not (one and other if sign else one or other):
        has = (f"{s.name} has {', '.join(c.name for c in s.columns)}" for s in (layout.first, layout.second))
        raise PlanloopError("bad_arguments", f"key: there is no column {name!r} ({'; '.join(has)})")
    if one and other:
        link = Link(one, other)
        layout.links = [link, *(each for each in layout.links if _is_free(each, [link]))]
        layout.key.append(link)
    elif linked := [link for link in layout.links if one is link.first or other is link.second]:
        layout.key += linked
    else:
        layout.reference = one or other


def _found_key(layout: Layout) -> list[Link]:
    """One column if there is one, or in two versions as many as three. Figures count only where they lead a table."""
    first, second = layout.first, layout.second
    leading = first.columns[0], second.columns[0]

    def may_identify(link: Link) -> bool:
        if link.holds_amounts:
            return any(column in leading for column in link) and not any("." in cell for cell in link.first.plain)
        return layout.are_versions or not link.holds_dates

    def is_key(links: list[Link]) -> bool:
        one, other = ({key for key in keys_of(links, side) if any(key)} for side in (0, 1))
        varieties = len(one) / max(first.size, 1), len(other) / max(second.size, 1)
        is_leading = links == [leading] and links[0].is_namesake and not links[0].holds_dates
        if not layout.are_versions:
            return max(varieties) == 1 and (is_leading or links[0].overlap >= _LEAST_OVERLAP)
        # A row that was entered twice does not make its key any less of one.
        rows = (len(set(keys_of(layout.links, side))) for side in (0, 1))
        is_varied = all(len(keys) >= _KEY_VARIETY * count for keys, count in zip((one, other), rows, strict=True))
        return is_varied and (is_leading or len(one & other) >= _LEAST_OVERLAP * min(len(one), len(other)))

    candidates = list(filter(may_identify, layout.links))
    groups = [[link] for link in candidates if not link.holds_dates or link == leading]
    if layout.are_versions:
        groups += [list(group) for size in (2, 3) for group in combinations(candidates[:_KEY_CANDIDATES], size)]
    else:
        groups.sort(key=lambda group: (_is_serial(layout, group[0]), -min(column.variety for column in group[0])))
    return next(filter(is_key, groups), [])
