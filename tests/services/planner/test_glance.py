import io

import openpyxl
import pytest

from planloop_planner.glance import glance
from planloop_runtime.sandbox.parser import Parser
from tests.support.documents import workbook
from tests.support.steps import make_step


@pytest.fixture
def parse_in_this_process():
    """Here the process is real."""


async def test_a_stray_cell_far_away_hurts_nothing_and_files_are_looked_at_once(tmp_path, monkeypatch):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Sales=[["item", "price"], ["tea", 2]])))
    book.active["CQ1048576"] = "stray"
    book.save(data := io.BytesIO())
    files = {"a.xlsx": data.getvalue(), "cut.xlsx": data.getvalue()[:900], "b.csv": "pet,kg\nRex,30\n"}
    step = make_step(tmp_path, files)
    entries = await glance(step.files, list(files), step.settings, tidies=False)
    assert [entry.columns for entry in entries] == [("item", "price"), (), ("pet", "kg")]
    monkeypatch.delattr(Parser, "call")
    assert await glance(step.files, list(files), step.settings, tidies=False) == entries
