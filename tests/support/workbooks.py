"""Workbooks to edit, random edits of them, and checks of what comes out."""

import io
import re
import warnings
import zipfile
from datetime import date, datetime, timedelta

import openpyxl
import xlsxwriter
from lxml import etree
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font, PatternFill
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation

from planloop_workspace.editing.model import TableEdit
from planloop_workspace.workbooks.editing import edit_sheet

HEADER = ["Item", "Qty", "Price", "Rebate", "Day", "Total", "Balance"]
ITEMS = [
    [item, 2 + n * 7 % 5, 1.5 + n, n / 20, datetime(2024, 1, 31) + timedelta(n * 9)]
    for n, item in enumerate(["pen", "ink", "pad", "clip", "tape", "glue"])
]
ROWS = list(range(4, 10))
_FORMATS = ["General", "0", '"$"#,##0.00', "0%", "d mmm yyyy", "0.00", "0.00"]
_SUMMARY = [
    "=SUM('My Orders'!F4:F9)",
    "=SUM(Quantities)",
    "=IFERROR(VLOOKUP(\"tape\",'My Orders'!$A$4:$F$9,3,FALSE),0)",
    "='My Orders'!G9",
    "=COUNT('My Orders'!C:C)",
    "='My Orders'!F10*2",
]
_ORDER = (
    "sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetProtection protectedRanges autoFilter sortState "
    "mergeCells conditionalFormatting dataValidations hyperlinks printOptions pageMargins pageSetup headerFooter "
    "rowBreaks colBreaks ignoredErrors drawing legacyDrawing tableParts extLst"
)


def _order(row):
    """A title, a header in row 3, and under the data a total and a note."""
    return [*ITEMS[row - 4], f"=B{row}*C{row}*(1-D{row})", "=F4" if row == 4 else f"=G{row - 1}+F{row}"]


def orders_by_openpyxl():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "My Orders"
    for row in [["Orders"], [], HEADER, *map(_order, ROWS), ["Sum", "=SUM(B4:B9)", *[None] * 3, "=SUM(F4:F9)"]]:
        sheet.append(row)
    sheet["A12"] = "Prices are net."
    for cell in sheet[3]:
        cell.font = Font(bold=True)
    for row in ROWS:
        for cell, code in zip(sheet[row], _FORMATS, strict=True):
            cell.number_format = code
    sheet["A5"].comment = Comment("about ink", "shop")
    sheet["A6"].hyperlink = "https://example.com/pad"
    sheet.row_dimensions[7].height = 33
    sheet.column_dimensions["E"].width = 21
    sheet.merge_cells("A1:G1")
    sheet.auto_filter.ref = "A3:G9"
    sheet.print_area = "A1:G12"
    sheet.conditional_formatting.add("A4:G9", FormulaRule(["$B4>4"], fill=PatternFill(bgColor="FFEE99")))
    sheet.add_data_validation(DataValidation("whole", "0", operator="greaterThan", sqref="B4:B9"))
    chart = BarChart()
    chart.add_data(Reference(sheet, 6, 3, 6, 9), titles_from_data=True)
    chart.set_categories(Reference(sheet, 1, 4, 1, 9))
    sheet.add_chart(chart, "A14")
    book.defined_names["Quantities"] = DefinedName("Quantities", attr_text="'My Orders'!$B$4:$B$9")
    summary = book.create_sheet("Summary")
    for formula in _SUMMARY:
        summary.append([formula])
    book.create_sheet("Notes").append(["Nothing here changes."])
    book.save(data := io.BytesIO())
    return data.getvalue()


def orders_by_xlsxwriter():
    """The same orders, as an Excel table."""
    with xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("My Orders")
        sheet.merge_range("A1:G1", "Orders")
        columns = [{"header": name} for name in HEADER]
        columns[0]["total_string"] = "Sum"
        for column in (columns[1], columns[5]):
            column["total_function"] = f"=SUBTOTAL(109,Orders[{column['header']}])"
        columns[5]["formula"] = "=Orders[@[Qty]]*Orders[@[Price]]*(1-Orders[@[Rebate]])"
        sheet.add_table("A3:G10", {"name": "Orders", "columns": columns, "total_row": True})
        for row in ROWS:
            for column, (value, code) in enumerate(zip(_order(row), _FORMATS, strict=True)):
                if column != 5:
                    sheet.write(row - 1, column, value, book.add_format({"num_format": code}))
        sheet.write("A12", "Prices are net.")
        sheet.write_comment("A5", "about ink")
        sheet.write_url("A6", "https://example.com/pad", string="pad")
        sheet.set_row(6, 33)
        sheet.set_column("E:E", 21)
        sheet.conditional_format("A4:G9", {"type": "formula", "criteria": "=$B4>4", "format": book.add_format()})
        sheet.conditional_format("C4:C9", {"type": "data_bar", "data_bar_2010": True})
        sheet.data_validation("B4:B9", {"validate": "integer", "criteria": ">", "value": 0})
        chart = book.add_chart({"type": "column"})
        chart.add_series({"categories": "='My Orders'!$A$4:$A$9", "values": "='My Orders'!$F$4:$F$9"})
        sheet.insert_chart("A14", chart)
        book.define_name("Quantities", "='My Orders'!$B$4:$B$9")
        book.add_worksheet("Summary").write_column("A1", _SUMMARY)
        book.add_worksheet("Notes").write("A1", "Nothing here changes.")
    return data.getvalue()


def orders_edit(**changes):
    columns = list(range(len(HEADER)))
    return TableEdit([3], ROWS, columns, **{"new_rows": ROWS, "new_columns": columns, **changes})


def random_edit(random):
    """An edit of the orders, and the items that it should leave: their first five cells, by heading."""
    rows = [row for row in ROWS if random.random() < 0.8] or [ROWS[0]]
    columns = [column for column in range(len(HEADER)) if column != 4 or random.random() < 0.7]
    if random.random() < 0.6:
        random.shuffle(rows)
    if random.random() < 0.5:
        columns[1:] = random.sample(columns[1:], len(columns) - 1)
    for _ in range(random.choice([0, 1, 3])):
        rows.insert(random.randint(0, len(rows)), None)
    if random.random() < 0.5:
        columns.insert(random.randint(1, len(columns)), None)
    names = {index: "Note" for index, column in enumerate(columns) if column is None}
    cells, items = {}, []
    for index, row in enumerate(rows):
        item = list(ITEMS[row - 4]) if row else [f"new {index}", index + 1, 2.25, 0.1, datetime(2025, 3, 1)]
        given = [*item[:3], 10, date(2025, 3, 1), None, None]
        cells |= {(index, n): "x" if c is None else given[c] for n, c in enumerate(columns) if c is None or not row}
        if random.random() < 0.2:
            item[1] = cells[index, columns.index(1)] = 40
        items.append({name: value for n, (name, value) in enumerate(zip(HEADER, item, strict=False)) if n in columns})
    return orders_edit(new_rows=rows, new_columns=columns, names=names, cells=cells), items


def made(rows, change=None, **sheets):
    """A workbook whose first sheet is S. `change` is given that sheet before it is saved."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in {"S": rows, **sheets}.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    if change:
        change(book["S"])
    book.save(data := io.BytesIO())
    return data.getvalue()


def edited(data, rows, width, sheet="S", **changes):
    """Edits the table of the first `width` columns whose header stands above `rows`."""
    rows, columns = list(rows), list(range(width))
    plain = {"header_rows": [rows[0] - 1] if rows else [1], "new_rows": rows, "new_columns": columns}
    result = edit_sheet(data, "book.xlsx", sheet, TableEdit(rows=rows, columns=columns, **{**plain, **changes}))
    check_strictly(result.data)
    return result


def loaded(data, values=False):
    with warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(io.BytesIO(data), data_only=values)


def grid(data, sheet="S", values=False):
    return [list(row) for row in loaded(data, values)[sheet].values]


def parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_parts(data, changes):
    """`changes` gives each part as its text, or as a function of the text that it has."""
    contents = parts(data)
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name, change in {**contents, **changes}.items():
            archive.writestr(name, change(contents[name].decode()) if callable(change) else change)
    return result.getvalue()


def check_strictly(data):
    """What Excel demands of a file and other programs let pass: order, counts, and parts that exist."""
    contents = parts(data)
    assert {name[1:] for name in re.findall('PartName="(.*?)"', contents["[Content_Types].xml"].decode())} <= {
        *contents
    }
    for name, content in contents.items():
        root = etree.fromstring(content) if name.endswith((".xml", ".rels")) else etree.Element("other")
        for listing in root.iter(
            "{*}mergeCells", "{*}dataValidations", "{*}tableColumns", "{*}cellXfs", "{*}hyperlinks"
        ):
            assert len(listing) == int(listing.get("count", len(listing))) > 0, name
        if root.tag.endswith("}worksheet"):
            order = [_ORDER.split().index(etree.QName(child).localname) for child in root]
            assert order == sorted(order), name
            places = [openpyxl.utils.coordinate_to_tuple(cell.get("r")) for cell in root.iter("{*}c")]
            assert places == sorted(set(places)), name
            spans = [int(column.get(end)) for column in root.iter("{*}col") for end in ("min", "max")]
            assert spans == sorted(spans) and len(set(spans[::2])) == len(spans) // 2, name
    for sheet in loaded(data) if any("/tables/" in name for name in contents) else ():
        for table in sheet.tables.values():
            assert [cell.value for cell in sheet[table.ref][0]] == table.column_names
            assert len({column.id for column in table.tableColumns}) == len(table.tableColumns)
