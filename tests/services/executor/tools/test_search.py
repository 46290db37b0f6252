import pytest

from planloop_executor.tools.texts.indexing import open_library
from planloop_executor.tools.texts.search import search
from tests.support.steps import call, make_step

FILLER = "The weather was mild and nothing much happened in the office that week. " * 4
FILES = {
    "notes/diary.md": f"{FILLER}\n\n{FILLER}\n\n# Money\nThe invoices are due on 3 May.\n",
    "notes/boiler_manual.txt": "Turn the red valve in the café.".encode("cp1252"),
    "one_line.txt": FILLER * 20 + "The spare key is under the mat. " + FILLER * 20,
    "tokyo.txt": "会議は東京で開かれます。",
    "logo.png": b"\x89PNG\0\0invoice",
    "empty.txt": "",
}


async def test_a_passage_stands_under_its_file_and_lines(tmp_path):
    step = make_step(tmp_path, FILES)
    found = await call(search, step, query="When is the invoice due?")
    assert found == b"notes/diary.md, lines 5-6:\n# Money\nThe invoices are due on 3 May."
    assert [(source.path, source.where) for source in step.sources] == [("notes/diary.md", "lines 5-6")]


@pytest.mark.parametrize(
    ("query", "text"), [("boilers", "red valve"), ("CAFE", "red valve"), ("spare keys", "the mat"), ("東京", "会議")]
)
async def test_the_best_passage_is_short_and_holds_the_answer(tmp_path, query, text):
    passage, *_ = (await open_library(make_step(tmp_path, FILES))).ranked(query)
    assert text in passage.text
    assert len(passage.text) <= 600


@pytest.mark.parametrize("files", [FILES, {}], ids=["notes", "no files"])
async def test_no_match_is_said_in_a_sentence(tmp_path, files):
    found = await call(search, step := make_step(tmp_path, files), query="giraffes")
    assert step.nothing and b'no passage matches "giraffes"' in found


async def test_a_huge_file_is_passed_over_with_a_warning(tmp_path):
    step = make_step(tmp_path, {"huge.log": "invoice\n" * 2_200_000})
    assert (await open_library(step)).passages == []
    assert step.warnings == ["Too large to search: huge.log."]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_row_of_a_long_table_comes_under_the_whole_header(tmp_path, newline):
    rows = [f"| Depot {number}x | {number}00 | {number}50 |" for number in range(200)]
    lines = ["# Report", "", "| | Sales | Sales |", "|---|---|---|", "|  | 2023 | 2024 |", *rows]
    found = await call(search, make_step(tmp_path, {"report.md": newline.join(lines)}), query="150x")
    assert found.decode().split("\n")[1:3] == ["| | Sales | Sales |", "| | 2023 | 2024 |"]
    assert b"| Depot 150x | 15000 | 15050 |" in found
