"""Values go into cells as the reader would give them back, and formulas get their new results."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from planloop_contracts.base import PlanloopError
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.settings import Settings
from planloop_workspace.workbooks.editing import edit_sheet
from planloop_workspace.workbooks.new import new_workbook
from tests.support.workbooks import (
    ROWS,
    check_strictly,
    edited,
    grid,
    loaded,
    made,
    orders_by_xlsxwriter,
    orders_edit,
    parts,
    with_parts,
)

PRICED = [["n", "twice"], [1, "=A2*2"], [2, "=A3*2"]]


@pytest.mark.parametrize(
    ("code", "value", "held", "format_after"),
    [
        ("0.0%", Decimal("12.3"), 0.123, None),
        ("000", "007", 7, None),
        ("000", "07", "07", None),
        ("General", "=1+1", "=1+1", "@"),
        ("General", " a\r\n<b> ", " a\r\n<b> ", None),
        ("General", 12345678901234567, "12345678901234567", None),
        ("d/m/yy", date(2024, 2, 29), datetime(2024, 2, 29), None),
        ("0.00", date(2024, 2, 29), datetime(2024, 2, 29), "yyyy-mm-dd"),
        ("d/m/yy", datetime(2024, 2, 29, 8), datetime(2024, 2, 29, 8), "yyyy-mm-dd hh:mm:ss"),
        ("h:mm", timedelta(hours=30), timedelta(hours=30), "[h]:mm:ss"),
        ("d/m/yy", 5, 5, "General"),
        ("d/m/yy", date(1850, 1, 1), "1850-01-01", None),
    ],
)
def test_a_value_is_held_as_its_format_shows_it(code, value, held, format_after):
    data = made([["v"], [1]], lambda sheet: setattr(sheet["A2"], "number_format", code))
    cell = loaded(edited(data, [2], 1, cells={(0, 0): value}).data)["S"]["A2"]
    assert (cell.value, cell.number_format, cell.data_type == "f") == (held, format_after or code, False)


def test_an_empty_cell_takes_the_format_of_its_column():
    data = made([["k", "rate"], ["a", 0.5], ["b"]], lambda sheet: setattr(sheet["B2"], "number_format", "0%"))
    assert grid(edited(data, [2, 3], 2, cells={(1, 1): 12}).data)[2] == ["b", 0.12]


def test_dates_count_from_1904_where_the_workbook_does():
    data = made([["day", "year"], [1, "=YEAR(A2)"]], lambda sheet: setattr(sheet.parent, "epoch", CALENDAR_MAC_1904))
    assert grid(edited(data, [2], 2, cells={(0, 0): date(2024, 1, 1)}).data, values=True)[1] == [
        datetime(2024, 1, 1),
        2024,
    ]


def test_a_formula_stays_if_it_gives_the_new_value_and_is_never_overwritten():
    assert grid(edited(made(PRICED), [2, 3], 2, cells={(0, 0): 4, (0, 1): 8}).data)[1] == [4, "=A2*2"]
    with pytest.raises(PlanloopError, match=r"the formula in S!B2 \(=A2\*2\) would be replaced by 9"):
        edited(made(PRICED), [2, 3], 2, cells={(0, 1): 9})


def test_a_new_row_gets_the_formula_unless_it_brings_another_value():
    cells = {(2, 0): 3, (2, 1): None, (3, 0): 4, (3, 1): 8, (4, 0): 5, (4, 1): 99}
    result = edited(made(PRICED), [2, 3], 2, new_rows=[2, 3, None, None, None], cells=cells)
    assert grid(result.data)[3:] == [[3, "=A4*2"], [4, "=A5*2"], [5, 99]]
    assert result.remarks[0].startswith("S!B6 got the value that was given")


def test_a_formula_that_stands_alone_in_its_column_is_not_copied():
    data = edited(made([["n", "all"], [1, "=SUM(A2:A4)"], [2], [3]]), [2, 3, 4], 2, new_rows=[2, 3, 4, None]).data
    assert [row[1] for row in grid(data)[1:] if row[1]] == ["=SUM(A2:A5)"]


def test_only_formulas_that_cannot_be_calculated_lose_their_values():
    def as_saved(xml):
        return xml.replace("<v></v>", "<v>77</v>").replace("<v/>", "<v>77</v>").replace("<v />", "<v>77</v>")

    data = made(
        [["n"], [1], [2]], Other=[["=MYSTERY(S!A2)", "=IFERROR(A1,0)", "=MYSTERY(S!A3)", "=C1+S!A2", "=1/S!A2"]]
    )
    plain = {"xl/workbook.xml": lambda xml: xml.replace('fullCalcOnLoad="1"', "")}
    result = edited(with_parts(data, {"xl/worksheets/sheet2.xml": as_saved, **plain}), [2, 3], 1, cells={(0, 0): 0})
    assert grid(result.data, "Other", values=True) == [[None, None, 77, 77, "#DIV/0!"]]
    assert b'fullCalcOnLoad="1"' in parts(result.data)["xl/workbook.xml"]
    assert [remark.split()[0] for remark in result.remarks] == ["Other!A1", "Other!B1", "These"]


async def test_deleted_text_leaves_the_file_when_it_is_edited_in_the_sandbox():
    edit = orders_edit(new_rows=ROWS[1:])
    result = await parse(Settings(), "o.xlsx", edit_sheet, orders_by_xlsxwriter(), "o.xlsx", "My Orders", edit)
    assert not [name for name, part in parts(result.data).items() if b">pen<" in part]
    assert grid(result.data, "Summary", values=True)[4] == [5]


@pytest.mark.parametrize(
    "data", [b"", b"PK\x03\x04 cut off", with_parts(made(PRICED), {"xl/worksheets/sheet1.xml": "<a"})]
)
def test_a_damaged_workbook_is_named(data):
    with pytest.raises(PlanloopError, match=r"book\.xlsx does not open as a workbook"):
        edited(data, [2], 1, cells={(0, 0): 1})


def test_a_new_workbook_holds_real_dates_and_exact_text():
    row = [datetime(2024, 2, 29, 8, 30), time(7, 5), timedelta(hours=30), "=A1", "007", 2.5, False, None]
    header = [*"abcdefgh", "long"]
    data = new_workbook(header, [[*row, 10**17 + 1]])
    check_strictly(data)
    assert grid(data, "Sheet") == [header, [*row, "100000000000000001"]]
    sheet = loaded(data).active
    assert (sheet["D2"].data_type, sheet.freeze_panes, sheet.column_dimensions["A"].width) == ("s", "A2", 21)
    assert data == new_workbook(header, [[*row, 10**17 + 1]])


@pytest.mark.parametrize(
    ("rows", "why"), [([["x" * 32_768]], "cell A2 has 32,768"), ([[1]] * 2**20, "1,048,576 rows")], ids=["text", "rows"]
)
def test_a_table_that_no_sheet_holds_is_refused(rows, why):
    with pytest.raises(PlanloopError, match=why):
        new_workbook(["a"], rows)
