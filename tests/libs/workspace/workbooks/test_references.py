"""References follow the cells that an edit moves, or the edit is refused by name."""

import pytest
from openpyxl.chart import LineChart, Reference
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.formula import ArrayFormula

from planloop_contracts.base import PlanloopError
from planloop_workspace.workbooks.editing import edit_sheet
from planloop_workspace.workbooks.formulas import parse_formula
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

TABLE = [["k", "a", "b"], ["w", 1, 10], ["x", 2, 20], ["y", 3, 30], ["z", 4, 40]]
DATA = range(2, 6)
REVERSED, APPENDED = {"new_rows": [5, 4, 3, 2]}, {"new_rows": [2, 3, 4, 5, None]}


@pytest.mark.parametrize(
    ("formula", "changes", "expected"),
    [
        ("=S!B2+S!$C$5", REVERSED, "=S!B5+S!$C$2"),
        ("=SUM(S!B2:B3)", REVERSED, "=SUM(S!B4:B5)"),
        ("=SUM(S!B2:S!B5)", APPENDED, "=SUM(S!B2:B6)"),
        ("=SUM(S!B$2:B$5)", {"new_rows": [None, 3, 4]}, "=SUM(S!B$2:B$4)"),
        ("=SUM(S!B2:B3)+S!B9", APPENDED, "=SUM(S!B2:B3)+S!B10"),
        ("=SUM(S!B2:B1048576,S!B:B,S!3:3)", {"new_rows": [3, 4]}, "=SUM(S!B2:B1048576,S!B:B,S!2:2)"),
        ("=SUM(OFFSET(S!B2,0,0,4))+SUM(S!B2:INDEX(S!B:B,5))", REVERSED, None),
        ('="S!B2"&B2&LOG10(1E3)&[1]S!B2', REVERSED, None),
        ('=SUMIF(S!A2:A5,"x",S!B2)+SUMIF(A2:A5,"x",B2:B5)', REVERSED, None),
        ("=SUM(S!C:C)+S!C2", {"new_columns": [0, 2]}, "=SUM(S!B:B)+S!B2"),
        ("=SUM(S!B2:C2)", {"new_columns": [0, 1, 2, None]}, None),
        ('=VLOOKUP("x",S!A:C,3,0)', {"new_columns": [0, 2]}, '=VLOOKUP("x",S!A:B,2,0)'),
        ('=VLOOKUP("x",S!A2:B5, 2)', {"new_columns": [0, None, 2, 1]}, '=VLOOKUP("x",S!A2:D5, 4)'),
        ("=INDEX(S!A2:C5,MAX(1,2),2)", {"new_columns": [0, 2, 1]}, "=INDEX(S!A2:C5,MAX(1,2),3)"),
    ],
)
def test_a_reference_follows_its_cells(formula, changes, expected):
    data = edited(made(TABLE, Other=[[formula]]), DATA, 3, **changes).data
    assert grid(data, "Other") == [[expected or formula]]


@pytest.mark.parametrize(
    ("formula", "changes", "why"),
    [
        ("=S!B3*2", {"new_rows": [2, 4, 5]}, "S!B3, which would be deleted"),
        ("=SUM(S!C:C)", {"new_columns": [0, 1]}, "S!C:C, which would be deleted"),
        ("=SUM(S!B2:B3)", {"new_rows": [2, 4, 3, 5]}, "rows would no longer stand together"),
        ('=VLOOKUP("x",S!A:C,2,0)', {"new_columns": [0, 2]}, "reads column B"),
        ('=VLOOKUP("x",S!A:C,2,0)', {"new_columns": [1, 0, 2]}, "would no longer be first"),
        ('=VLOOKUP("x",S!A:C,B1,0)', {"new_columns": [0, 2, 1]}, "a number that it works out"),
        ("=SUMPRODUCT((S!B2:B5>1)*B2:B5)", REVERSED, "pairs the rows of S!B2:B5 with those of B2:B5"),
        ("=SUM(S:Other!B2)", REVERSED, "several sheets"),
    ],
)
def test_a_formula_that_would_break_is_refused_by_name(formula, changes, why):
    with pytest.raises(PlanloopError, match=f"book.xlsx: the formula in Other!A1 .*{why}") as refusal:
        edited(made(TABLE, Other=[[formula]]), DATA, 3, **changes)
    assert refusal.value.code == "cannot_keep"


@pytest.mark.parametrize(
    "text", ["'It''s'!$A1:b$2+T[[#This Row],[a'#b]]", 'IF(A1="x""B2",#REF!,S!#REF!)', "TAX2024x*{1,2;3,4}%", "R1C1"]
)
def test_a_formula_is_written_as_it_was_read(text):
    assert str(parse_formula(text)) == text.replace("b$2", "B$2")


def test_a_running_balance_is_worked_out_again_in_the_new_order():
    rows = [["n", "balance", "so far", "no."], [1, "=G1+A2", "=SUM(A$2:A2)", "=ROW(A1)"]]
    rows += [[n, f"=B{n}+A{n + 1}", f"=SUM(A$2:A{n + 1})", f"=ROW(A{n})"] for n in (2, 3, 4)]
    data = made(rows, lambda sheet: sheet.cell(1, 7, 100), Closing=[["=S!B5"]])
    result = edited(data, DATA, 4, new_rows=[5, None, 3, 4], cells={(1, 0): 10})
    shown = [row[:4] for row in grid(result.data, values=True)[1:]]
    assert shown == [[4, 104, 4, 1], [10, 114, 14, 2], [2, 116, 16, 3], [3, 119, 19, 4]]
    assert grid(result.data, "Closing", values=True) == [[119]]
    assert "calculated again" in result.remarks[0]


def test_a_typed_opening_balance_stays_first_or_the_edit_is_refused():
    data = made([["n", "balance"], [0, 50], *([n, f"=B{n + 1}+A{n + 2}"] for n in (1, 2, 3))])
    assert grid(edited(data, DATA, 2, new_rows=[2, 5, 3]).data, values=True)[1:] == [[0, 50], [3, 53], [1, 54]]
    with pytest.raises(PlanloopError, match="the value in S!B2 starts or ends a running calculation"):
        edited(data, DATA, 2, **REVERSED)


def test_shared_formulas_follow_and_stay_shared_while_nothing_moves():
    def shared(xml):
        xml = xml.replace("<f>A2*2</f>", '<f t="shared" ref="B2:B3" si="0">A2*2</f>')
        return xml.replace("<f>A3*2</f>", '<f t="shared" si="0"/>')

    data = with_parts(made([["n", "twice"], [1, "=A2*2"], [5, "=A3*2"]]), {"xl/worksheets/sheet1.xml": shared})
    assert grid(edited(data, [2, 3], 2, new_rows=[3]).data) == [["n", "twice"], [5, "=A2*2"]]
    changed = edited(data, [2, 3], 2, cells={(1, 0): 7}).data
    assert b'<f t="shared" si="0"></f><v>14</v>' in parts(changed)["xl/worksheets/sheet1.xml"]


def test_an_array_formula_moves_whole_or_not_at_all():
    def add_arrays(sheet):
        sheet["B8"] = ArrayFormula("B8:C8", "=B2:C2*SUM(IF(B2:B5>2,1))")

    data = edited(made(TABLE, add_arrays), DATA, 3, new_rows=[2, 3, 5]).data
    assert (loaded(data)["S"]["B7"].value.ref, grid(data, values=True)[6]) == ("B7:C7", [None, 1, 10])
    data = made(TABLE, lambda sheet: sheet.__setitem__("C2", ArrayFormula("C2:C5", "=B2:B5*10")))
    with pytest.raises(PlanloopError, match="the array formula in S!C2:C5 would be split"):
        edited(data, DATA, 3, **REVERSED)


def test_names_print_areas_and_filters_follow():
    def lay_out(sheet):
        sheet.parent.defined_names["Top"] = DefinedName("Top", attr_text="S!$C$2")
        sheet.print_area, sheet.auto_filter.ref = "A1:C5", "A1:C5"
        sheet.auto_filter.add_filter_column(2, ["10"])

    data = made(TABLE, lay_out)
    book = loaded(edited(data, DATA, 3, new_rows=[3, 2, 4, 5, None], new_columns=[2, 0]).data)
    assert (book.defined_names["Top"].attr_text, book["S"].print_area) == ("S!$A$3", "'S'!$A$1:$B$6")
    assert (book["S"].auto_filter.ref, book["S"].auto_filter.filterColumn[0].colId) == ("A1:B6", 0)
    with pytest.raises(PlanloopError, match="the name Top refers to"):
        edited(data, DATA, 3, new_rows=[3])


def test_an_excel_table_follows_with_its_structured_references():
    edit = orders_edit(
        new_rows=[*ROWS, None],
        new_columns=[0, 2, 1, 3, 5, 6, None],
        names={2: "Count [pcs]", 6: "Note"},
        cells={(6, 0): "nib", (6, 1): 2, (6, 2): 3, (6, 3): 50},
    )
    data = edit_sheet(orders_by_xlsxwriter(), "orders.xlsx", "My Orders", edit).data
    check_strictly(data)
    sheet = loaded(data)["My Orders"]
    table = sheet.tables["Orders"]
    assert (table.ref, table.autoFilter.ref) == ("A3:G11", "A3:G10")
    assert sheet["E10"].value == "=" + table.tableColumns[4].calculatedColumnFormula.attr_text
    assert "[[#This Row],[Count '[pcs']]]*" in sheet["E10"].value
    assert grid(data, "My Orders", values=True)[9][4] == 3
    assert b'<c:pt idx="6"><c:v>nib</c:v></c:pt>' in parts(data)["xl/charts/chart1.xml"]


def test_an_emptied_excel_table_gives_its_formula_to_new_rows():
    emptied = edit_sheet(orders_by_xlsxwriter(), "orders.xlsx", "My Orders", orders_edit(new_rows=[])).data
    cells = {(row, column): 10 for row in (0, 1) for column in (1, 2, 3)}
    filled = edited(emptied, [], 7, "My Orders", header_rows=[3], new_rows=[None, None], cells=cells).data
    assert [row[5] for row in grid(filled, "My Orders", values=True)[2:6]] == ["Total", 90, 90, 180]


def test_a_chart_keeps_a_column_from_being_deleted():
    chart = LineChart()
    data = made(TABLE, lambda sheet: (chart.add_data(Reference(sheet, 3, 2, 3, 5)), sheet.add_chart(chart, "A8")))
    assert loaded(edited(data, DATA, 3, **APPENDED).data)["S"]._charts[0].anchor._from.row == 8
    with pytest.raises(PlanloopError, match="a chart on sheet S refers to"):
        edited(data, DATA, 3, new_columns=[0, 1])


def test_a_pivot_source_grows_and_is_refreshed():
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    source = '<cacheSource type="worksheet"><worksheetSource ref="A1:C5" sheet="S"/></cacheSource>'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.pivotCacheDefinition+xml"
    listing = f'<Override PartName="/xl/pivot.xml" ContentType="{kind}"/></Types>'
    added = {
        "xl/pivot.xml": f"<pivotCacheDefinition {main}>{source}</pivotCacheDefinition>",
        "[Content_Types].xml": lambda xml: xml.replace("</Types>", listing),
    }
    result = edited(with_parts(made(TABLE), added), DATA, 3, **APPENDED)
    assert (
        b'refreshOnLoad="1"><cacheSource type="worksheet"><worksheetSource ref="A1:C6"'
        in parts(result.data)["xl/pivot.xml"]
    )
    assert "Pivot tables" in result.remarks[0]
