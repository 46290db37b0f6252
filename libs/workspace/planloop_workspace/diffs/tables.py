"""Changes to tables, by sheet, column, row and cell."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from planloop_contracts.phrases import counted
from planloop_workspace.diffs.alignment import in_order
from planloop_workspace.diffs.formulas import Formulas
from planloop_workspace.diffs.matching import Match, match_sheets
from planloop_workspace.diffs.sheets import Place, Sheet
from planloop_workspace.diffs.wording import Bounds
from planloop_workspace.workbooks.areas import column_letters

_CELLS = 40
_CELLS_OF_A_COLUMN = 15
_EXAMPLES = 5
_SHEETS = 20


def compare_tables(old: Mapping[str, Sheet], new: Mapping[str, Sheet], noun: str, bounds: Bounds) -> list[str]:
    """`noun` is what the format calls a sheet. No lines if no cell differs."""
    matches = match_sheets(old, new)
    formulas = Formulas(matches)
    olds, news = {match.old_title for match in matches}, {match.new_title for match in matches}
    sections = [_whole("-", noun, title, sheet, bounds) for title, sheet in old.items() if title not in olds]
    sections += [_whole("+", noun, title, sheet, bounds) for title, sheet in new.items() if title not in news]
    for match in matches:
        lines = [*_of_sheet(match, bounds), *_of_columns(match, bounds), *_of_rows(match, bounds)]
        if lines := [*lines, *_of_cells(match, formulas, bounds)]:
            heading = [f"@@ {noun} {bounds.text(match.new_title)}"] if match.new_title else []
            sections.append("\n".join([*heading, *lines]))
    order = [match.new_title for match in matches]
    if order != (new_order := [title for title in new if title in news]) and noun == "sheet":
        sections.append(f"~ The sheets are in a new order: {bounds.names(new_order)}")
    return bounds.lines(sections, noun, str, _SHEETS)


def _whole(mark: str, noun: str, title: str, sheet: Sheet, bounds: Bounds) -> str:
    size = counted(len(sheet.rows), sheet.unit) + f", {counted(len(sheet.formulas), 'formula')}" * bool(sheet.formulas)
    name = f"{noun} {bounds.text(title)}" if title else "table"
    lines = [f"@@ {name} {'added' if mark == '+' else 'removed'}{', hidden' * sheet.is_hidden}: {size}"]
    if sheet.names:
        lines.append(f"{mark} columns: {bounds.text(' | '.join(sheet.names))}")
    return "\n".join([*lines, *bounds.lines(list(sheet.rows), sheet.unit, partial(_row, mark, sheet, bounds))])


def _row(mark: str, sheet: Sheet, bounds: Bounds, row: int) -> str:
    cells = " | ".join(_content(sheet, (row, column)) for column in sheet.columns).rstrip(" |")
    return f"{mark} {sheet.unit} {row}: {bounds.text(cells)}"


def _content(sheet: Sheet, place: Place) -> str:
    return sheet.formulas.get(place) or sheet.cell(*place)


def _column(sheet: Sheet, column: int) -> str:
    return sheet.heading(column) or (column_letters(column + 1) if sheet.has_addresses else f"column {column + 1}")


def _place(sheet: Sheet, place: Place, bounds: Bounds) -> str:
    row, column = place
    address = f"{column_letters(column + 1)}{row}" if sheet.has_addresses else f"{sheet.unit} {row}"
    if row <= (sheet.header_row or 0):
        return address if sheet.has_addresses else f"{address}, column {column + 1}"
    name = bounds.text(sheet.heading(column) or ("" if sheet.has_addresses else _column(sheet, column)), 40)
    # The first cell of a row is what people know it by.
    label = next((sheet.cell(row, c) for c in sheet.columns[:1] if c != column), "")
    return address + f", {name}" * bool(name) + f" ({bounds.text(label, 40)})" * bool(label)


def _of_sheet(match: Match, bounds: Bounds) -> Iterator[str]:
    if match.old_title != match.new_title:
        yield f"~ Renamed from {bounds.text(match.old_title)}"
    if match.old.is_hidden != match.new.is_hidden:
        yield "~ Now hidden" if match.new.is_hidden else "~ No longer hidden"


def _of_columns(match: Match, bounds: Bounds) -> Iterator[str]:
    old, new = match.old, match.new
    if not match.rows:
        # With no row in common, the rows themselves show everything.
        if old.names is not None and new.names is not None and old.names != new.names:
            yield f"- columns: {bounds.text(' | '.join(old.names))}"
            yield f"+ columns: {bounds.text(' | '.join(new.names))}"
        return
    for mark, sheet, kept in (("-", old, match.columns), ("+", new, match.old_columns)):
        others = [column for column in sheet.columns if column not in kept]
        yield from bounds.lines(others, "column", partial(_whole_column, mark, sheet, bounds))
    if old.names is not None:
        names = [(old.heading(before), new.heading(after)) for before, after in match.columns.items()]
        renamed = [f"{before} → {after}" for before, after in names if before != after]
        yield from bounds.lines(renamed, "column", lambda text: f"~ column renamed: {bounds.text(text)}")
    if len(in_order(match.columns)) < len(match.columns):
        yield f"~ The columns are in a new order: {bounds.names([_column(new, column) for column in new.columns])}"


def _whole_column(mark: str, sheet: Sheet, bounds: Bounds, column: int) -> str:
    cells = {row: text for row in sheet.rows if row != sheet.header_row and (text := _content(sheet, (row, column)))}
    texts = [f"{text} ({sheet.unit} {row})" if len(cells) == 1 else text for row, text in cells.items()]
    name = bounds.text(_column(sheet, column).removeprefix("column "), 80)
    change = "added" if mark == "+" else "removed"
    return f"{mark} column {name} {change}, with {counted(len(cells), 'value')}: {bounds.names(texts, 10)}".rstrip(": ")


def _of_rows(match: Match, bounds: Bounds) -> Iterator[str]:
    unit = match.new.unit
    removed = [row for row in match.old.rows if row not in match.rows]
    added = [row for row in match.new.rows if row not in match.old_rows]
    if removed or added:
        counts = [
            f"{counted(len(rows), unit)} {verb}" for rows, verb in ((removed, "removed"), (added, "added")) if rows
        ]
        before, after = (
            sum(not sheet.header_row or row > sheet.header_row for row in sheet.rows)
            for sheet in (match.old, match.new)
        )
        yield f"  {', '.join(counts)}: {before:,} → {counted(after, unit)}"
    yield from bounds.lines(removed, f"removed {unit}", partial(_row, "-", match.old, bounds))
    yield from bounds.lines(added, f"added {unit}", partial(_row, "+", match.new, bounds))
    staying = in_order(match.rows)
    if moved := sorted(new for old, new in match.rows.items() if old not in staying):
        yield f"  The {unit}s are in a new order: {counted(len(moved), unit)} moved"

        def word(row: int) -> str:
            return _row("~", match.new, bounds, row).replace(f"{row}:", f"{match.old_rows[row]} → {row}:", 1)

        yield from bounds.lines(moved, f"moved {unit}", word, _EXAMPLES)


def _of_cells(match: Match, formulas: Formulas, bounds: Bounds) -> Iterator[str]:
    old, new = match.old, match.new
    changed: list[tuple[Place, Place]] = []
    results: list[tuple[Place, Place]] = []
    formats: Counter[tuple[int, str, str]] = Counter()
    for new_row, old_row in sorted(match.old_rows.items()):
        for old_column, new_column in match.columns.items():
            before, after = (old_row, old_column), (new_row, new_column)
            if before in old.formulas and after in new.formulas:
                if not formulas.are_same(match, old.formulas[before], new.formulas[after]):
                    changed.append((before, after))
                elif old.cell(*before) != new.cell(*after) and old.cell(*before) and new.cell(*after):
                    results.append((before, after))
            elif _content(old, before) != _content(new, after):
                changed.append((before, after))
                continue
            if (was := old.formats.get(before, "General")) != (now := new.formats.get(after, "General")):
                formats[new_column, was, now] += 1
    by_column = Counter(after[1] for _, after in changed)
    if len(changed) > _EXAMPLES:
        counts = [f"{count:,} in {_column(new, column)}" for column, count in by_column.items()]
        yield f"  {counted(len(changed), 'cell')} changed: {bounds.names(counts)}"
    most = _CELLS if len(changed) <= _CELLS else min(_CELLS, _CELLS_OF_A_COLUMN * len(by_column))
    yield from bounds.lines(_fairly(changed), "changed cell", partial(_cell, match, bounds), most)
    if results:
        # Totals stand last.
        texts = [f"{_place(new, at, bounds)} {old.cell(*was)} → {new.cell(*at)}" for was, at in reversed(results)]
        yield f"  Recalculated: {bounds.names(texts, 3)}"
    worded = [f"{counted(n, 'cell')} in {_column(new, c)}: {was} → {now}" for (c, was, now), n in formats.items()]
    yield from bounds.lines(worded, "format", lambda text: f"~ format of {bounds.text(text)}", _EXAMPLES)


def _fairly(changed: Sequence[tuple[Place, Place]]) -> Sequence[tuple[Place, Place]]:
    """A long list takes its columns in turn, so that one which changed throughout does not hide the others."""
    if len(changed) <= _CELLS:
        return changed
    seen: Counter[int] = Counter()
    turns = []
    for before, after in changed:
        turns.append((seen[after[1]], before, after))
        seen[after[1]] += 1
    return [(before, after) for _, before, after in sorted(turns)]


def _cell(match: Match, bounds: Bounds, places: tuple[Place, Place]) -> str:
    before, after = _content(match.old, places[0]), _content(match.new, places[1])
    where = _place(match.new, places[1], bounds)
    if before == after and places[0] in match.old.formulas and places[1] in match.new.formulas:
        return f"~ {where}: still {bounds.text(after)}, which now refers to other cells"
    before, after = bounds.difference(before or "(empty)", after or "(empty)")
    is_lost = places[0] in match.old.formulas and places[1] not in match.new.formulas
    return f"~ {where}: {before} → {after}{' (no longer a formula)' * is_lost}"
