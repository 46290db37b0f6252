import io
import tracemalloc
from datetime import date, time, timedelta
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.located import read_tables
from planloop_workspace.tables.model import Conventions
from planloop_workspace.tables.spreadsheets import workbook_text
from tests.support.tables import ask, load

SAMPLES = Path(__file__).with_name("samples")


def book(rows, merged=(), formats=None, cells=None, hidden=None):
    """One sheet, S. `formats` is by column or cell, and `hidden` holds the rows of a hidden sheet before it."""
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.title = "S"
    for row in rows:
        sheet.append(row)
    for place, value in (cells or {}).items():
        sheet[place] = value
    for place, code in (formats or {}).items():
        for cell in sheet[place] if place.isalpha() else [sheet[place]]:
            cell.number_format = code
    for area in merged:
        sheet.merge_cells(area)
    if hidden:
        (old := workbook.create_sheet("Old", 0)).sheet_state = "hidden"
        for row in hidden:
            old.append(row)
        workbook.active = sheet
    workbook.save(data := io.BytesIO())
    return data.getvalue()


def rows_of(data, sql="FROM t", *parts):
    return ask(load({"t.xlsx": data}, *parts), sql)[1]


def looks():
    """Each file in samples/ holds the same. LibreOffice saved the .xls and the .ods."""
    rows = [
        ["Region", "Shop", None, "Work", None, "Since", "Ratio"],
        [None, "Zip", "Rent", "Share", "Hours"],
        ["North", 501, 1234.5, 0.075, timedelta(hours=41, minutes=15), date(2024, 1, 5), "#DIV/0!"],
        [None, 10115, -20, 0.199, timedelta(hours=8), date(2024, 2, 3), 1.234],
    ]
    formats = {"B": "00000", "C": '"$"#,##0.00', "D": "0%", "E": "[h]:mm"}
    merged = ["A1:A2", "B1:C1", "D1:E1", "F1:F2", "G1:G2", "A3:A4"]
    return book(rows, merged, formats, hidden=[["a", "b"], [1, 2]])


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods", "xml"])
def test_a_workbook_reads_as_it_looks_in_each_format(suffix):
    data = looks() if suffix == "xlsx" else (SAMPLES / f"looks.{suffix}").read_bytes()
    columns, rows, warnings = ask(load({"t.xls": data}))
    assert columns == ["Region", "Shop Zip", "Shop Rent", "Work Share", "Work Hours", "Since", "Ratio"]
    assert rows == [
        ["North", "00501", 1234.5, 7.5, "41:15:00", "2024-01-05", None],
        ["North", "10115", -20, 19.9, "08:00:00", "2024-02-03", 1.234],
    ]
    assert "G3 shows the error" in " ".join(warnings)
    assert "# Old (hidden sheet)\na,b" in workbook_text(data, "t.xls")


@pytest.mark.parametrize(
    ("code", "value", "read"),
    [
        ('0"%"', 12, 12),
        ("0.0%;[Red]-0.0%", -0.07, -7),
        ('"INV-"0000', 42, "INV-0042"),
        (r"000\-00\-0000", 12345678, "012-34-5678"),
        ("#,##0.00 [$€-407];-#,##0.00 [$€-407]", -1.234, -1.234),
        ('_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_);_(@_)', 5.5, 5.5),
        ('0.0 "days"', 2.5, 2.5),
        ("0.00E+00", 1500, 1500),
        ("mm:ss.0", 1.5 / 86400, "00:00:01.5"),
        ("h:mm AM/PM", time(14, 30), "14:30:00"),
        ("[$-409]mmm-yy;@", 45296, "2024-01-05"),
        ("dd/mm/yyyy hh:mm:ss.000", 45296.5, "2024-01-05 12:00:00"),
    ],
)
def test_a_number_format_says_what_a_value_is(code, value, read):
    assert rows_of(book([["id", "x"], ["a", value]], formats={"B2": code})) == [["a", read]]


def test_mixed_currencies_add_up_only_where_a_column_names_them():
    formats = {"B2": "[$$-409]0", "B3": "[$¥-411]0"}
    with pytest.raises(PlanloopError, match="different units"):
        rows_of(book([["Item", "Price"], ["Bus", 100], ["Inn", 5000]], formats=formats), "SELECT sum(Price) FROM t")
    named = book([["In", "Price"], ["USD", 100], ["JPY", 5000]], formats=formats)
    assert rows_of(named, "SELECT sum(Price) FROM t WHERE \"In\" = 'USD'") == [[100]]


def test_durations_and_times_of_day_add_up():
    data = book(
        [["Who", "Spent", "Break"], ["A", timedelta(hours=30), time(0, 45)], ["B", timedelta(hours=8), time(1)]]
    )
    assert rows_of(data, "SELECT sum(Spent) FROM t") == [["38:00:00"]]
    assert rows_of(data, "SELECT sum(Break) FROM t") == [["01:45:00"]]


def test_a_merged_label_covers_its_rows_and_a_merged_amount_counts_once():
    rows = [["Order", "Item", "Shipping"], [1001, "Tea", 5], [None, "Jam"], [1002, "Oil", 7], ["Total", None, 12]]
    data = book(rows, ["A2:A3", "C2:C3", "A5:B5"])
    assert rows_of(data) == [[1001, "Tea", 5], [1001, "Jam", None], [1002, "Oil", 7]]


def test_a_merged_price_holds_for_each_row_and_a_merged_line_is_a_heading():
    rows = [["Item", "Unit price", "n"], ["Drinks"], ["Tea", 2, 1], ["Coffee", None, 3], ["Food"], ["Jam", 4, 1]]
    assert rows_of(book(rows, ["A2:C2", "B3:B4", "A5:C5"])) == [["Tea", 2, 1], ["Coffee", 2, 3], ["Jam", 4, 1]]


def test_text_merged_across_columns_stands_in_each():
    rows = [["Name", "Mon", "Tue"], ["Ada", "Leave"], ["Ben", "Early", "Late"]]
    assert rows_of(book(rows, ["B2:C2"]))[0] == ["Ada", "Leave", "Leave"]


def test_formulas_with_no_saved_value_are_calculated_or_named():
    with xlsxwriter.Workbook(data := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        for row, cells in enumerate([["n", "x"], [2, "=A2*5"], [3, '=WEBSERVICE("x")']]):
            sheet.write_row(row, 0, cells)
    _, rows, (warning,) = ask(load({"t.xlsx": data.getvalue()}))
    assert rows == [[2, 10], [3, None]]
    assert "B3 has a formula with no saved value" in warning


INCOME, COSTS = [["Item", "Sum"], ["Fees", 10], ["Gifts", 20]], [["Item", "Sum"], ["Rent", 7], ["Gas", 1], ["Tax", 2]]


@pytest.mark.parametrize(
    ("rows", "second"),
    [
        ([["Income"], *INCOME, [], ["Costs"], *COSTS], "Costs"),
        ([["Income"], *INCOME, ["Costs"], *COSTS], "Costs"),
        ([["Income"], [], *INCOME, ["Total", 30], [], [], ["Costs:"], [], *COSTS], "Costs"),
        ([*INCOME, [], ["Account", "Amount"], *COSTS[1:]], "S_2"),
        (
            [
                ["Income", None, None, "Costs"],
                *([*a, None, *b] for a, b in zip([*INCOME, [None] * 2], COSTS, strict=True)),
            ],
            "Costs",
        ),
    ],
)
def test_tables_that_share_a_sheet_are_read_apart(rows, second):
    engine = load({"t.xlsx": book(rows)}, second)
    _, first, warnings = ask(engine)
    assert (first, ask(engine, f"FROM {second}")[1]) == (INCOME[1:], COSTS[1:])
    assert f"not {second}" in " ".join(warnings)


@pytest.mark.parametrize(
    ("rows", "count", "width"),
    [
        ([*INCOME, [], *COSTS], 5, 2),
        ([["Report"], *INCOME, [], ["Report"], *COSTS], 5, 2),
        ([["Who", "Team", "n"], ["A", "Sales", 1], ["B", "IT", 2], [], ["C", "Sales", "unpaid"], ["D", "IT", 3]], 4, 3),
        ([*INCOME, [], ["Bob", "absent"], *COSTS[1:]], 6, 2),
        ([["Item", "Q1", None, "Q2", "Q3"], ["Tea", 1, None, 2, 3], ["Jam", 4, None, 5, 6]], 2, 4),
        (
            [
                ["Account", "Main"],
                ["Owner", "Ann"],
                ["Balance", 5],
                [],
                ["Day", "Text", "Sum"],
                [1, "a", 2],
                [2, "b", 3],
            ],
            2,
            3,
        ),
    ],
)
def test_gaps_inside_a_table_do_not_split_it(rows, count, width):
    read = rows_of(book(rows))
    assert (len(read), len(read[0])) == (count, width)


@pytest.mark.parametrize("place", ["Z1048576", "CQ1048576", "XFD9"])
def test_a_stray_cell_far_away_is_a_note_and_costs_little(place):
    data = book(INCOME, cells={place: 1})
    assert rows_of(data) == INCOME[1:]
    tracemalloc.start()
    text = workbook_text(data, "t.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(text) < 2000, peak < 2_000_000) == (True, True)


def test_each_table_knows_where_it_stands(tmp_path):
    rows = [
        [],
        [None, *INCOME[0], None, None, *COSTS[0]],
        [None, "Fees", 10, None, None, "Rent", 7],
        [None, "Gifts", 20, None, None, "Gas", "tbc"],
        [None, "Total", 30, None, None, "Tax", 2],
    ]
    left, right = read_tables("t.xlsx", book(rows), Conventions(), tmp_path)
    assert (left.part, left.positions, left.header_rows, left.places) == ("S", [1, 2], [2], [3, 4])
    assert left.skipped[5][:3] == ["", "Total", "30"]
    assert (right.part, right.sheet, right.positions, right.readings(1)) == ("S_2", "S", [5, 6], [7, "tbc", 2])
