"""Finds the tables that share a sheet or a file, side by side or one below another."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from planloop_workspace.tables.layout.header import cell_kind, is_heading, is_sequence, usual_kinds
from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.quoting import spelled
from planloop_workspace.tables.source import Row, Source
from planloop_workspace.tables.values.column import MISSING

_CONTINUES = re.compile(r"(?i)\b(page|seite) \d|\bcontinued\b|\bcont(\.|'d)")
_MAX_TITLE = 60
_MAX_TABLES = 200


@dataclass
class _Block:
    rows: list[Row]
    """An empty one stands for a gap."""
    columns: Collection[int] | None = None
    """Set where the rows were cut. The others are blank."""

    @property
    def wide(self) -> list[Row]:
        return [row for row in self.rows if len(_filled(row)) > 1]

    @property
    def title(self) -> str:
        above = itertools.takewhile(lambda row: len(_filled(row)) < 2, self.rows)
        lines = [" ".join(cell.split()).rstrip(":") for row in above for cell in _filled(row)]
        return lines[-1] if lines and len(lines[-1]) <= _MAX_TITLE else ""


def tables_of(source: Source, taken: Collection[str] = ()) -> list[Source]:
    """The main one comes first, and keeps the source's name. The others get names that are not `taken`."""
    blocks = _split(_Block(list(source.rows)))
    if len(blocks) == 1:
        return [_narrowed(source, blocks[0])]
    main = main_table([block.wide for block in blocks])
    names = {name.lower() for name in (*taken, "t", source.part)}
    tables = []
    for number, block in enumerate(blocks, 1):
        choices = (block.title, *(f"{source.part or 'table'}_{n}" for n in range(number, number + len(names) + 1)))
        title = next(name for name in choices if name and name.lower() not in names)
        names.add(title.lower())
        first, last = block.rows[0][0], block.rows[-1][0]
        oddities = {at: what for at, what in source.oddities.items() if first <= at[0] <= last}
        part = source.part if number == main + 1 and source.part else title
        tables.append(
            replace(_narrowed(source, block), part=part, title=title, oddities=oddities, remarks=[*source.remarks])
        )
    tables.insert(0, tables.pop(main))
    where = f"the sheet {source.sheet!r} of {source.name}" if source.sheet else source.name
    tables[0].remarks.append(several_tables(where, [table.title for table in tables]))
    return tables


def several_tables(where: str, names: Sequence[str]) -> Remark:
    first, *others = map(spelled, names)
    listed = ", ".join(others[:20]) + ", …" * (len(others) > 20)
    text = f"There are {len(names)} tables in {where}: read {first}, and not {listed}. Each can be queried by its name."
    return Remark(text=text)


def main_table(tables: Sequence[Sequence[Row]]) -> int:
    """The first, unless that is a summary or a list of particulars above a larger table with other columns."""
    sizes = [sum(len(_filled(row)) for row in rows) for rows in tables]
    headers = [_filled(rows[0]) if rows else [] for rows in tables]
    largest = sizes.index(max(sizes))
    for index, header in enumerate(headers):
        share = 1 if len(header) <= 2 < len(headers[largest]) else 0.5
        if header[1:] == headers[largest][1:] or sizes[index] >= share * sizes[largest]:
            return index
    return largest


def _narrowed(source: Source, block: _Block) -> Source:
    """A sheet's rows become equally wide, and each run of empty columns shrinks to one."""
    if source.sheet is None and block.columns is None:
        return replace(source, rows=block.rows)
    used = _used_columns(block.rows)
    positions = sorted(used | {position - 1 for position in used if position})
    if len(positions) == max(positions, default=-1) + 1:
        rows = [
            (place, (cells + [""] * (len(positions) - len(cells)))[: len(positions)]) for place, cells in block.rows
        ]
    else:
        rows = [(place, [cells[at] if at < len(cells) else "" for at in positions]) for place, cells in block.rows]
    return replace(source, rows=rows, positions=positions)


def _used_columns(rows: Sequence[Row]) -> set[int]:
    used: set[int] = set()
    for _, cells in rows:
        used.update(itertools.compress(itertools.count(), cells))
    return used


def _split(block: _Block) -> list[_Block]:
    blocks = [part for side in _side_by_side(block) for below in _stacked(side) for part in _side_by_side(below)]
    return blocks if len(blocks) <= _MAX_TABLES else [block]


def _side_by_side(block: _Block) -> list[_Block]:
    """An empty column may also be a spacer inside one table."""
    used = sorted(_used_columns(block.wide))
    starts = [column for column in used[1:] if column - 1 not in used]
    for start, end in itertools.pairwise([*starts, used[-1] + 1] if starts else []):
        left = _cut(block, range(start))
        if _stands_alone(_cut(block, range(start, end)).wide, left.wide):
            return [left, *_side_by_side(_cut(block, range(start, max(len(cells) for _, cells in block.rows))))]
    return [block]


def _cut(block: _Block, columns: range) -> _Block:
    blank = [""] * columns.start
    return _Block([(place, blank + cells[columns.start : columns.stop]) for place, cells in block.rows], columns)


def _stands_alone(right: list[Row], left: list[Row]) -> bool:
    if min(len(left), len(right)) < 2:
        return False
    if _filled(right[0])[0] == _filled(left[0])[0]:
        return True
    kinds = usual_kinds(right[1:100])
    has_labels = bool(kinds) and kinds[min(kinds)] != "number"
    has_holes = any(after[0] - before[0] > 1 for before, after in itertools.pairwise(right))
    is_shorter = right[-1][0] < left[-1][0] and not has_holes and "number" in kinds.values()
    starts_apart = right[0][0] not in (row[0] for row in left[:2]) and not has_holes
    return right[-1][0] > left[-1][0] + 1 or (has_labels and (is_shorter or starts_apart or right[-1][0] > left[-1][0]))


def _stacked(block: _Block) -> list[_Block]:
    rows, starts = block.rows, [0]
    widths = [len(cells) - cells.count("") for _, cells in rows]
    for index in range(1, len(rows) - 1):
        if widths[index] < 2 or widths[index - 1] > 1 or "number" in map(cell_kind, _filled(rows[index])[:1]):
            continue
        lead = index
        while lead > starts[-1] and widths[lead - 1] < 2:
            lead -= 1
        # A title stands after a gap, and lines before that gap are notes on the table above.
        gap = next((at for at in range(lead, index) if not widths[at]), None)
        start = index - 1 if gap is None else gap
        following = _Block(rows[start : index + 20])
        if _is_header(rows[index], following.wide[1:]):
            before = _Block(rows[starts[-1] : min(start, starts[-1] + 200)])
            if _begins_table(following, before, after_gap=gap is not None):
                starts.append(start)
    return [_Block(rows[start:end], block.columns) for start, end in itertools.pairwise([*starts, len(rows)])]


def _is_header(row: Row, below: list[Row]) -> bool:
    cells = _filled(row)
    typed = {place: kind for place, kind in usual_kinds(below[:2]).items() if kind != "text"}
    if not below or any(re.fullmatch(MISSING, cell) for cell in cells):
        return False
    if any(cell_kind(cell) != "text" for cell in cells):
        return len(cells) > 2 and is_sequence(row[1], dict(enumerate(map(cell_kind, row[1]))))
    return all(any(row[1][place : place + 1]) for place in typed)


def _begins_table(block: _Block, before: _Block, *, after_gap: bool) -> bool:
    (header, *body), above = block.wide, before.wide
    if len(above) < 2 or any(_filled(row)[0].endswith(":") for row in above[:2]):
        return False
    if _filled(header) == _filled(above[0]):
        is_new_page = not block.title or block.title == before.title or _CONTINUES.search(block.title)
        return not is_new_page and (after_gap or bool(before.title))
    kinds, earlier = usual_kinds(body[:3]), usual_kinds(above[1:])
    typed = sum(kind != "text" for kind in kinds.values())
    headings = sum(map(is_heading, _filled(header)))
    if not after_gap or (len(above) == 2 and len(earlier) <= 2 and not any(map(is_heading, _filled(above[0])))):
        return False
    if any(cell and cell in row[1][at : at + 1] for row in above[1:] for at, cell in enumerate(header[1])):
        return False  # It has a value of the table above.
    is_other = kinds != earlier
    is_named = (
        2 * headings > len(_filled(header))
        or any(is_heading(header[1][at]) for at, kind in kinds.items() if kind != "text")
        or bool({*_filled(header)} & {*_filled(above[0])})
    )
    if not typed:
        return (is_named and bool(block.title)) or (is_other and headings > 0)
    return is_named or is_other or typed > 1 or bool(headings and block.title)


def _filled(row: Row) -> list[str]:
    return list(filter(None, row[1]))
