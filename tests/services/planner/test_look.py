import io

import openpyxl
import pytest

from planloop_contracts.files import FileEntry
from planloop_planner.look import look_at
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.sandbox.parser import Parser
from tests.support.documents import workbook
from tests.support.steps import make_step

OFFICE = {
    "sales.csv": "Sales report\n\nday;region;revenue\n2024-01-02;North;10\n2024-01-03;South;20\n2024-01-04;East;5\n",
    "book.xlsx": workbook(Q1=[["item", "price"], ["tea", 2]], Q2=[["item", "stock"], ["jam", 3], ["tea", 4]]),
    "notes.md": "# Plan\n\nBuy more tea.\n",
    "names.txt": "Ann\nBo\nCy\n",
    "app.py": "print(1)\n",
    "logo.png": b"\x89PNG\0",
    **{f"days/{day:02}.csv": f"pet,kg\nRex,{day}\n" for day in range(1, 21)},
    **{f"letters/{number:02}.md": f"Dear reader {number}, thank you.\n" for number in range(20)},
}


async def look(tmp_path, files, goal="", tokens=400):
    step = make_step(tmp_path, files)
    return await look_at(step.files, goal, step.settings, tokens)


async def test_an_empty_workspace(tmp_path):
    seen = await look(tmp_path, {})
    assert (seen.text, seen.holds) == ("No files.", frozenset())


async def test_each_kind_of_file_has_its_line(tmp_path):
    seen = await look(tmp_path, OFFICE, "Выручка по region")
    assert {
        "Table sales.csv, 3 rows: day, region, revenue",
        "  row: 2024-01-02,North,10",
        "Table book.xlsx, sheet Q1, 1 row: item, price",
        "Table book.xlsx, sheet Q2, 2 rows: item, stock",
        "Tables days/*.csv (20 files): pet, kg",
        "Text notes.md: # Plan / Buy more tea.",
        "Code app.py",
        "Other: logo.png",
    } <= set(seen.text.splitlines())
    assert "Documents letters/ (20 .md files): 00.md, 01.md, 02.md" in seen.text
    assert seen.holds == {"files", "tables", "texts", "code", "remarks"}


async def test_a_scan_may_hold_text_and_a_page_a_table(tmp_path):
    page = "<p>Prices</p><table><tr><th>item</th><th>eur</th></tr><tr><td>tea</td><td>2</td></tr></table>"
    assert (await look(tmp_path, {"scan.png": b"\x89PNG\0"})).holds == {"files", "texts"}
    assert (await look(tmp_path, {"page.html": page})).holds == {"files", "texts", "tables"}


async def test_tables_with_no_header_are_a_family_only_if_their_names_are_a_series(tmp_path):
    files = {f"{name}.csv": "1,2\n3,4\n" for name in ("ages", "bids", "cars", "run/1", "run/2", "run/3")}
    assert [word for word in (await look(tmp_path, files)).text.split() if "*" in word] == ["run/*.csv"]


async def test_with_room_it_shows_types_titles_and_every_name(tmp_path):
    seen = await look(tmp_path, OFFICE, "sales.csv", tokens=5000)
    assert "  types: DATE, VARCHAR, BIGINT\n  the header is in row 3\n  row 1 is not data: Sales report" in seen.text
    assert all(path.rpartition("/")[2] in seen.text for path in OFFICE)


async def test_a_new_file_adds_a_line_and_moves_none(tmp_path):
    before = await look(tmp_path, OFFICE, "revenue of tea")
    after = await look(tmp_path, {**OFFICE, "memo.md": "Hello.\n"}, "revenue of tea")
    assert after.text.replace("Text memo.md: Hello.\n", "") == before.text


async def test_a_named_file_stands_out_of_a_crowd_and_listed_files_stay_unread(tmp_path):
    step = make_step(tmp_path, {"f7/x/prices.csv": "item,price\ntea,2\n"})
    listed = FileEntry(digest="0" * 64, size=10**9, holder="home")
    step.files.manifest |= {f"f{number % 300}/file{number}.csv": listed for number in range(3000)}
    seen = await look_at(step.files, "Was kostet Tee in prices.csv?", step.settings, 400)
    assert "Table f7/x/prices.csv, 1 row: item, price" in seen.text
    assert "more files in: " in seen.text.splitlines()[-1]
    assert estimate_tokens(seen.text) <= 400


class TestInTheSandbox:
    @pytest.fixture
    def parse_in_this_process(self):
        """Here the process is real."""

    async def test_odd_files_hurt_nothing_and_are_opened_once(self, tmp_path, monkeypatch):
        book = openpyxl.load_workbook(io.BytesIO(workbook(Sales=[["item", "price"], ["tea", 2]])))
        book.active["CQ1048576"] = "stray"
        book.save(data := io.BytesIO())
        files = {"a.xlsx": data.getvalue(), "cut.xlsx": data.getvalue()[:900], ".env": "", "b.csv": "x,y\n1,2\n"}
        seen = await look(tmp_path, files, tokens=5000)
        assert "item, price" in seen.text and "types: BIGINT, BIGINT" in seen.text
        assert all(path in seen.text for path in files)
        monkeypatch.delattr(Parser, "call")
        assert await look(tmp_path, files, tokens=5000) == seen


@pytest.mark.parametrize(
    ("names", "goal", "may_be_scans"),
    [
        (["t.csv", "chart.png"], "", False),
        (["t.csv", "bill.png"], "Add bill.png to the list", True),
        (["t.csv", "bill.jpg"], "", True),
        (["t.csv", "1.png", "2.png", "3.png"], "", True),
        (["bill.png"], "", True),
    ],
)
async def test_a_chart_beside_a_table_is_not_taken_for_a_scan(tmp_path, names, goal, may_be_scans):
    assert ("texts" in (await look(tmp_path, dict.fromkeys(names, "a,b\n1,2\n"), goal)).holds) == may_be_scans
