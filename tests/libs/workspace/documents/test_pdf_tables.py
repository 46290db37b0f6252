import io
import random

import pytest
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Frame, FrameBreak, PageTemplate, Paragraph, SimpleDocTemplate, Table

from planloop_workspace.documents.read import read_document
from planloop_workspace.documents.tables import tables_in
from tests.support import documents

WORDS = "the payment was made for repair of a boiler and new pipes in kitchen with labour included monthly rent"
ALL = ((0, 0), (-1, -1), 0.5, "black")
RULES = {
    "none": [],
    "grid": [("GRID", *ALL)],
    "rows": [("LINEBELOW", *ALL)],
    "columns": [("BOX", *ALL), ("LINEAFTER", *ALL), ("LINEBELOW", (0, 0), (-1, 0), 0.5, "black")],
}
STATEMENT = ["Date\tPaid out\tPaid in", "3 Mar\t250.00\t", "4 Mar\t\t80.00", "5 Mar\t19.00\t"]


def prose(chance, words):
    return " ".join(chance.choices(WORDS.split(), k=words)).capitalize()


def built(*parts):
    SimpleDocTemplate(data := io.BytesIO()).build(
        list(parts), onLaterPages=lambda canvas, page: canvas.drawString(70, 30, f"Page {page.page}")
    )
    return data.getvalue()


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("seed", range(4))
def test_a_table_keeps_its_cells_however_it_is_set(rules, seed):
    chance = random.Random(seed)
    rows = [["Date", "Details", "Paid out", "Paid in"]]
    for day in range(50 if seed < 2 else 4):
        amounts = chance.sample([f"{chance.choice([9, 9000]) * chance.random():,.2f}", ""], 2)
        rows.append([f"{day % 28 + 1} Mar", prose(chance, chance.choice([1, 2, 14])), *amounts])
    font = ["Helvetica", "Times-Roman", "Courier"][seed % 3]
    style = [
        ("FONTNAME", (0, 0), (-1, -1), font),
        ("VALIGN", (0, 0), (-1, -1), ["TOP", "MIDDLE", "BOTTOM"][seed % 3]),
        ("ALIGN", (2, seed % 2), (-1, -1), "RIGHT"),
    ]
    text = ParagraphStyle("", fontName=font, alignment=4, spaceBefore=8, spaceAfter=8)
    cells = [[row[0], Paragraph(row[1], ParagraphStyle("", fontName=font)), *row[2:]] for row in rows]
    table = Table(cells, [70, 180, 90, 90], style=style + RULES[rules], repeatRows=seed % 2)
    assert tables_in("a.pdf", built(Paragraph(prose(chance, 60), text), table, Paragraph("Thanks.", text)), None) == [
        rows
    ]


def test_the_text_shows_which_column_a_figure_is_in():
    text = read_document(documents.pdf(["Statement for March", *STATEMENT, "", "Thank you."]), "a.pdf").text
    assert text.splitlines() == [
        *("Statement for March", "Date | Paid out | Paid in"),
        *("3 Mar | 250.00 |", "4 Mar |  | 80.00", "5 Mar | 19.00 |", "Thank you."),
    ]


def test_a_page_that_is_turned_and_drawn_column_by_column():
    rows = [line.split("\t") for line in STATEMENT]
    canvas = Canvas(data := io.BytesIO())
    canvas.rotate(90)
    for column in range(3):
        for number, row in enumerate(rows):
            canvas.drawRightString(150 + 120 * column, -100 - 14 * number, row[column])
    canvas.save()
    assert tables_in("a.pdf", data.getvalue(), None) == [rows]


def test_merged_cells_of_a_grid_are_repeated():
    rows = [["Room", "Mon", "Tue"], ["Hall", "Closed", ""], ["", "Judo", "Yoga"]]
    table = Table(rows, style=[*RULES["grid"], ("SPAN", (1, 1), (2, 1)), ("SPAN", (0, 1), (0, 2))])
    assert tables_in("a.pdf", built(table), None) == [[rows[0], ["Hall", "Closed", "Closed"], ["Hall", "Judo", "Yoga"]]]


@pytest.mark.parametrize("alignment", [0, 4], ids=["ragged", "justified"])
def test_two_columns_of_prose_stay_prose_around_a_table(alignment):
    chance, style = random.Random(1), ParagraphStyle("", alignment=alignment, spaceAfter=6)
    texts, rows = [prose(chance, 90) for _ in range(4)], [["Model", "Size"], ["Small", "3"], ["Large", "70"]]
    first, second, third, fourth = (Paragraph(text, style) for text in texts)
    columns = PageTemplate(frames=[Frame(left, 50, 240, 740) for left in (50, 305)])
    BaseDocTemplate(data := io.BytesIO(), pageTemplates=[columns]).build(
        [first, Table(rows, [90, 60]), second, FrameBreak(), third, fourth]
    )
    assert tables_in("a.pdf", data.getvalue(), None) == [rows]
    read = " ".join(read_document(data.getvalue(), "a.pdf").text.split())
    assert all(text in read for text in texts)


@pytest.mark.parametrize(
    "lines",
    [["Invoice:\t17", "Date:\t3 March", "Due:\t2 April"], ["1.\tPay the rent", "2.\tKeep no pets", "3.\tGive notice"]],
    ids=["labels", "list"],
)
def test_what_only_lines_up_is_no_table(lines):
    assert read_document(documents.pdf(lines), "a.pdf").text == "\n".join(lines).replace("\t", " ")


def test_labels_and_amounts_without_headings_read_as_lines():
    lines = ["Issued\t3 March 2024", "Toner\t4 x 6.50\t26.00", "Net\t26.00", "Tax\t5.20"]
    assert read_document(documents.pdf(lines), "a.pdf").text == "\n".join(lines).replace("\t", " ")


def test_raised_digits_do_not_join_a_number():
    assert "10^6" in read_document(built(Paragraph("The cap is 10<super>6</super> units")), "a.pdf").text
