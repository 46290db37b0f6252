import datetime
import io
from dataclasses import replace

import docx
import openpyxl
import pytest
from PIL import Image

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.documents.mail_merge import mail_merge
from planloop_executor.tools.documents.making import convert_file, fill_template
from planloop_executor.tools.documents.report import write_report
from planloop_executor.tools.files.basic import write_file
from planloop_executor.tools.tables.compare_tables import compare_tables
from planloop_runtime.inference.profiles import SMALL
from planloop_workspace.documents.convert import convert
from planloop_workspace.documents.pictures import addresses_in
from planloop_workspace.documents.read import read_document
from planloop_workspace.documents.templates import fill
from planloop_workspace.documents.word.make import element
from planloop_workspace.documents.write import edit_document, make_document
from planloop_workspace.editing.values import table_in
from planloop_workspace.tables.model import Conventions
from tests.support.replies import Replies
from tests.support.steps import call, make_step

SALES = "town,total\nLeeds,1200.5\n*York*,80"


def saved(document):
    document.save(data := io.BytesIO())
    return data.getvalue()


def picture():
    Image.new("RGB", (900, 500), "teal").save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def opened(data):
    return docx.Document(io.BytesIO(data))


def filled(template, path, table, name="t.md", **values):
    data = template.encode() if isinstance(template, str) else template
    source = ("p.csv", table.encode()) if isinstance(table, str) else table and ("p.xlsx", table)
    return fill((name, data), {}, path, source, values, Conventions())


PROSE = {"chart": "none", "title": "Sales", "heading 1": "Towns", "text 1": "Leeds sold 1,200.50.", "summary": "Good."}


def after_query(step):
    async def table_behind(text):
        return table_in(SALES) if text == SALES else None

    step.table_behind, step.table_results = table_behind, [SALES]
    return step


def test_a_word_template_keeps_its_formatting_and_shows_cells_as_the_sheet_does():
    letter = docx.Document()
    greeting = letter.add_paragraph("Dear ")
    greeting.add_run("{{first_").bold = True
    greeting.add_run("name}}, pay [Amount] by ")
    greeting._p.append(element('<w:fldSimple w:instr="MERGEFIELD Due"><w:r><w:t>«Due»</w:t></w:r></w:fldSimple>'))
    letter.add_table(1, 1).cell(0, 0).text = "{address}"
    letter.sections[0].footer.paragraphs[0].text = "From {{ sender }}"
    book = openpyxl.Workbook()
    book.active.append(["First Name", "Amount", "Due", "Address"])
    book.active.append(["Zoë <&>", 1200.5, datetime.date(2025, 3, 4), "1 High St\nLeeds"])
    book.active["B2"].number_format, book.active["C2"].number_format = '"£"#,##0.00', "d mmmm yyyy"
    result = filled(saved(letter), "a.docx", saved(book), "t.docx", sender="Ops")
    made = opened(result.files["a.docx"])
    assert made.paragraphs[0].text == "Dear Zoë <&>, pay £1,200.50 by 4 March 2025" and not result.warnings
    assert [run.text for run in made.paragraphs[0].runs if run.bold] == ["Zoë <&>"]
    assert made.tables[0].cell(0, 0).text == "1 High St\nLeeds" and "MERGEFIELD" not in made.element.xml
    assert made.sections[0].footer.paragraphs[0].text == "From Ops"


def test_files_are_named_from_a_column_or_numbered_and_never_collide():
    people = "name;fee\nAnn;1,50\nann;2,00\n../x;\n"
    result = filled("{name} owes {fee}. See [this](a.md) [1].", "out/{Name}.md", people)
    assert list(result.files) == ["out/Ann.md", "out/ann-2.md", "out/-x.md"]
    assert result.files["out/Ann.md"] == b"Ann owes 1,50. See [this](a.md) [1]."
    assert result.warnings == ["{fee} was left blank for row 3."]
    assert list(filled("{name}", "out", people).files) == ["out/t-1.md", "out/t-2.md", "out/t-3.md"]


def test_a_placeholder_with_no_column_is_refused_with_the_columns():
    with pytest.raises(PlanloopError, match=r"nothing fills \[Town\]; the columns and values are name, fee"):
        filled("[Name] of [Town]", "a.md", "name,fee\nAnn,1\n")


def test_values_stay_text_in_a_page_and_in_a_document():
    assert filled("<p>{x}</p>", "a.html", None, "t.html", x="<b>{x}").files["a.html"] == b"<p>&lt;b&gt;{x}</p>"
    assert opened(filled("**{x}**", "a.docx", None, x="*a* _b_").files["a.docx"]).paragraphs[0].text == "*a* _b_"


def test_a_document_keeps_its_structure_and_picture_through_every_format():
    text = "# Plan\n\nIt is **due** soon.\n\n![map](m.png)\n\n| a | b |\n| --- | --- |\n| 1 | 2 |\n"
    word = convert("a.md", text.encode(), "a.docx", {"m.png": picture()})[0]["a.docx"]
    back, warnings = convert("a.docx", word, "b.md", {})
    assert back["b.md"].decode().replace("b_pictures/1", "m") == text and "b_pictures/1.png" in back and not warnings
    page = convert("a.docx", word, "a.html", {})[0]["a.html"]
    assert all(part in page for part in (b"<h1>Plan", b"<strong>due", b"<td>2", b'src="data:image/png;base64,'))
    pdf = convert("a.docx", word, "a.pdf", {})[0]["a.pdf"]
    again, warnings = convert("a.pdf", pdf, "c.md", {})
    assert b"| 1 | 2 |" in again["c.md"] and warnings == ["The pictures of a.pdf were left out."]


def test_an_edit_adds_a_picture_and_keeps_those_that_are_there():
    first = make_document("a.docx", "One\n\n![a](a.png)\n\n`![a](a.png)`", {"a.png": picture()})
    text = read_document(first, "a.docx").text + "\n**Two** ![b](my b.png)"
    edited = opened(edit_document("a.docx", first, text, {"my b.png": picture()}))
    assert len(edited.inline_shapes) == 2 and edited.paragraphs[-1].text.strip() == "Two"


async def test_a_glob_is_converted_and_no_file_is_overwritten(tmp_path):
    step = make_step(tmp_path, {"n/a.md": "# A\n![](../c.png)", "n/b.md": "B", "c.png": picture(), "b.html": "mine"})
    assert await call(convert_file, step, path="n/*.md", to="html") == (
        b"Converted n/a.md to n/a.html, n/b.md to n/b.html"
    )
    assert b"<img" in await step.files.read("n/a.html")
    step.files.write("t.html", b"{x}")
    with pytest.raises(PlanloopError, match=r"b\.html exists already"):
        await call(fill_template, step, template="t.html", path="b.html", values={"x": 1})


async def test_write_file_places_a_picture_and_an_earlier_table(tmp_path):
    step = after_query(make_step(tmp_path, {"c.png": picture()}))
    await call(write_file, step, {"q": SALES}, path="r.docx", text="Totals: {{q}}\n![c](c.png) ![d](gone.png)")
    made = opened(await step.files.read("r.docx"))
    assert len(made.inline_shapes) == 1 and made.tables[0].cell(2, 0).text == "*York*"
    assert step.warnings == ["gone.png is no picture in the folder, so only its name stands in the document."]


async def test_a_report_holds_no_figure_that_its_results_lack(tmp_path):
    model = Replies(PROSE | {"chart": "bar", "summary": "Up 37%."})
    step = after_query(make_step(tmp_path, {"c.png": picture()}, model.model))
    await write_report.function(step, path="out/r.html", request="report", results=[SALES, "Drew c.png"])
    page = (await step.files.read("out/r.html")).decode()
    assert "1,200.50" in page and "<td>*York*" in page and page.count("<img") == 1 and "Up 37" not in page
    assert "No result holds 37" in model.questions[1] and "37" in step.warnings[0]


@pytest.mark.parametrize(("chart", "pictures"), [("bar", 1), ("none", 0)])
async def test_a_report_holds_the_chart_that_is_asked_for_and_leaves_no_other_file(tmp_path, chart, pictures):
    step = after_query(make_step(tmp_path, {}, Replies(PROSE | {"chart": chart}).model))
    await write_report.function(step, path="r.docx", request="report", results=[SALES])
    assert len(opened(await step.files.read("r.docx")).inline_shapes) == pictures
    assert (list(step.files.manifest), step.warnings) == (["r.docx"], [])


async def test_the_chart_of_a_markdown_report_is_saved_beside_it(tmp_path):
    step = after_query(make_step(tmp_path, {}, Replies(PROSE | {"chart": "pie"}).model))
    await write_report.function(step, path="out/my r.md", request="report", results=[SALES])
    [address] = addresses_in((await step.files.read("out/my r.md")).decode())
    assert address.startswith("my r_pictures/") and (await step.files.read(f"out/{address}")).startswith(b"\x89PNG")


async def test_a_report_with_nothing_to_draw_says_so(tmp_path):
    step = make_step(tmp_path, {}, Replies(PROSE | {"chart": "bar"}).model)
    await write_report.function(step, path="r.pdf", request="report", results=["Leeds: 1200.50"])
    assert step.warnings == ["The report has no chart: no result is a table of several rows."]


async def test_a_comparison_names_the_file_of_each_row(tmp_path):
    more = "".join(f"{n},New {n},1\n" for n in range(10, 22))
    files = {"a.csv": "id,name,fee\n1,Ana,10\n2,Bo,20\n3,Cy,30\n", "b.csv": f"id,name,fee\n1,Ana,10\n2,Bo,25\n{more}"}
    text = (await call(compare_tables, make_step(tmp_path, files), first="a.csv", second="b.csv")).decode()
    assert "Changed from a.csv to b.csv: 1\n- id 2, name Bo (fee: 20 → 25)\n" in text
    assert "Only in a.csv: 1\n- id 3, name Cy, fee 30\nOnly in b.csv: 12\n" in text
    assert text.endswith("- and 2 more, which a saved table would list\nThe same in both: 1")


async def test_a_file_is_compared_with_an_earlier_table(tmp_path):
    step = after_query(make_step(tmp_path, {"old.csv": "town;total\nLeeds;1200,50\nHull;7,25\n"}))
    text = (await call(compare_tables, step, first="old.csv", second=SALES)).decode()
    assert "Only in old.csv: 1\n- town Hull" in text and "Only in the second table: 1\n" in text
    assert step.table.kinds == ["text", "text", "text", "number"] and step.evidence[0].files == ["old.csv"]


def test_a_text_template_keeps_its_encoding_and_line_ends():
    made = filled("Grüße, {x}\r\n".encode("utf-16"), "a.txt", None, "t.txt", x="Zoë").files["a.txt"]
    assert made == "Grüße, Zoë\r\n".encode("utf-16")


async def merged(tmp_path, *replies):
    files = {"note.txt": "Dear [Name], [fee] is due.", "club.csv": "name;open\nAnn;12,50\nBo;0,00\nCy;3,00\n"}
    step = make_step(
        tmp_path, files, Replies("For: those unpaid", *replies, profile=replace(SMALL, aids=frozenset())).model
    )
    await call(mail_merge, step, template="note.txt", table="club.csv", path="out/{name}.txt", request="those unpaid")
    return step


async def test_a_mail_merge_fills_the_rows_that_were_picked_from_the_columns_that_were_named(tmp_path):
    step = await merged(tmp_path, "SELECT * FROM club WHERE open > 0", {"fee": "open"})
    assert sorted(step.files.own) == ["club.csv", "note.txt", "out/Ann.txt", "out/Cy.txt"]
    assert await step.files.read("out/Ann.txt") == b"Dear Ann, 12,50 is due."
    assert (step.table.columns, step.fixed_call) == (["name", "open"], None)
    assert any('"fee", so it is filled from "open"' in warning for warning in step.warnings)


async def test_a_mail_merge_makes_nothing_where_no_row_is_picked(tmp_path):
    step = await merged(tmp_path, "SELECT * FROM club WHERE open > 100")
    assert step.nothing and len(step.files.own) == 2
