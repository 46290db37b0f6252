"""What stands around a table, or spans its cells, survives an edit."""

import io

import pytest
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image
from openpyxl.styles import Font
from openpyxl.worksheet.datavalidation import DataValidation
from PIL import Image as Picture

from planloop_contracts.base import PlanloopError
from tests.support.workbooks import edited, grid, loaded, made, parts, with_parts

_ = None


def test_what_stands_beside_the_table_stays():
    data = made(
        [["k", "n", _, "rate", 2], ["a", "=E1", _, "note"], ["b", 5], ["c", 6, _, "end"], ["sum", "=SUM(B2:B4)"]]
    )
    assert grid(edited(data, [2, 3, 4], 2, new_rows=[4, 2]).data) == [
        ["k", "n", _, "rate", 2],
        ["c", 6, _, "note", _],
        ["a", "=E1", _, _, _],
        ["sum", "=SUM(B2:B3)", _, "end", _],
    ]
    wider = edited(data, [2, 3, 4], 2, new_columns=[0, 1, _], names={2: "new"}).data
    assert grid(wider)[:2] == [["k", "n", "new", _, "rate", 2], ["a", "=F1", _, _, "note", _]]


def test_a_wider_table_below_is_never_torn():
    below = [["p", "q", "r", "s"], [1, 2, 3, 4]]
    data = made([["k", "n"], ["a", 1, _, "note"], ["b", 2], [], *below])
    for changes in ({"new_rows": [3]}, {"new_rows": [2, 3, _, _]}, {"new_columns": [1]}, {"new_columns": [_, 1, 0]}):
        rows = grid(edited(data, [2, 3], 2, **changes).data)
        assert [row[:4] for row in rows[-2:]] == below
        assert "note" in rows[1]


def test_a_column_takes_its_total_and_width_and_leaves_the_title():
    def widen(sheet):
        sheet.column_dimensions["C"].width = 30
        sheet["C2"].font = Font(bold=True)
        sheet["C3"].number_format = "0%"
        sheet.merge_cells("A1:C1")

    data = made([["Title"], ["id", "k", "n"], [1, "a", 0.5], [2, "b", 0.25], ["Sum", _, "=SUM(C3:C4)"]], widen)
    result = edited(data, [3, 4], 3, new_columns=[1, 2, _, _], names={2: "a long heading", 3: "z"}, cells={(0, 2): 7})
    assert grid(result.data)[::2] == [["Title", _, _, _], ["a", 0.5, 7, _], ["Sum", "=SUM(B3:B4)", _, _]]
    sheet = loaded(result.data)["S"]
    assert (sheet.column_dimensions["B"].width, sheet.column_dimensions["C"].width) == (30, 16)
    assert (sheet["C2"].font.b, sheet["C3"].number_format, str(sheet.merged_cells)) == (True, "General", "A1:D1")


def test_rows_stay_with_their_subtotals():
    data = made([["k", "n"], ["a", 1], ["b", 2], ["sub", "=SUM(B2:B3)"], ["c", 3], ["d", 4], ["sub", "=SUM(B5:B6)"]])
    after = edited(data, [2, 3, 5, 6], 2, new_rows=[3, 2, _, 6], cells={(2, 1): 10}).data
    assert [row[1] for row in grid(after, values=True)] == ["n", 2, 1, 10, 13, 4, 4]
    with pytest.raises(PlanloopError, match="the heading or subtotal in row 4 of sheet S"):
        edited(data, [2, 3, 5, 6], 2, new_rows=[6, 5, 3, 2])


def test_a_merged_value_stays_with_the_rest_of_its_rows():
    data = made([["region", "n"], ["N", 1], [_, 2], [_, 3], ["S", 4]], lambda sheet: sheet.merge_cells("A2:A4"))
    after = edited(data, range(2, 6), 2, new_rows=[5, 4, 3]).data
    assert (grid(after)[1:], str(loaded(after)["S"].merged_cells)) == ([["S", 4], ["N", 3], [_, 2]], "A3:A4")
    assert grid(edited(data, range(2, 6), 2, new_rows=[4]).data)[1:] == [["N", 3]]
    renamed = edited(data, range(2, 6), 2, cells={(row, 0): "North" for row in range(3)}).data
    assert [row[0] for row in grid(renamed)] == ["region", "North", _, _, "S"]
    for changes in ({"new_rows": [2, 5, 3, 4]}, {"cells": {(1, 0): "East"}}):
        with pytest.raises(PlanloopError, match="the merged cells S!A2:A4"):
            edited(data, range(2, 6), 2, **changes)


def test_comments_pictures_and_validations_go_with_their_rows():
    def decorate(sheet):
        sheet["A2"].comment, sheet["A3"].comment = Comment("first", "x"), Comment("second", "x")
        sheet.add_data_validation(DataValidation("custom", "A2<>A1", sqref="A2:A3"))
        Picture.new("RGB", (9, 9)).save(picture := io.BytesIO(), "png")
        sheet.add_image(Image(picture), "A2")

    data = made([["k"], ["a"], ["b"], ["c"], ["d"]], decorate)
    result = edited(data, range(2, 6), 1, new_rows=[4, 5, 2])
    sheet = loaded(result.data)["S"]
    rule = sheet.data_validations.dataValidation[0]
    assert [cell.comment and cell.comment.text for cell in sheet["A"]] == [_, _, _, "first"]
    assert (str(rule.sqref), rule.formula1, sheet._images[0].anchor._from.row) == ("A4", "A4<>A3", 3)
    boxes = next(part for name, part in parts(result.data).items() if name.endswith(".vml"))
    assert (boxes.count(b"Row>"), boxes.count(b"Row>3<")) == (2, 1)
    assert result.remarks == ["The comments on S!A3 were deleted with their rows."]


def test_macros_stay_threaded_comments_move_and_the_calculation_chain_goes():
    def linked(**targets):
        links = (f'<Relationship Id="{kind}" Type="http://x/{kind}" Target="/{to}"/>' for kind, to in targets.items())
        return "".join(links) + "</Relationships>"

    links = linked(calcChain="xl/calcChain.xml", vbaProject="xl/vbaProject.bin")
    added = {
        "xl/vbaProject.bin": b"\xd0\xcf macros",
        "xl/calcChain.xml": '<calcChain><c r="A4" i="1"/></calcChain>',
        "xl/thread.xml": '<ThreadedComments><threadedComment ref="A2"/><threadedComment ref="A3"/></ThreadedComments>',
        "xl/_rels/workbook.xml.rels": lambda xml: xml.replace("</Relationships>", links),
        "xl/worksheets/_rels/sheet1.xml.rels": (
            '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
            + linked(threadedComment="xl/thread.xml")
        ),
    }
    result = edited(with_parts(made([["n"], [1], [2], ["=SUM(A2:A3)"]]), added), [2, 3], 1, new_rows=[3])
    after = parts(result.data)
    assert after["xl/vbaProject.bin"] == added["xl/vbaProject.bin"]
    assert after["xl/thread.xml"].endswith(b'<ThreadedComments><threadedComment ref="A2"/></ThreadedComments>')
    assert not [name for name, part in after.items() if "calcChain" in name or b"calcChain" in part]
    assert "macros" in result.remarks[-1]


def test_a_table_can_be_emptied_and_filled_again():
    emptied = edited(made([["n"], [1], [2], ["=SUM(A2:A3)"]]), [2, 3], 1, new_rows=[]).data
    assert grid(emptied, values=True) == [["n"], [_], [0]]
    filled = edited(emptied, [], 1, new_rows=[_, _], cells={(0, 0): 4, (1, 0): 5}).data
    assert grid(filled, values=True) == [["n"], [4], [5], [9]]


def test_a_stray_cell_in_the_last_row_costs_nothing():
    data = made([["n"], [1]], lambda sheet: sheet.__setitem__("CQ1048576", "x"), Sum=[["=SUM(S!A:CQ)"]])
    book = loaded(edited(data, [2], 1, new_rows=[2, _], cells={(1, 0): 2}).data, values=True)
    assert (book["S"]["CQ1048576"].value, book["Sum"]["A1"].value) == ("x", 3)


def test_a_sheet_with_a_prefix_and_no_addresses_is_edited():
    rows = "".join(f"<x:row><x:c><x:v>{n}</x:v></x:c></x:row>" for n in (0, 1, 2))
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    xml = f'<x:worksheet xmlns:x="{main}"><x:sheetData>{rows}</x:sheetData></x:worksheet>'
    data = with_parts(made([]), {"xl/worksheets/sheet1.xml": xml})
    assert grid(edited(data, [2, 3], 1, new_rows=[3, 2], cells={(0, 0): "a"}).data) == [[0], ["a"], [1]]
