"""Makes a workbook of one table."""

import html
import io
import re
import zipfile
from collections.abc import Sequence

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.model import Value
from planloop_workspace.workbooks.areas import MAX_COLUMN, MAX_ROW, address
from planloop_workspace.workbooks.sheets import Cell, Row, RowWriter
from planloop_workspace.workbooks.values import FORMATS, check_length, format_for, put, width_for

_ROOT = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_ROOT}/spreadsheetml/2006/main"'
_LINKS = f"{_ROOT}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_HEADER_STYLE = "1"
_STYLES = {code: str(number) for number, code in enumerate(FORMATS, 2)}


def new_workbook(header: Sequence[str], rows: Sequence[Sequence[Value]], title: str = "Sheet") -> bytes:
    """The same table always gives the same bytes."""
    check_sheet_name(title)
    if len(rows) >= MAX_ROW or len(header) > MAX_COLUMN:
        size = f"{len(rows):,} rows and {len(header):,} columns"
        limit = f"{MAX_ROW - 1:,} and {MAX_COLUMN:,}"
        raise PlanloopError("too_large", f"the table has {size}, and a sheet holds {limit}; save it as .csv")
    writer, lines = RowWriter(), []
    table: list[Sequence[Value]] = [header, *rows]
    for number, values in enumerate(table, 1):
        row = Row()
        for column, value in enumerate(values, 1):
            if value is not None and value != "":
                check_length(value, number, column)
                cell = row.cells[column] = Cell(_HEADER_STYLE if number == 1 else _STYLES.get(format_for(value), "0"))
                put(cell, value, from_1904=False)
        lines.append(writer.row(number, row))
    widths = "".join(
        f'<col min="{column}" max="{column}" width="{width_for(values)}" customWidth="1"/>'
        for column, values in enumerate(zip(*table, strict=True), 1)
    )
    sheet = (
        f'<worksheet {_MAIN}><dimension ref="A1:{address(len(table), len(header) or 1)}"/>'
        '<sheetViews><sheetView tabSelected="1" workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f"{widths and f'<cols>{widths}</cols>'}<sheetData>{''.join(lines)}</sheetData></worksheet>"
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for part, xml in {**_frame(title), "xl/styles.xml": _styles(), "xl/worksheets/sheet1.xml": sheet}.items():
            text = f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{xml}'
            archive.writestr(zipfile.ZipInfo(part), text, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def check_sheet_name(title: str) -> None:
    if not re.fullmatch(r"(?!')[^][:*?/\\\x00-\x1f]{1,31}(?<!')", title):
        rule = "up to 31 characters, and none of [ ] : * ? / \\"
        raise PlanloopError("bad_arguments", f"sheet: {title!r} cannot name a sheet, which takes {rule}")


def _frame(title: str) -> dict[str, str]:
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_ROOT}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            '<Default Extension="xml" ContentType="application/xml"/>'
            f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
            f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPE}.worksheet+xml"/>'
            f'<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/></Types>'
        ),
        "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
        "xl/workbook.xml": (
            f'<workbook {_MAIN} xmlns:r="{_LINKS}"><bookViews><workbookView/></bookViews>'
            f'<sheets><sheet name="{html.escape(title)}" sheetId="1" r:id="rId1"/></sheets></workbook>'
        ),
        "xl/_rels/workbook.xml.rels": _links(worksheet="worksheets/sheet1.xml", styles="styles.xml"),
    }


def _links(**targets: str) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{_ROOT}/package/2006/relationships">{links}</Relationships>'


def _styles() -> str:
    numbered = list(enumerate(FORMATS, 164))
    formats = "".join(f'<numFmt numFmtId="{number}" formatCode="{code}"/>' for number, code in numbered)
    font = '<sz val="11"/><name val="Calibri"/><family val="2"/>'
    plain = 'fillId="0" borderId="0"'
    styles = "".join(f'<xf numFmtId="{n}" fontId="0" {plain} xfId="0" applyNumberFormat="1"/>' for n, _ in numbered)
    return (
        f'<styleSheet {_MAIN}><numFmts count="{len(FORMATS)}">{formats}</numFmts>'
        f'<fonts count="2"><font>{font}</font><font><b/>{font}</font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        f'<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" {plain}/></cellStyleXfs>'
        f'<cellXfs count="{len(FORMATS) + 2}"><xf numFmtId="0" fontId="0" {plain} xfId="0"/>'
        f'<xf numFmtId="0" fontId="1" {plain} xfId="0" applyFont="1"/>{styles}</cellXfs>'
        '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )
