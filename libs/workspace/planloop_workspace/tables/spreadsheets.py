"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.cells import csv_text

Sheet = Sequence[Sequence[object]]
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_workbook(data: bytes) -> bool:
    """Goes by content, because programs export plain text under the name .xls."""
    return data.startswith(_SIGNATURES)


def read_sheets(data: bytes, name: str) -> dict[str, Sheet]:
    """The sheets that hold anything, visible ones first, with each row at its place in the sheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in sorted(workbook.sheets_metadata, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
            if sheet.typ == SheetTypeEnum.WorkSheet
        }
    except CalamineError as error:
        raise PlanloopError(
            "bad_table", f"{name} does not open as a workbook ({error}); save it again, with no password"
        ) from None
    return {title: rows for title, rows in sheets.items() if any(cell != "" for row in rows for cell in row)}


def sheet_titles(path: Path) -> list[str]:
    """Of a file that may not be a workbook, and then has none."""
    from python_calamine import CalamineError, CalamineWorkbook

    with path.open("rb") as file, suppress(CalamineError):
        if is_workbook(file.read(4)):
            file.seek(0)
            return CalamineWorkbook.from_filelike(file).sheet_names
    return []


def workbook_text(data: bytes, name: str) -> str:
    """CSV. Where there are several sheets, each stands under its name."""
    sheets = read_sheets(data, name)
    heading = "# {}\n" if len(sheets) > 1 else ""
    return "\n".join(f"{heading.format(title)}{csv_text(rows)}\n" for title, rows in sheets.items())
