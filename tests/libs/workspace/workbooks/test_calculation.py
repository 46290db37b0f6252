"""Formulas with no saved value get the one that Excel shows, or are named."""

from datetime import date

from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

from planloop_workspace.workbooks.book import CellError
from planloop_workspace.workbooks.calculation import calculate
from tests.support.workbooks import made, orders_by_xlsxwriter

SALES = [["Name", "Unit Price", "Day"], *([n, p, date(2024, 1, 31)] for n, p in (("a", 0.1), ("b", 0.2), ("A", 4)))]
RESULTS = {
    '=SUMIFS(S!B:B,S!A:A,"a")': 4.1,
    "=Prices*10": 1,
    '=VLOOKUP("b",S!A:C,2,FALSE)': 0.2,
    '=_xlfn.XLOOKUP("b",Sales[Name],Sales[Unit Price])': 0.2,
    '=TEXT(EDATE(S!C2,1),"d mmm yyyy")': "29 Feb 2024",
    "=ROWS(A$1:A6)": 6,
    "=SUM(Sales[[#Data],Day])": 3 * 45322,
    '=SUMPRODUCT((MONTH(S!C2:C4)=1)*ISNUMBER(SEARCH("a",S!A2:A4))*Prices)': 4.1,
    "=SUMPRODUCT(1/COUNTIF(S!A2:A4,S!A2:A4))": 2,
    '=SUM(SUMIFS(Prices,S!A2:A4,{"a","b"}))': 4.3,
    "=FLOOR(0.3,0.1)+INT(4.35*100)": 435.3,
    "=SUMPRODUCT(ROW(Prices)*IFERROR(0/(Prices-4)+1,0))": 5,
    "=S!C2+1": 45323,
    "=SUM(Prices)*Vat": 0.86,
    "=SUM(S!B2:B3)=0.3": True,
    '="{0} "&S!B2+S!B3': "{0} 0.3",
    "=S!B2+S!B3-0.3": 0,
    "=SUBTOTAL(109,Prices)": 4.1,
    "=SUM(S:Last!B2)": 0.1,
    '=MATCH("z",S!A:A,0)': CellError("#N/A"),
}


def _describe(sheet):
    sheet.add_table(Table(displayName="Sales", ref="A1:C4"))
    sheet.parent.defined_names["Prices"] = DefinedName("Prices", attr_text="S!$B$2:$B$4")
    sheet.parent.defined_names["Vat"] = DefinedName("Vat", attr_text="0.2")
    sheet.row_dimensions[3].hidden = True
    sheet["CQ1048576"] = "stray"


def test_everyday_formulas_give_excels_values():
    calculation = calculate(made(SALES, _describe, Last=[], Sums=[[formula] for formula in RESULTS]), "sales.xlsx")
    values = [round(value, 12) if type(value) is float else value for value in calculation.values["Sums"].values()]
    assert (dict(zip(RESULTS, values, strict=True)), calculation.failures) == (RESULTS, {})


def test_what_cannot_be_calculated_is_named_with_all_that_depends_on_it():
    formulas = [
        "=MYSTERY(1)",
        "=IFERROR(SUM(A1:A1,A1:A1),0)",
        "=COUNT(A1:A2)",
        "=[1]S!A1",
        "=Nobody",
        "=A6",
        "=1+",
        "=1+1",
    ]
    calculation = calculate(made([[formula] for formula in formulas]), "odd.xlsx")
    assert calculation.values == {"S": {(8, 0): 2}}
    assert [reason for _, reason in sorted(calculation.failures["S"].items())][:6] == [
        "uses the function MYSTERY",
        *["depends on S!A1, which uses the function MYSTERY"] * 2,
        "refers to another workbook",
        "uses the name Nobody, which the workbook does not define",
        "depends on itself",
    ]


def test_what_the_library_would_get_wrong_is_not_calculated():
    row = ["$1,200", "=IFERROR(A1+1,0)", '=TEXT(5551234,"000-0000")', "=SUM(BITAND(A2:A3,1))"]
    calculation = calculate(made([row]), "odd.xlsx")
    assert (calculation.values, len(calculation.failures["S"])) == ({}, 3)


def test_the_zeros_that_stand_in_for_results_are_not_believed():
    assert calculate(orders_by_xlsxwriter(), "orders.xlsx").values["My Orders"][4, 5] == 3
