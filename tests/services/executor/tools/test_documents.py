import asyncio
import os
from pathlib import Path

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.files.basic import read_file
from planloop_executor.tools.tables.sql import sql
from planloop_executor.tools.texts.search import search
from tests.support import documents
from tests.support.real_servers import installed
from tests.support.steps import call, make_step

LINES = ["Boiler service report", "Pressure\t1.4 bar", "Next visit in Köln"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("report.pdf", documents.pdf(LINES[:2], LINES[2:])),
        ("report.docx", documents.word(LINES)),
        ("report.html", documents.page(LINES)),
        ("report.xlsx", documents.workbook(First=[LINES[:1], LINES[1].split("\t")], Second=[LINES[2:]])),
    ],
    ids=["pdf", "word", "html", "excel"],
)
async def test_a_document_is_read_and_searched_as_text(tmp_path, name, data):
    step = make_step(tmp_path, {name: data})
    text = (await call(read_file, step, path=name)).decode()
    assert LINES[0] in text and LINES[2] in text and "hidden" not in text
    assert any("Pressure" in line and "1.4 bar" in line for line in text.splitlines())
    assert "Köln" in (await call(search, step, query="next visit")).decode()
    assert await call(read_file, step, path=name, raw=True) == data


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("cut.pdf", documents.pdf(LINES)[:300], "cut short or damaged"),
        ("locked.pdf", documents.pdf(LINES, password="word"), "needs a password"),
        ("blank.pdf", documents.pdf([]), "holds no text"),
        ("empty.docx", b"", "empty file"),
        ("text.docx", b"No archive", "damaged"),
    ],
    ids=["cut", "locked", "blank", "empty", "misnamed"],
)
async def test_a_broken_document_fails_by_name_and_the_next_is_read(tmp_path, name, data, cause):
    step = make_step(tmp_path, {name: data, "good.pdf": documents.pdf(LINES)})
    with pytest.raises(PlanloopError, match=f"{name}.*{cause}"):
        await call(read_file, step, path=name)
    assert b"good.pdf" in await call(search, step, query="boiler") and name in step.warnings[0]


async def test_a_scan_needs_tesseract_and_is_read_with_it(tmp_path, monkeypatch):
    step = make_step(tmp_path, {"scan.pdf": documents.scan(LINES), "photo.png": documents.scan(LINES, "PNG")})
    without = [folder for folder in os.get_exec_path() if not Path(folder, "tesseract").exists()]
    tesseract = Path(await asyncio.to_thread(installed, "tesseract", "tesseract-5", "tesseract 5.*"))
    for name in step.files.manifest:
        monkeypatch.setenv("PATH", os.pathsep.join(without))
        with pytest.raises(PlanloopError, match=f"{name} is a scan.*Tesseract"):
            await call(read_file, step, path=name)
        monkeypatch.setenv("PATH", os.pathsep.join([*without, str(tesseract.parent)]))
        assert LINES[0] in (await call(read_file, step, path=name)).decode()
        assert "OCR" in step.warnings[-1]


async def test_sql_reaches_every_sheet(tmp_path):
    sheets = {"Orders": [["sku", "n"], ["a", 2], ["b", 3]], "Price list": [["sku", "price"], ["a", 10], ["b", 100]]}
    step = make_step(tmp_path, {"shop.xlsx": documents.workbook(**sheets)})
    query = 'SELECT sum(n * price) FROM t JOIN "Price list" USING (sku)'
    assert await call(sql, step, path="shop.xlsx", query=query) == b"320"
    with pytest.raises(PlanloopError, match="Price list"):
        await call(sql, step, path="shop.xlsx", query="FROM prices")
