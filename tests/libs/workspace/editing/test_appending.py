import io
from datetime import datetime

import openpyxl
import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.appending import append_onto
from planloop_workspace.editing.values import table_in
from planloop_workspace.tables.model import Conventions

BILL = "vendor,date,total\nAcme,2026-03-04,1234.5"


def appended(name, data, *tables, **options):
    return append_onto(name, data, list(map(table_in, tables)), Conventions(), **options)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"{BILL}\n"),
        ("Total,Paid,Vendor,Date", "Total,Paid,Vendor,Date\n1234.5,,Acme,2026-03-04"),
        (f"{BILL}\n", f"{BILL}\nAcme,2026-03-04,1234.5\n"),
        (
            "Bills\r\n\r\nvendor;date;total\r\nBolt;31.01.2026;2.000,25\r\n",
            "Bills\r\n\r\nvendor;date;total\r\nBolt;31.01.2026;2.000,25\r\nAcme;04.03.2026;1.234,50\r\n",
        ),
    ],
)
def test_rows_go_under_their_columns_as_the_file_spells_them(before, after):
    assert appended("bills.csv", before.encode(), BILL).data.decode() == after


def test_a_column_that_the_file_lacks_is_added_once_it_has_a_value():
    saved = appended("bills.csv", b"vendor,total\nBolt,2\n", "vendor,review\nCog,", "vendor,review\n=Dyn(),odd")
    assert saved.data.decode() == "vendor,total,review\nBolt,2,\nCog,,\n'=Dyn(),,odd\n"
    assert saved.warnings == ["bills.csv had no column review, so it was added."]


def test_a_workbook_keeps_its_other_sheets_and_its_formulas_take_in_the_new_row():
    book = openpyxl.Workbook()
    book.active.append(["note"])
    book.active.append(["Keep me"])
    sheet = book.create_sheet("Bills")
    sheet.append(["vendor", "date", "total", "gross"])
    for row in (2, 3):
        sheet.append([f"V{row}", datetime(2026, 1, row), 10 * row, f"=C{row}*2"])
    sheet.append(["Total", None, "=SUM(C2:C3)"])
    book.save(data := io.BytesIO())
    notes, bills = openpyxl.load_workbook(io.BytesIO(appended("bills.xlsx", data.getvalue(), BILL).data))
    assert list(notes.values) == [("note",), ("Keep me",)]
    assert list(bills.values)[3:] == [
        ("Acme", datetime(2026, 3, 4), 1234.5, "=C4*2"),
        ("Total", None, "=SUM(C2:C4)", None),
    ]


def test_a_missing_workbook_or_sheet_is_made():
    first = appended("bills.xlsx", b"", BILL, sheet="March").data
    book = openpyxl.load_workbook(io.BytesIO(appended("bills.xlsx", first, BILL, BILL, sheet="April").data))
    assert [(sheet.title, sheet.max_row) for sheet in book] == [("March", 2), ("April", 3)]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [("a.csv", b"x,y\n1,2\n", "none of the new rows"), ("a.xlsx", b"\0\1broken", "a.xlsx"), ("a.pdf", b"", "use .csv")],
)
def test_a_file_that_the_rows_do_not_belong_in_is_refused(name, data, cause):
    with pytest.raises(PlanloopError, match=cause):
        appended(name, data, BILL)
