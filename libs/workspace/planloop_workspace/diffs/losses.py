"""What a file had before a change, and no longer has."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property

from planloop_contracts.base import PlanloopError
from planloop_contracts.phrases import counted
from planloop_workspace.diffs.formulas import Formulas
from planloop_workspace.diffs.kinds import Kind, kind_of
from planloop_workspace.diffs.matching import Match, match_sheets
from planloop_workspace.diffs.opening import parsing
from planloop_workspace.diffs.parts import HAS_PARTS, count_parts, parts_text
from planloop_workspace.diffs.sheets import Place, Sheet, open_database, table_names, workbook_sheets
from planloop_workspace.diffs.wording import Bounds
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.workbooks.areas import address
from planloop_workspace.workbooks.calculation import calculate

CAN_LOSE: tuple[Kind, ...] = (*HAS_PARTS, "PDF", "SQLite database", "zip archive")
_NAMED = 5


def find_losses(path: str, before: bytes, after: bytes) -> list[str]:
    """Phrases that follow "it loses". Raises `bad_document` if either version does not open."""
    with parsing():
        match kind_of(path):
            case "PDF":
                lost = _pages(before) - _pages(after)
                return [counted(lost, "page")] if lost > 0 else []
            case "SQLite database":
                return _named("table", _tables(before), _tables(after))
            case "zip archive":
                return _named("file", _members(before), _members(after))
            case kind:
                return _office_losses(before, after, kind == "workbook")


def _office_losses(before: bytes, after: bytes, is_workbook: bool) -> list[str]:
    had = count_parts(before)
    lost = had - count_parts(after)
    phrases: list[str] = []
    if is_workbook and (had["formula"] or not set(_titles(before)) <= set(_titles(after))):
        old, new = workbook_sheets(before), workbook_sheets(after)
        matches = match_sheets(old, new)
        phrases += _named("sheet", list(old), [match.old_title for match in matches])
        if any(sheet.formulas for sheet in old.values()):
            del lost["formula"]
            phrases += _formula_losses(matches, _Results(before), _Results(after))
    return [*phrases, *(parts_text(count, noun) for noun, count in lost.items())]


class _Results:
    """What a workbook's formulas give: as it was saved, or else as it is calculated."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def _calculated(self) -> Mapping[str, Mapping[Place, object]]:
        return calculate(self._data, "the workbook").values

    def at(self, title: str, sheet: Sheet, place: Place) -> str:
        with suppress(PlanloopError):
            return sheet.cell(*place) or cell_text(self._calculated.get(title, {}).get(place))
        return ""


def _formula_losses(matches: list[Match], olds: _Results, news: _Results) -> Iterator[str]:
    """Those of deleted rows are left out, unless the whole table was replaced by one with no formulas."""
    formulas = Formulas(matches)
    gone, broken = [], []
    for match in matches:
        kept = len(match.rows.keys() - {match.old.header_row})
        is_replaced = not match.new.formulas and (not kept or 2 * len(match.rows) < len(match.new.rows))
        order = [match.rows[row] for row in sorted(match.rows)]
        is_sorted = order != sorted(order)
        for before, formula in match.old.formulas.items():
            after = match.place_of(before)
            if after is None or after not in match.new.formulas:
                if before[0] in match.rows or is_replaced:
                    gone.append(_address(match.old_title, before))
            elif (now := match.new.formulas[after]).count("#REF!") > formula.count("#REF!"):
                broken.append(_address(match.new_title, after))
            elif is_sorted and before == after and (before[0] - 1, before[1]) in match.old.formulas:
                continue  # A running total goes by the rows' places, and one of them happened to keep its own.
            elif now == formula and not formulas.are_same(match, formula, now):
                # So does a formula that reads the end of that total, and it gives what it gave.
                result = olds.at(match.old_title, match.old, before)
                if not result or result != news.at(match.new_title, match.new, after):
                    broken.append(_address(match.new_title, after))
    if gone:
        yield f"{counted(len(gone), 'formula')} ({Bounds().names(gone, _NAMED)})"
    if broken:
        yield f"the cells that {counted(len(broken), 'formula')} referred to ({Bounds().names(broken, _NAMED)})"


def _address(title: str, place: Place) -> str:
    return f"{title}!{address(place[0], place[1] + 1)}"


def _named(noun: str, before: list[str], after: list[str]) -> list[str]:
    kept = set(after)
    lost = [name for name in before if name not in kept]
    return [f"the {noun}{'s' * (len(lost) > 1)} {Bounds().names(lost)}"] if lost else []


def _titles(data: bytes) -> list[str]:
    from python_calamine import CalamineWorkbook

    return CalamineWorkbook.from_filelike(io.BytesIO(data)).sheet_names


def _pages(data: bytes) -> int:
    import pypdfium2

    with pypdfium2.PdfDocument(data) as pdf:
        return len(pdf)


def _tables(data: bytes) -> list[str]:
    with closing(open_database(data)) as database:
        return table_names(database)


def _members(data: bytes) -> list[str]:
    return [name for name in zipfile.ZipFile(io.BytesIO(data)).namelist() if not name.endswith("/")]
