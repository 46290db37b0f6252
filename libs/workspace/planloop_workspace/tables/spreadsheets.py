"""Excel and OpenDocument workbooks, as tables and as text."""

import itertools
from collections.abc import Iterator

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.cells import csv_text
from planloop_workspace.tables.layout.blocks import tables_of
from planloop_workspace.tables.layout.rows import Layout
from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.sheets.merging import fill_merged
from planloop_workspace.tables.sheets.model import Sheet
from planloop_workspace.tables.source import Row, Source

_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_XML_2003 = b"urn:schemas-microsoft-com:office:spreadsheet"
_LONGEST_GAP = 30
"""Empty rows or columns past this many in a run are left out of a sheet's text."""


def is_workbook(data: bytes) -> bool:
    """Goes by content, because programs export plain text under the name .xls."""
    start = data[:2000]
    is_xml = b"<?xml" in start[:20] and b"Workbook" in start and _XML_2003 in start and b"<html" not in start
    return start.startswith((_ZIP, _COMPOUND_FILE)) or is_xml


def read_sheets(data: bytes, name: str) -> list[Sheet]:
    """The sheets that hold anything, visible ones first."""
    try:
        sheets = _read(data, name)
    except (MemoryError, PlanloopError):
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        cause = str(error)[:200] or type(error).__name__
        raise PlanloopError(
            "bad_table", f"{name} does not open as a workbook ({cause}); save it again, with no password"
        ) from None
    return sorted((sheet for sheet in sheets if sheet.rows or sheet.errors), key=lambda sheet: sheet.is_hidden)


def _read(data: bytes, name: str) -> list[Sheet]:
    from planloop_workspace.tables.sheets import binary, ods, xlsx, xml2003
    from planloop_workspace.workbooks.package import Package

    if data.startswith(_COMPOUND_FILE):
        return binary.read_xls(data)
    if not data.startswith(_ZIP):
        return xml2003.read_xml2003(data)
    if "content.xml" in (package := Package(data)):
        return ods.read_ods(package)
    return binary.read_xlsb(data) if "xl/workbook.bin" in package else xlsx.XlsxReader(data, name).sheets()


def workbook_sources(name: str, data: bytes) -> list[Source]:
    """The first sheet that holds a table comes first."""
    sheets = read_sheets(data, name)
    titles = [sheet.title for sheet in sheets]
    sources: list[Source] = []
    for sheet in sheets:
        sources += tables_of(_source(name, sheet), [*titles, *(source.title for source in sources)])
    if not sources:
        return [Source(name, "spreadsheet", [], "row")]
    sources.insert(0, sources.pop(next((at for at, source in enumerate(sources) if not source.is_minor), 0)))
    first = sources[0]
    if others := [source for source in sources if source.sheet != first.sheet]:
        # A query that was meant for a sheet with other columns fails, and its error lists the sheets.
        columns = _columns_of(first)
        if alike := dict.fromkeys(
            repr(each.sheet) for each in others if 2 * len(columns & _columns_of(each)) > len(columns)
        ):
            text = f"Only the sheet {first.sheet!r} of {name} was read, and not {', '.join(alike)}."
            first.remarks_as_first = [Remark(text=text)]
    return sources


def _columns_of(source: Source) -> set[str]:
    try:
        return {column.casefold() for column in Layout(source).columns}
    except PlanloopError:
        return set()


def _source(name: str, sheet: Sheet) -> Source:
    oddities = {at: f"{fault.cause}, and counts as empty" for at, fault in sheet.errors.items()}
    for area in fill_merged(sheet):
        oddities[area.top, area.left - 1] = "is merged over several rows, and its number counts for the first alone"
    rows = list(_rows(sheet, longest_gap=1))
    is_tabular = sum(len(cells) - cells.count("") > 1 for _, cells in rows[:100]) > 1
    source = Source(name, "spreadsheet", rows, "row", part=sheet.title, sheet=sheet.title, stored=sheet.stored)
    source.is_minor, source.oddities = sheet.is_hidden or not is_tabular, oddities
    for area in sheet.merged:
        if area.right > area.left and area.top in sheet.rows:
            covered = range(area.left - 1, min(area.right, area.left + 1000))
            source.spans.setdefault(area.top, {}).update(dict.fromkeys(covered, area.left - 1))
    if hidden := sheet.hidden_rows & sheet.rows.keys():
        more = f" and {len(hidden) - 1:,} more are" if len(hidden) > 1 else " is"
        text = f"{name}: row {min(hidden)}{more} hidden or filtered out in {sheet.title!r}, and read too."
        source.remarks.append(Remark(text=text))
    return source


def _rows(sheet: Sheet, longest_gap: int) -> Iterator[Row]:
    previous = 0
    for number in sorted(sheet.rows):
        yield from ((empty, []) for empty in range(previous + 1, min(number, previous + 1 + longest_gap)))
        yield number, sheet.rows[number]
        previous = number


def workbook_text(data: bytes, name: str) -> str:
    """CSV. Where there are several sheets, each stands under its name."""
    sheets = read_sheets(data, name)
    heading = "# {}{}\n" if len(sheets) > 1 else ""
    return "\n".join(
        f"{heading.format(sheet.title, ' (hidden sheet)' * sheet.is_hidden)}{_text(sheet)}\n" for sheet in sheets
    )


def _text(sheet: Sheet) -> str:
    fill_merged(sheet)
    for (row, column), fault in sheet.errors.items():
        sheet.put(row, column, fault.shown)
    used = sorted({at for cells in sheet.rows.values() for at in itertools.compress(itertools.count(), cells)})
    columns = [
        at
        for before, last in itertools.pairwise([-1, *used])
        for at in range(max(before + 1, last - _LONGEST_GAP), last + 1)
    ]
    return csv_text([sheet.text(row, at) for at in columns] for row, _ in _rows(sheet, _LONGEST_GAP))
