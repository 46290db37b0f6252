import functools
import io
import random
import zipfile

import docx
import pytest
from lxml import etree
from PIL import Image

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.read import read_document
from planloop_workspace.documents.tables import tables_in
from planloop_workspace.documents.write import edit_document, make_document
from tests.support import documents

MARKDOWN = """# Report for Łódź

Sales were **up**, by *5 €* in Київ & <Αθήνα>.
Area is 2*3*4 in __init__.py

3. Third
4. Fourth
   - Inner

| Item | Amount |
|---|--:|
| Pipe \\| tap | 1,200.50 |
| Labour | | extra |
"""
TABLE = [["Item", "Amount", ""], ["Pipe | tap", "1,200.50", ""], ["Labour", "", "extra"]]


def text_of(data, name="a.docx"):
    return read_document(data, name).text


def parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def body(data):
    return [etree.tostring(each, method="c14n") for each in etree.fromstring(parts(data)["word/document.xml"])[0]]


def picture():
    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), "PNG")
    return data


@functools.cache
def lease():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Lettings"
    document.sections[0].footer.paragraphs[0].text = "Registered in Leeds"
    document.add_heading("Lease")
    paragraph = document.add_paragraph()
    paragraph.add_run("The rent is ").italic = True
    paragraph.add_run("500").bold = True
    document.add_comment(paragraph.add_run(" a month."), "Agreed.", "Legal")
    document.add_paragraph("The plan: ").add_run().add_picture(picture())
    for clause in ("Pay on time.", "Keep no pets.", "Give notice."):
        document.add_paragraph(clause, "List Number")
    table = document.add_table(3, 3, "Table Grid")
    table.cell(1, 0).merge(table.cell(2, 0))
    for place, text in enumerate(["Room", "Day", "Use", "Hall", "Mon", "Judo", "Hall", "Tue", ""]):
        table.cell(*divmod(place, 3)).text = text
    document.add_paragraph("Signed\nby both.")
    return documents.saved(document)


@pytest.mark.parametrize("name", ["a.docx", "a.pdf"])
def test_a_made_document_reads_as_its_text(name):
    data = make_document(name, MARKDOWN)
    text = text_of(data, name)
    assert "Report for Łódź\nSales were up, by 5 € in Київ & <Αθήνα>.\nArea is 2*3*4 in __init__.py" in text
    assert "3. Third\n4. Fourth" in text
    assert tables_in(name, data, None) == [TABLE]
    assert make_document(name, MARKDOWN) == data


@pytest.mark.parametrize(("text", "named"), [("東京", "東"), ("שלום", "HEBREW")], ids=["no-glyph", "right-to-left"])
def test_letters_that_a_pdf_cannot_draw_are_named(text, named):
    with pytest.raises(PlanloopError, match=named):
        make_document("a.pdf", text)
    assert text_of(make_document("a.docx", text)) == text


def test_only_a_pdf_that_text_can_carry_is_written_over():
    theirs, plain, styled = documents.pdf(["Offer"]), make_document("a.pdf", "Offer"), make_document("a.pdf", "# Offer")
    assert edit_document("a.pdf", theirs, "Offer\n") == theirs
    assert text_of(edit_document("a.pdf", plain, "Other"), "a.pdf") == "Other"
    assert text_of(edit_document("a.pdf", styled, "# Other"), "a.pdf") == "Other"
    for data in (theirs, styled, plain + b"% signed"):
        with pytest.raises(PlanloopError, match="set replace"):
            edit_document("a.pdf", data, "Offer\nMore")


def test_a_made_word_file_takes_other_markdown():
    data = edit_document("a.docx", make_document("a.docx", MARKDOWN), "# Other\n\n**All** new.")
    assert text_of(data) == "# Other\nAll new."


@pytest.mark.parametrize("seed", range(8))
def test_an_edit_of_one_word_paragraph_changes_only_that_one(seed):
    chance, document = random.Random(seed), docx.Document()
    words = ["rent", "is", "due", "5", "März", "a*b", "1.", "|", "(c)", "_x_", "#"]
    for _ in range(10):
        paragraph = document.add_paragraph("The", chance.choice(["Normal", "Heading 2", "List Number", "List Bullet"]))
        for word in chance.choices(words, k=chance.randint(1, 6)):
            run = paragraph.add_run(f" {word}")
            setattr(run.font, chance.choice(["bold", "italic", "underline", "strike", "all_caps"]), True)
        if chance.random() < 0.3:
            paragraph.add_run().add_picture(picture())
    data = documents.saved(document)
    assert edit_document("a.docx", data, text_of(data)) == data
    lines = list(filter(None, text_of(data).split("\n")))
    at = chance.randrange(len(lines))
    lines[at] = chance.choice([lines[at].replace("The", "A new"), f"{lines[at]} now", lines[at].replace("The", "Then")])
    edited = edit_document("a.docx", data, "\n".join(lines))
    assert list(filter(None, text_of(edited).split("\n"))) == lines
    assert [place for place, (old, new) in enumerate(zip(body(data), body(edited), strict=True)) if old != new] == [at]
    assert [name for name, content in parts(edited).items() if content != parts(data)[name]] == ["word/document.xml"]
    assert body(edited)[at].count(b"<w:drawing") == body(data)[at].count(b"<w:drawing")


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("500", "~~500~~750", None),
        ("Acme Lettings", "Apex", None),
        ("The plan:", "Bills are extra.\nThe plan:", None),
        ("Tue | ", "Tue | Yoga", None),
        ("Signed", "Gym | Wed | Chess\nSigned", None),
        ("Hall | Mon | Judo\n", "", None),
        ("Signed\n", "Signed\nand dated\n", None),
        ("The plan:\n", "", None),
        ("both.", "both.\n\n## Annex\n- One\n1. A new list\n2. Goes on\nA | B\n1 | 2", None),
        ("2. Keep no pets.\n3.", "2. Be quiet.\n3. Keep no pets.\n4.", None),
        ("2. Keep no pets.\n3.", "3.", "2."),
    ],
    ids=[
        "strike",
        "header",
        "paragraph",
        "cell",
        "new-row",
        "lost-row",
        "line",
        "caption",
        "annex",
        "new-clause",
        "lost-clause",
    ],
)
def test_a_word_file_is_edited_in_place(old, new, result):
    text = text_of(lease())
    edited = edit_document("a.docx", lease(), text.replace(old, new))
    assert old in text and text_of(edited) == text.replace(old, result or new)
    assert b"<w:drawing" in parts(edited)["word/document.xml"]


def test_changed_words_keep_their_formatting_and_added_lines_join_the_body():
    edited = edit_document("a.docx", lease(), f"{text_of(lease()).replace('500', '750')}\nValid until May.")
    paragraphs = docx.Document(io.BytesIO(edited)).paragraphs
    assert [run.text for run in paragraphs[1].runs if run.bold] == ["750"]
    assert paragraphs[-1].text == "Valid until May."


def test_a_moved_paragraph_takes_its_formatting_and_picture_along():
    text = text_of(lease()).replace("The plan:\n", "").replace("# Lease\n", "# Lease\nThe plan:\n")
    before, after = body(lease()), body(edit_document("a.docx", lease(), text))
    assert after == [before[0], before[2], before[1], *before[3:]]


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("Acme Lettings\n\n# Lease", "Dear tenant", "a header"),
        ("Room | Day | Use\nHall | Mon | Judo\nHall | Tue | \n", "", "a table"),
        ("Hall | Mon", "Gym | Mon", "a merged cell"),
        ("Day | Use", "Day | Use | Cost", "the columns"),
        ("Agreed.", "Refused.", "a comment"),
        ("3. Give", "7. Give", "automatic numbering"),
    ],
    ids=["header", "table", "merged", "column", "comment", "number"],
)
def test_what_a_word_file_would_lose_is_named(old, new, lost):
    with pytest.raises(PlanloopError, match=f"{lost}.*set replace"):
        edit_document("a.docx", lease(), text_of(lease()).replace(old, new))
