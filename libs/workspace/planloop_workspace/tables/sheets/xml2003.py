"""Excel 2003's XML, which programs export under the name .xls."""

from datetime import datetime, timedelta

from lxml import etree

from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.sheets.model import Sheet
from planloop_workspace.tables.sheets.number_formats import GENERAL, NumberFormat, parse_format
from planloop_workspace.tables.sheets.ods import attributes_of
from planloop_workspace.workbooks.areas import Area
from planloop_workspace.workbooks.package import Element, is_on

_NAMED_FORMATS = {"Percent": "0%", "Currency": "", "Euro Currency": "€0", "Standard": "", "Fixed": "", "Scientific": ""}


def read_xml2003(data: bytes) -> list[Sheet]:
    root = etree.fromstring(data.lstrip(), etree.XMLParser(resolve_entities=False, huge_tree=True))
    formats = {}
    for entry in root.iterfind("{*}Styles/{*}Style/{*}NumberFormat"):
        code = attributes_of(entry).get("Format", "").removeprefix("General Number")
        formats[attributes_of(entry.getparent()).get("ID")] = parse_format(_NAMED_FORMATS.get(code, code))
    sheets = []
    for table in root.iterfind("{*}Worksheet"):
        is_hidden = "Hidden" in table.findtext("{*}WorksheetOptions/{*}Visible", "")
        sheets.append(sheet := Sheet(attributes_of(table).get("Name", ""), is_hidden))
        row = 0
        for element in table.iterfind("{*}Table/{*}Row"):
            row, column = int(attributes_of(element).get("Index", row + 1)), 0
            for cell in element.iterfind("{*}Cell"):
                about = attributes_of(cell)
                column = int(about.get("Index", column + 1))
                for content in cell.iterfind("{*}Data"):
                    _put(sheet, row, column - 1, content, formats.get(about.get("StyleID"), GENERAL))
                down, across = int(about.get("MergeDown", 0)), int(about.get("MergeAcross", 0))
                if down or across:
                    sheet.merged.append(Area(row, column, row + down, column + across))
                column += across
    return sheets


def _put(sheet: Sheet, row: int, column: int, content: Element, look: NumberFormat) -> None:
    text = "".join(content.itertext())
    match attributes_of(content).get("Type"):
        case "Number" if text:
            sheet.put_number(row, column, float(text), look)
        case "DateTime" if text:
            moment = datetime.fromisoformat(text)
            if datetime(1899, 12, 31) <= moment < datetime(1900, 3, 1):
                days = (moment - datetime(1899, 12, 31)) / timedelta(days=1)
                sheet.put_number(row, column, days, look if look.meaning == "duration" else NumberFormat("clock"))
            else:
                sheet.put(row, column, cell_text(moment))
        case "Boolean":
            sheet.put(row, column, cell_text(is_on(text)))
        case "Error":
            sheet.put_error(row, column, text)
        case _:
            sheet.put(row, column, text)
