import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_text
from planloop_executor.tools.files.basic import read_file, write_file
from planloop_executor.tools.files.grep import grep
from planloop_executor.tools.tables.save_table import save_table
from planloop_workspace.documents.read import read_document
from tests.support import documents
from tests.support.steps import call, make_step


async def text_in(step, name):
    return read_document(await step.files.read(name), name).text


async def test_text_goes_into_a_word_file_unless_the_step_replaces_it(tmp_path):
    step = make_step(tmp_path, {"offer.docx": documents.word(["Offer", "Price\t500"])})
    await call(write_file, step, path="offer.docx", text="Offer\nPrice | 500\nValid until May.")
    assert await text_in(step, "offer.docx") == "Offer\nPrice | 500\nValid until May."
    with pytest.raises(PlanloopError, match="losing a table"):
        await call(write_file, step, path="offer.docx", text="Withdrawn")
    await call(write_file, step, path="offer.docx", text="Withdrawn", replace=True)
    assert await text_in(step, "offer.docx") == "Withdrawn"


async def test_a_pdf_or_workbook_name_gets_a_real_file(tmp_path):
    step = make_step(tmp_path)
    await call(write_file, step, path="a.pdf", text="Grüße, Łukasz")
    await call(write_file, step, path="a.xlsx", text="| Code | N |\n|---|---|\n| 007 | 2 |")
    assert await text_in(step, "a.pdf") == "Grüße, Łukasz"
    assert (await step.files.read("a.xlsx")).startswith(b"PK") and await text_in(step, "a.xlsx") == "Code,N\n007,2\n"


@pytest.mark.parametrize("name", ["a.pptx", "a.odt", "a.xls", "a.doc", "a.png", "a.zip"])
async def test_text_is_refused_under_another_binary_name(tmp_path, name):
    with pytest.raises(PlanloopError, match=f"text cannot be saved as {name}"):
        await call(write_file, make_step(tmp_path), path=name, text="Words")


async def test_the_bytes_of_a_file_are_written_as_they_are(tmp_path):
    step = make_step(tmp_path, {"export.xls": "<table>"})
    for name, data in {"a.docx": documents.word(["x"]), "a.pdf": documents.pdf(["x"]), "a.xls": b"<table>"}.items():
        await call(write_file, step, results={"r": as_text(data)}, path=name, text="{{r}}")
        assert await step.files.read(name) == data


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
async def test_an_edited_text_keeps_its_encoding_and_another_does_not(tmp_path, encoding):
    step = make_step(tmp_path, dict.fromkeys(("a.txt", "b.txt"), "Café crème\r\n".encode(encoding)))
    await call(write_file, step, path="a.txt", text="Café crème\r\nThé\n")
    await call(write_file, step, path="b.txt", text="Thé\n")
    assert await step.files.read("a.txt") == "Café crème\r\nThé\n".encode(encoding)
    assert await step.files.read("b.txt") == "Thé\n".encode()


async def test_a_page_is_not_overwritten_with_the_text_that_it_is_read_as(tmp_path):
    step = make_step(tmp_path, {"a.html": "<h1>Offer</h1>\n<p>500</p>"})
    text = (await call(read_file, step, path="a.html")).decode()
    with pytest.raises(PlanloopError, match="lose its markup"):
        await call(write_file, step, path="a.html", text=f"{text}\nMore")
    await call(write_file, step, path="a.html", text="<h1>Offer</h1>\n<p>750</p>")
    assert b"750" in await step.files.read("a.html")


async def test_a_csv_cell_does_not_become_a_formula(tmp_path):
    await call(write_file, step := make_step(tmp_path), path="a.csv", text="a,b\n=1+1,-5\n")
    assert await step.files.read("a.csv") == b"a,b\n'=1+1,-5\n"


async def test_every_file_that_grep_passes_over_is_named(tmp_path):
    unread = {"photo.png": b"\0", "tool.exe": b"\0\1", **{f"broken{number}.docx": b"PK" for number in range(7)}}
    step = make_step(tmp_path, {"notes.txt": "rent", **unread})
    assert await call(grep, step, pattern="rent") == b"notes.txt:1:rent"
    assert all(name in " ".join(step.warnings) for name in unread)


async def test_the_text_of_several_sheets_goes_back_to_them(tmp_path):
    step = make_step(tmp_path, {"a.xlsx": documents.workbook(A=[["k", "n"], ["x", 1]], B=[["k", "n"], ["y", 2]])})
    text = (await text_in(step, "a.xlsx")).replace("y,2", "y,3")
    await call(write_file, step, path="a.xlsx", text=text)
    assert await text_in(step, "a.xlsx") == text


@pytest.mark.parametrize(
    ("name", "before", "text", "after"),
    [
        ("a.txt", b"one", "two", b"one\ntwo"),
        ("a.txt", b"one\n", "two", b"one\ntwo\n"),
        ("a.txt", b"", "two", b"two"),
        ("a.txt", "Café crème\r\n".encode("cp1252"), "Thé\nEau", "Café crème\r\nThé\r\nEau\r\n".encode("cp1252")),
        ("a.txt", "one\n".encode("utf-16"), "two\n", "one\ntwo\n".encode("utf-16")),
        ("a.csv", b"a;b\n1;=A2\n", "2;=cmd()", b"a;b\n1;=A2\n2;'=cmd()\n"),
    ],
)
async def test_appended_text_follows_the_file(tmp_path, name, before, text, after):
    step = make_step(tmp_path, {name: before})
    assert await call(write_file, step, path=name, text=text, append=True) == f"Added to {name}".encode()
    assert await step.files.read(name) == after


async def test_append_makes_a_missing_file_extends_word_and_damages_nothing(tmp_path):
    step = make_step(tmp_path, {"a.docx": documents.word(["Offer"]), "a.json": "[1]", "a.pdf": documents.pdf(["x"])})
    await call(write_file, step, path="new.txt", text="one", append=True)
    assert await step.files.read("new.txt") == b"one"
    await call(write_file, step, path="a.docx", text="Signed", append=True)
    assert (await text_in(step, "a.docx")).split() == ["Offer", "Signed"]
    for name in ("a.json", "a.pdf"):
        with pytest.raises(PlanloopError, match="would damage it"):
            await call(write_file, step, path=name, text="2", append=True)


async def test_a_new_sheet_never_takes_the_place_of_an_old_one(tmp_path):
    step = make_step(tmp_path)
    await call(save_table, step, path="a.xlsx", table="a\n1", new_sheet="First")
    await call(save_table, step, path="a.xlsx", table="b\n2", new_sheet="Second")
    with pytest.raises(PlanloopError, match="no new sheet 'first'"):
        await call(save_table, step, path="a.xlsx", table="a\n3", new_sheet="first")
    assert (await text_in(step, "a.xlsx")).split() == ["#", "First", "a", "1", "#", "Second", "b", "2"]
