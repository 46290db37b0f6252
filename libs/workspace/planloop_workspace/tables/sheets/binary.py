"""Excel's binary formats, .xls and .xlsb."""

import io
from datetime import timedelta

from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.sheets.model import Sheet
from planloop_workspace.tables.sheets.number_formats import NumberFormat, built_in_format, parse_format
from planloop_workspace.workbooks.areas import Area


def read_xls(data: bytes) -> list[Sheet]:
    import xlrd

    options = {"formatting_info": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), **options)
    codes = {key: each.format_str for key, each in book.format_map.items() if each.format_str}
    keys = [style.format_key for style in book.xf_list]
    formats = [parse_format(codes[key]) if key in codes else built_in_format(key) for key in keys]
    sheets = []
    for source in book.sheets():
        sheets.append(sheet := Sheet(source.name, bool(source.visibility), bool(book.datemode)))
        sheet.merged = [Area(top + 1, left + 1, bottom, right) for top, bottom, left, right in source.merged_cells]
        sheet.hidden_rows = {row + 1 for row, info in source.rowinfo_map.items() if info.hidden}
        for row, cells in enumerate(source.get_rows(), 1):
            for column, cell in enumerate(cells):
                if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    sheet.put_number(row, column, cell.value, formats[cell.xf_index])
                elif cell.ctype == xlrd.XL_CELL_ERROR:
                    sheet.put_error(row, column, xlrd.error_text_from_code.get(cell.value, "#N/A"))
                else:
                    is_boolean = cell.ctype == xlrd.XL_CELL_BOOLEAN
                    sheet.put(row, column, cell_text(bool(cell.value)) if is_boolean else cell.value)
    return sheets


def read_xlsb(data: bytes) -> list[Sheet]:
    """Values alone, since calamine gives neither number formats nor merged cells for it."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = []
    for entry in (entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet):
        sheets.append(sheet := Sheet(entry.name, entry.visible != SheetVisibleEnum.Visible))
        for row, values in enumerate(book.get_sheet_by_name(entry.name).to_python(skip_empty_area=False), 1):
            for column, value in enumerate(values):
                if isinstance(value, float):
                    sheet.put_number(row, column, value)
                elif isinstance(value, timedelta):
                    sheet.put_number(row, column, value / timedelta(days=1), NumberFormat("duration"))
                else:
                    sheet.put(row, column, cell_text(value))
    return sheets
