"""Two tables as one, side by side, with each row's status."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal

from planloop_contracts.base import PlanloopError
from planloop_workspace.comparing.columns import Layout, Link, lay_out
from planloop_workspace.comparing.rows import Pair, pair_rows
from planloop_workspace.comparing.sides import Column, heading_of, read_side
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.model import Conventions, ResultKind

Source = tuple[str, bytes | TypedTable]
"""A file's name and content, or what to call a step's table and that table."""
STATUSES = CHANGED, ONLY_FIRST, ONLY_SECOND, DOUBTFUL, MATCHED = (
    "changed",
    "only in first",
    "only in second",
    "doubtful",
    "matched",
)


@dataclass(frozen=True)
class Comparison:
    table: TypedTable
    """Its first two columns are each row's status and a note. The rows are in the order of `STATUSES`."""
    sizes: tuple[int, int]
    are_versions: bool
    matched_by: list[str]
    compared: list[str]
    unshared: tuple[list[str], list[str]]
    """The columns that only the first has, and only the second."""
    warnings: list[str]
    notes: list[str]


@dataclass(frozen=True)
class _Row:
    status: str
    note: str
    first: int | None
    second: int | None


def compare(first: Source, second: Source, key: str | None, conventions: Conventions) -> Comparison:
    one, other = read_side(*first, conventions), read_side(*second, conventions)
    layout = lay_out(one, other, key)
    pairs = pair_rows(layout)
    if not (pairs or layout.links) and one.size and other.size:
        has = "; ".join(f"{side.name} has {', '.join(c.name for c in side.columns)}" for side in (one, other))
        raise PlanloopError("no_match", f"the tables share no column, value or reference ({has}); set key to a=b")
    differences = _differences(layout, pairs)
    rows = [_paired_row(layout, pair, differences) for pair in pairs]
    rows += [_Row(ONLY_FIRST, "", i, None) for i in sorted(set(range(one.size)) - {pair.first for pair in pairs})]
    rows += [_Row(ONLY_SECOND, "", None, j) for j in sorted(set(range(other.size)) - {pair.second for pair in pairs})]
    rows.sort(key=lambda row: STATUSES.index(row.status))
    unread = [
        column.problem
        for link, notes in differences.items()
        for column in link
        if column.problem and notes and not all(each.problem for each in link)
    ]
    linked = {column for link in layout.links for column in link}
    unshared = [[column.name for column in side.columns if column not in linked] for side in (one, other)]
    return Comparison(
        _side_by_side(layout, rows),
        (one.size, other.size),
        layout.are_versions,
        [how for how, _ in Counter(pair.how for pair in pairs if not pair.is_doubtful).most_common()],
        [link.name for link in differences],
        (unshared[0], unshared[1]),
        [*one.warnings, *other.warnings, *unread],
        [*one.notes, *other.notes],
    )


def _differences(layout: Layout, pairs: list[Pair]) -> dict[Link, dict[Pair, str]]:
    """For each column that is compared, the pairs that differ in it, and how."""
    found = {}
    for link in (link for link in layout.links if link not in layout.key):
        if link == layout.amount and not layout.are_versions:
            found[link] = _unsettled(link, pairs)
            continue
        notes = {pair: _change(link, pair) for pair in pairs if not _are_equal(link, pair.first, pair.second)}
        # An invoice and its payment have dates and descriptions of their own.
        is_own = link.holds_dates or (not link.holds_amounts and 2 * len(notes) > len(pairs))
        if layout.are_versions or not is_own:
            found[link] = notes
    return found


def _are_equal(link: Link, i: int, j: int) -> bool:
    return link.first.plain[i] == link.second.plain[j] or link.first.shown[i] == link.second.shown[j]


def _change(link: Link, pair: Pair) -> str:
    old, new = link.first.shown[pair.first], link.second.shown[pair.second]
    return f"{link.first.name}: {old or '(empty)'} → {new or '(empty)'}"


def _unsettled(link: Link, pairs: list[Pair]) -> dict[Pair, str]:
    """Rows that share a partner are added up. Signs may be the other way round, if most of them are."""
    ours, theirs = ([amount or Decimal() for amount in column.amounts] for column in link)
    sign = -1 if 2 * sum(ours[pair.first] * theirs[pair.second] < 0 for pair in pairs) > len(pairs) else 1
    sharing: dict[tuple[int, int], list[Pair]] = defaultdict(list)
    for pair in pairs:
        sharing[0, pair.first].append(pair)
        sharing[1, pair.second].append(pair)
    notes = {}
    for pair in pairs:
        group = max(sharing[0, pair.first], sharing[1, pair.second], key=len)
        one, other = sum(ours[i] for i in {p.first for p in group}), sum(theirs[j] for j in {p.second for p in group})
        if one != sign * other:
            summed = f"{link.first.name}: {one:f} → {other:f} over {len(group)} rows"
            notes[pair] = summed if group[1:] else _change(link, pair)
    return notes


def _paired_row(layout: Layout, pair: Pair, differences: dict[Link, dict[Pair, str]]) -> _Row:
    notes = [each[pair] for each in differences.values() if pair in each]
    status = DOUBTFUL if pair.is_doubtful else CHANGED if notes else MATCHED
    if pair.is_doubtful or not (layout.key or layout.are_versions):
        notes.append(f"paired by {pair.how}")
    return _Row(status, "; ".join(notes), pair.first, pair.second)


def _side_by_side(layout: Layout, rows: list[_Row]) -> TypedTable:
    """Two columns of one name become one where no pair of rows differs in them."""
    pairs = [(row.first, row.second) for row in rows if row.first is not None and row.second is not None]

    def is_same(link: Link, i: int, j: int) -> bool:
        return link.first.folded[i] == link.second.folded[j] if link in layout.key else _are_equal(link, i, j)

    merged = {
        link.first: link.second
        for link in layout.links
        if (link.is_namesake or len(layout.first.columns) == 1) and all(is_same(link, *pair) for pair in pairs)
    }
    sources: list[tuple[Column | None, Column | None]] = [(each, merged.get(each)) for each in layout.first.columns]
    sources += [(None, each) for each in layout.second.columns if each not in merged.values()]
    titles = ["status", "note", *(next(filter(None, source)).name for source in sources)]
    taken = Counter(map(heading_of, titles))
    names = titles[:2]
    kinds: list[ResultKind] = ["text", "text"]
    cells = [[row.status, row.note] for row in rows]
    for title, (one, other) in zip(titles[2:], sources, strict=True):
        ending = "_both" if one and other else "_first" if one else "_second"
        names.append(title + ending * (taken[heading_of(title)] > 1))
        own = {column.kind for column in (one, other) if column and any(column.plain)}
        kind: ResultKind = own.pop() if len(own) == 1 else "text"
        kinds.append(kind)
        for row, line in zip(rows, cells, strict=True):
            column, at = (one, row.first) if one and row.first is not None else (other, row.second)
            line.append((column.shown if kind == "text" else column.plain)[at] if column and at is not None else "")
    return TypedTable(columns=names, kinds=kinds, rows=cells)
