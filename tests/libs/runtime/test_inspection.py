import io
import sqlite3
import zipfile

import duckdb
import openpyxl
import pytest
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from PIL import Image

from planloop_contracts.base import PlanloopError
from planloop_runtime.sandbox.parser import Parser
from planloop_runtime.worker.inspection import inspect_changes
from planloop_workspace.diffs.losses import find_losses
from planloop_workspace.diffs.opening import why_unopenable
from tests.support.diffs import priced
from tests.support.documents import pdf, word, workbook
from tests.support.steps import make_step

FRUIT = ["Apple", "Banana", "Cherry"]
BOOK = workbook(**priced(FRUIT))


def test_each_type_opens_whole_and_neither_cut_short_nor_as_text(tmp_path):
    Image.effect_noise((40, 40), 50).save(picture := io.BytesIO(), "PNG")
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
    duckdb.sql("SELECT 1 AS a").write_parquet(str(tmp_path / "t"))
    with zipfile.ZipFile(opendocument := io.BytesIO(), "w") as archive:
        for name in ("mimetype", "content.xml", "META-INF/manifest.xml"):
            archive.writestr(name, "<a/>")
    files = {"a.xlsx": BOOK, "a.docx": word(["a"]), "a.pdf": pdf(["a"]), "a.png": picture.getvalue(), "a.zip": BOOK}
    files |= {"a.json": b'{"a": [1, 2]}', "a.jsonl": b'{"a": 1}\n{"b": "two"}\n', "a.sqlite": database.serialize()}
    files |= {"a.parquet": (tmp_path / "t").read_bytes(), "a.odt": opendocument.getvalue(), "a.svg": b"<svg></svg>"}
    database.close()
    for name, data in files.items():
        assert why_unopenable(name, data, None) is None, name
        assert why_unopenable(name, data[: len(data) // 2], None) and why_unopenable(name, b"Dear Ada", None), name
    assert why_unopenable("a.pptx", BOOK, None) == "it holds another kind of document"


def test_lost_parts_are_named_and_formulas_of_deleted_rows_are_not():
    book = openpyxl.load_workbook(io.BytesIO(BOOK))
    book["Sales"].add_chart(BarChart())
    book["Sales"]["A2"].comment = Comment("Ripe", "")
    book.save(rich := io.BytesIO())
    with zipfile.ZipFile(rich, "a") as archive:
        archive.writestr("xl/vbaProject.bin", "code")
    values = [[cell if not str(cell).startswith("=") else 1 for cell in row] for row in priced(FRUIT)["Sales"]]
    assert set(find_losses("a.xlsm", rich.getvalue(), workbook(Sheet1=values))) == {
        *("the sheet Report", "4 formulas (Sales!D2, Sales!D3, Sales!D4, Sales!D5)"),
        *("1 chart", "1 comment", "1 macro project"),
    }
    assert find_losses("a.xlsx", BOOK, workbook(**priced(FRUIT[:0:-1], title="Renamed"))) == []
    stale = workbook(**priced(["Apple", "Cherry"], stale=True))
    assert find_losses("a.xlsx", BOOK, stale) == ["the cells that 1 formula referred to (Sales!D3)"]
    assert find_losses("a.docx", word(["a\tb"]), word(["a b"])) == ["1 table"]


async def test_losses_are_returned_and_warned_of_and_what_was_broken_already_passes(tmp_path):
    step = make_step(tmp_path, {"a.xlsx": BOOK, "bad.json": "{", "bad.docx": "text"})
    step.files.write("a.xlsx", workbook(Sales=priced(FRUIT)["Sales"]))
    step.files.write("bad.json", b"{{")
    step.files.write("copy.docx", b"text")
    assert await inspect_changes(step) == {"a.xlsx": ["the sheet Report"]}
    assert step.warnings == ["a.xlsx loses the sheet Report."]


@pytest.mark.parametrize(
    ("path", "data", "said"),
    [("notes.docx", b"text", "does not open as a Word document"), ("a.csv", b'a,b\n"1,2\n', "no longer opens as a")],
)
async def test_a_file_that_does_not_open_fails_the_step(tmp_path, path, data, said):
    step = make_step(tmp_path, {"notes.txt": "text", "a.csv": "a,b\n1,2\n"})
    step.files.write(path, data)
    with pytest.raises(PlanloopError, match=f"{path} {said}") as raised:
        await inspect_changes(step)
    assert raised.value.code == "broken_file"


async def test_plain_text_new_tables_and_moves_start_no_process(tmp_path, monkeypatch):
    monkeypatch.delattr(Parser, "_start")
    step = make_step(tmp_path, {"a.xlsx": BOOK, "notes.md": "old"})
    for path, data in {"notes.md": b"new", "new.csv": b"a\n", "moved/a.xlsx": BOOK}.items():
        step.files.write(path, data)
    step.files.delete("a.xlsx")
    assert await inspect_changes(step) == {}


def test_a_closing_balance_that_stays_at_the_end_of_sorted_rows_is_no_loss():
    def ledger(*entries):
        rows = [[item, amount, f"=SUM(B$2:B{row})"] for row, (item, amount) in enumerate(entries, 2)]
        return workbook(Log=[["Item", "Amount", "Balance"], *rows], Report=[["Closing", "=Log!C4"]])

    entries = [("Tea", 5), ("Jam", 7), ("Oil", 9)]
    assert find_losses("a.xlsx", ledger(*entries), ledger(*entries[::-1])) == []
