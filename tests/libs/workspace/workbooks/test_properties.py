"""Random edits of workbooks as three programs write them, held against plain arithmetic and against LibreOffice."""

import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate
from random import Random

import docx
import pytest

from planloop_workspace.documents.write import make_document
from planloop_workspace.workbooks.calculation import calculate
from planloop_workspace.workbooks.editing import edit_sheet
from planloop_workspace.workbooks.new import new_workbook
from tests.support.office import converted
from tests.support.workbooks import (
    ROWS,
    check_strictly,
    grid,
    loaded,
    orders_by_openpyxl,
    orders_by_xlsxwriter,
    orders_edit,
    parts,
    random_edit,
)

SHEET = "My Orders"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return tmp_path_factory.mktemp("office")


@pytest.fixture(scope="module")
def books(office):
    written = {"openpyxl": orders_by_openpyxl(), "xlsxwriter": orders_by_xlsxwriter()}
    return written | {"libreoffice": converted({"orders.xlsx": written["openpyxl"]}, office, "xlsx")["orders.xlsx"]}


def values(data):
    """By sheet, as a reader sees them: the saved values, and calculated ones where the writer saved none."""
    book, calculation = loaded(data, values=True), calculate(data, "orders.xlsx")
    assert not calculation.failures
    for name, cells in calculation.values.items():
        for (row, column), value in cells.items():
            book[name].cell(row, column + 1, value)
    return {sheet.title: [list(row) for row in sheet.values] for sheet in book}


def test_an_edit_that_changes_nothing_leaves_the_file_equal(books):
    for data in books.values():
        assert edit_sheet(data, "orders.xlsx", SHEET, orders_edit()).data == data


def test_an_edit_of_one_cell_changes_only_that_cell(books):
    def described(data):
        cells = (cell for row in loaded(data)[SHEET].iter_rows() for cell in row)
        return {cell.coordinate: (cell.value, cell._style, cell.comment and cell.comment.text) for cell in cells}

    for seed, data in enumerate([*books.values()] * 2):
        random = Random(seed)
        row, column = random.randrange(len(ROWS)), random.randrange(3)
        value = random.randrange(50, 99) if column else "other"
        after = edit_sheet(data, "orders.xlsx", SHEET, orders_edit(cells={(row, column): value})).data
        old, new, place = described(data), described(after), f"{'ABC'[column]}{ROWS[row]}"
        assert new == {**old, place: (value, *old[place][1:])}
        holds_values = ("sheet1.xml", "sheet2.xml", "chart1.xml", "sharedStrings.xml")
        assert list(parts(after)) == list(parts(data))
        assert all(name.endswith(holds_values) for name, part in parts(after).items() if part != parts(data)[name])


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter", "libreoffice"])
def test_random_edits_keep_each_row_whole_and_every_total_right(books, writer):
    for seed in range(8):
        edit, items = random_edit(Random(f"{writer}{seed}"))
        check_edit(edit_sheet(books[writer], "orders.xlsx", SHEET, edit).data, items)


def check_edit(data, items):
    check_strictly(data)
    shown, sheet = values(data), loaded(data)[SHEET]
    header, *rows = shown[SHEET][2:]
    found = [dict(zip(header, row, strict=True)) for row in rows]
    totals = [item["Qty"] * item["Price"] * (1 - item["Rebate"]) for item in items]
    for item, row, total, balance in zip(items, found, totals, accumulate(totals), strict=False):
        assert {name: row[name] for name in item} == item
        assert (row["Total"], row["Balance"]) == pytest.approx((total, balance))
    assert found[len(items)]["Total"] == pytest.approx(sum(totals))
    assert (shown[SHEET][0][0], rows[len(items) + 2][0]) == ("Orders", "Prices are net.")
    tape = sum(item["Price"] for item in items if item["Item"] == "tape")
    summary = [sum(totals), sum(item["Qty"] for item in items), tape, sum(totals), len(items), 2 * sum(totals)]
    assert [row[0] for row in shown["Summary"]] == pytest.approx(summary)
    names = {item["Item"] for item in items}
    assert {cell.value for cell in sheet["A"] if cell.comment} == names & {"ink"}
    assert {cell.value for cell in sheet["A"] if cell.hyperlink} == names & {"pad"}
    assert all(sheet.row_dimensions[cell.row].height == 33 for cell in sheet["A"] if cell.value == "clip")
    quantity, total = (chr(ord("A") + header.index(name)) for name in ("Qty", "Total"))
    last = len(items) + 3
    assert sheet._charts[0].series[0].val.numRef.f == f"'My Orders'!${total}$4" + f":${total}${last}"
    assert str(sheet.data_validations.dataValidation[0].sqref) == f"{quantity}4" + f":{quantity}{last}" * (last > 4)
    assert [f"${quantity}4>4"] in [rule.formula for each in sheet.conditional_formatting for rule in each.rules]


def test_libreoffice_opens_what_is_made_and_calculates_the_same_values(books, office):
    files = {
        f"{writer}{seed}.xlsx": edit_sheet(data, "orders.xlsx", SHEET, random_edit(Random(seed))[0]).data
        for seed, (writer, data) in enumerate(books.items())
    }
    row = ["=1+1", "007", 10**17 + 1, Decimal("2.5"), True, datetime(2024, 2, 29, 8, 30), time(7, 5), timedelta(1.25)]
    files["new.xlsx"] = new_workbook([*"abcdefgh", "i"], [[*row, date(2024, 1, 31)]])
    for name, data in converted(files, office, "xlsx").items():
        for sheet, rows in values(files[name]).items():
            ours, theirs = (
                {
                    (r, c): round(v, 9) if isinstance(v, float) else v
                    for r, cells in enumerate(table)
                    for c, v in enumerate(cells)
                    if v is not None
                }
                for table in (rows, grid(data, sheet, values=True))
            )
            assert ours == theirs, name
    letter = make_document("letter.docx", "# Orders\n\nDear **all**,\n\n| Item | Qty |\n|---|---|\n| pen | 2 |\n")
    opened = docx.Document(io.BytesIO(converted({"letter.docx": letter}, office, "docx")["letter.docx"]))
    assert [paragraph.text for paragraph in opened.paragraphs][:2] == ["Orders", "Dear all,"]
    assert [cell.text for cell in opened.tables[0].rows[1].cells] == ["pen", "2"]
