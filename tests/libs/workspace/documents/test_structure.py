import io
import sqlite3
import zipfile
from contextlib import closing
from email.message import EmailMessage

import docx
import pptx
import pytest
from pptx.chart.data import CategoryChartData

from planloop_workspace.documents.read import read_document
from planloop_workspace.documents.tables import tables_in
from planloop_workspace.documents.word.make import element
from tests.support import documents

ROTA = [["Room", "Mon", "Tue"], ["Hall", "Closed", "Closed"], ["Hall", "Judo", ""]]


def lines(data, name):
    return read_document(data, name).text.splitlines()


def fill_rota(table):
    table.cell(1, 1).merge(table.cell(1, 2))
    table.cell(1, 0).merge(table.cell(2, 0))
    for row, column in ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 1)):
        table.cell(row, column).text = ROTA[row][column]


def test_word_counts_its_clauses():
    document = docx.Document()
    forms = [("upperRoman", "Article %1"), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")]
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/>{"<w:isLgl/>" * (depth == 1)}'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (form, text) in enumerate(forms)
    )
    numbering = document.part.numbering_part.element
    numbering.insert(0, element(f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>'))
    first, restarted = numbering.add_num(90), numbering.add_num(90)
    restarted.add_lvlOverride(0).add_startOverride(9)
    for number, depth in [*((first, depth) for depth in (0, 1, 2, 2, 1, 2, 0, 1)), (restarted, 0), (restarted, 0)]:
        setting = document.add_paragraph("x")._p.get_or_add_pPr().get_or_add_numPr()
        setting.get_or_add_ilvl().val, setting.get_or_add_numId().val = depth, number.numId
    for style in ("List Number", "List Bullet", "List Number"):
        document.add_paragraph("x", style)
    assert [line.removesuffix(" x") for line in lines(documents.saved(document), "a.docx")] == [
        *("Article I", "1.1", "(a)", "(b)", "1.2", "(a)", "Article II", "2.1", "Article IX", "Article X"),
        *("1.", "-", "2."),
    ]


def test_word_shows_struck_raised_and_commented_text():
    document = docx.Document()
    paragraph = document.add_paragraph()
    runs = [paragraph.add_run(text) for text in ("Pay ", "500", "750", " per 10", "6", " by the 1", "st", "secret")]
    runs[1].font.strike = runs[4].font.superscript = runs[6].font.superscript = runs[7].font.hidden = True
    document.add_comment(runs[2], "Too high.", "Legal")
    assert lines(documents.saved(document), "a.docx") == [
        "Pay ~~500~~750 per 10^6 by the 1st",
        '[Comment by Legal on "750": Too high.]',
    ]


def test_word_repeats_merged_cells():
    document = docx.Document()
    fill_rota(document.add_table(3, 3))
    assert tables_in("a.docx", documents.saved(document), None) == [ROTA]
    assert lines(documents.saved(document), "a.docx")[1] == "Hall | Closed | Closed"


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<ol type=a start=3><li>x<li value=9>y<ol type=I><li>z</ol></ol>", ["c. x", "i. y", "   I. z"]),
        ("<style>ol {list-style: lower-roman}</style><ol reversed><li>x<li>y</ol>", ["ii. x", "i. y"]),
        ("<style>.was {text-decoration: line-through}</style><b class=was>5</b><strike>6</strike> 7", ["~~5~~~~6~~ 7"]),
        ("10<sup>6</sup> H<sub>2</sub>O 2<sup>nd</sup> 2<sup>3</sup>4 Acme<sup>®</sup>", ["10^6 H2O 2nd 2^(3)4 Acme®"]),
    ],
    ids=["numbers", "styled-numbers", "struck", "scripts"],
)
def test_html_reads_as_a_browser_shows_it(page, expected):
    assert lines(page.encode(), "a.html") == expected


@pytest.mark.parametrize("name", ["a.html", "export.xls"])
def test_html_repeats_merged_cells(name):
    page = b"<table><tr><th>Room<th>Mon<th>Tue<tr><td rowspan=2>Hall<td colspan=9>Closed<tr><td>Judo<td></table>"
    assert tables_in(name, page, None) == [ROTA]
    assert lines(page, name)[2:] == ["| Hall | Closed | Closed |", "| Hall | Judo |  |"]


def test_slides_give_their_tables_charts_and_notes():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Launch", "Mention the budget."
    fill_rota(slide.shapes.add_table(3, 3, 0, 0, 900, 900).table)
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "In a group"
    figures = CategoryChartData()
    figures.categories = ["North", "South"]
    figures.add_series("Sales", [3, 4])
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_chart(51, 0, 0, 900, 900, figures)
    assert read_document(documents.saved(deck), "a.pptx").pages == [
        "# Launch\nRoom | Mon | Tue\nHall | Closed | Closed\nHall | Judo | \nIn a group\nNotes: Mention the budget.",
        "Category | Sales\nNorth | 3\nSouth | 4",
    ]


def opendocument(body):
    names = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in zip("oxtsdp", ("office", "text", "table", "style", "drawing", "presentation"), strict=True)
    )
    styles = (
        '<s:style s:name="old"><s:text-properties s:text-line-through-style="solid"/></s:style>'
        '<x:list-style s:name="L"><x:list-level-style-number x:level="1" s:num-format="a" s:num-suffix=")"/>'
        "</x:list-style>"
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(
            "content.xml", f"<o:document-content {names}>{styles}<o:body>{body}</o:body></o:document-content>"
        )
    return data.getvalue()


def test_opendocument_text_and_slides():
    text = opendocument(
        '<x:h x:outline-level="2">Terms</x:h><x:list x:style-name="L"><x:list-item><x:p>Pay '
        '<x:span x:style-name="old">5</x:span>7</x:p></x:list-item><x:list-item><x:p>Leave</x:p></x:list-item></x:list>'
        '<t:table><t:table-row><t:table-cell t:number-columns-spanned="2"><x:p>Shut</x:p></t:table-cell>'
        "<t:covered-table-cell/><t:table-cell><x:p>Yoga</x:p></t:table-cell></t:table-row></t:table>"
    )
    assert lines(text, "a.odt") == ["## Terms", "a) Pay ~~5~~7", "b) Leave", "Shut | Shut | Yoga"]
    slide = '<d:page><d:frame p:class="title"><x:p>Plan</x:p></d:frame><p:notes><x:p>Smile</x:p></p:notes></d:page>'
    assert read_document(opendocument(slide * 2), "a.odp").pages == ["# Plan\nNotes: Smile"] * 2


def test_a_database_is_read_whatever_its_name():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE orders AS SELECT 'tea' AS item, 2 AS amount")
        assert lines(database.serialize(), "shop.db")[-2:] == ["item,amount", "tea,2"]


def mail(subject, body, **attachments):
    message = EmailMessage()
    message["Subject"], message["Received"] = subject, "by a relay"
    message.set_content(body, cte="base64")
    for name, data in attachments.items():
        message.add_attachment(data, "application", "octet-stream", filename=name.replace("_", "."))
    return message.as_bytes()


def test_email_is_decoded_with_its_attachments():
    data = mail("Wohnung in Köln", "The deposit is 1250 €.", lease_docx=documents.word(["No pets."]), key_bin=b"\0\1")
    read = read_document(data, "a.eml")
    assert read.text.split("\n\n") == [
        *("Subject: Wohnung in Köln", "The deposit is 1250 €."),
        *("# Attachment: lease.docx\nNo pets.", "# Attachment: key.bin\n[Not read.]"),
    ]
    assert "key.bin" in read.remarks[0]
    assert "Received: by a relay" in read_document(data, "a.eml", all_headers=True).text


@pytest.mark.parametrize("end", [b"\r\n", b"\r", b"  \n"])
def test_a_line_that_mail_broke_is_joined(end):
    head = b"Content-Transfer-Encoding: quoted-printable\n\n".replace(b"\n", end.lstrip(b" "))
    assert lines(head + b"12=" + end + b"50 =E2=82=AC", "a.eml") == ["1250 €"]


def test_a_mailbox_has_a_page_for_each_message():
    box = b"".join(b"From a@example.org Mon Mar  4 10:00:00 2024\nSubject: %d\n\n>From here\n\n" % n for n in (1, 2))
    assert read_document(box, "a.mbox").pages == [f"Subject: {number}\n\nFrom here" for number in (1, 2)]


def test_attachments_are_followed_only_so_deep():
    data = mail("Deepest", "x")
    for _ in range(6):
        data = mail("Forward", "x", inner_eml=data)
    read = read_document(data, "a.eml")
    assert "Deepest" not in read.text and "more than 4 messages" in read.remarks[0]
