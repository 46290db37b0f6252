import io
import json
import random
import sqlite3
import zipfile

import openpyxl
import pytest

from planloop_workspace.diffs.open_formulas import open_formulas
from tests.support.diffs import described, priced
from tests.support.documents import pdf, word, workbook

FRUIT = ["Apple", "Banana", "Cherry", "Date", "Elder"]
BOOK = workbook(**priced(FRUIT))
ROWS = [f"{number};Name {number};{number % 7},50" for number in range(60)]


def changes(*args, **options):
    """Without the heading."""
    return described(*args, **options).splitlines()[1:]


def table(rows, header="id;name;price"):
    return "\n".join([header, *rows, ""])


def test_a_deleted_row_shows_alone_though_every_later_formula_has_new_text():
    lines = changes("a.xlsx", BOOK, workbook(**priced(FRUIT[:1] + FRUIT[2:])))
    assert lines == ["@@ sheet Sales", "  1 row removed: 6 → 5 rows", "- row 3: Banana | 6 | 66 | =B3*C3"]


def test_a_formula_that_did_not_follow_its_row_is_shown():
    lines = changes("a.xlsx", BOOK, workbook(**priced(FRUIT[:3] + FRUIT[4:], stale=True)))
    assert lines[3:] == ["~ D5, Sum (Elder): still =B6*C6, which now refers to other cells"]


def test_sorted_rows_and_a_renamed_sheet_change_no_cell():
    lines = changes("a.xlsx", BOOK, workbook(**priced(FRUIT[::-1], title="Sold")))
    assert lines[:3] == ["@@ sheet Sold", "~ Renamed from Sales", "  The rows are in a new order: 4 rows moved"]
    assert all(line.startswith("~ row ") for line in lines[3:])


def test_cells_columns_and_sheets_are_named():
    rows = priced(FRUIT)["Sales"]
    rows[2][1], rows[3][3] = "006", 5
    rows = [[*row[:4], note] for row, note in zip(rows, ["Note", *"abcdef"], strict=True)]
    assert changes("a.xlsx", BOOK, workbook(Sales=rows)) == [
        "@@ sheet Report removed: 1 row, 1 formula",
        "- row 1: =Sales!D7",
        "@@ sheet Sales",
        "+ column Note added, with 6 values: a, b, c, d, e, f",
        '~ B3, Count (Banana): 6 → "006"',
        "~ D4, Sum (Cherry): =B4*C4 → 5 (no longer a formula)",
    ]


def test_opendocument_formulas_read_like_excels():
    space = 'xmlns="urn:oasis:names:tc:opendocument:xmlns:table:1.0"'
    content = f"""<table {space} {space.replace("=", ":t=")} t:name="S">
        <table-row t:number-rows-repeated="2"/><table-row>
        <c t:number-columns-repeated="3"/><c t:formula="of:=SUM([.D1:.D2])+[$'A b'.$C$4]"/></table-row></table>"""
    assert list(open_formulas(content.encode())) == [("S", 3, 3, "=SUM(D1:D2)+'A b'!$C$4")]


def test_a_change_of_format_is_not_passed_over():
    book = openpyxl.load_workbook(io.BytesIO(BOOK))
    book["Sales"]["C2"].number_format = "0.00"
    book.save(data := io.BytesIO())
    assert changes("a.xlsx", BOOK, data.getvalue())[1:] == ["~ format of 1 cell in Price: General → 0.00"]


@pytest.mark.parametrize("seed", range(20))
def test_one_changed_cell_and_one_deleted_row_are_all_that_shows(seed):
    chance = random.Random(seed)
    rows = [[str(n), chance.choice("abc"), str(chance.randrange(5)), f"note {n}"] for n in range(40)]
    after = [list(row) for row in rows]
    gone = after.pop(chance.randrange(40))
    row, column = chance.randrange(39), chance.randrange(4)
    was, after[row][column] = after[row][column], "changed"
    lines = changes("a.csv", *(table(map(",".join, each), "id,kind,count,note") for each in (rows, after)), full=True)
    removed, cell, patch = lines[1:4]
    assert removed == f"- row {int(gone[0]) + 2}: {' | '.join(gone)}" and patch.startswith("diff --git")
    assert cell.startswith(f"~ row {row + 2}, {['id', 'kind', 'count', 'note'][column]}")
    assert cell.endswith(f": {was} → changed")


def test_a_new_column_is_one_line_and_long_lists_say_what_they_leave_out():
    lines = changes("a.csv", table(ROWS), table([f"{row};x" for row in ROWS], "id;name;price;mark"))
    assert lines == ["+ column mark added, with 60 values: x, x, x, x, x, x, x, x, x, x and 50 more"]
    lines = changes("a.csv", table(ROWS), table(["a;b;c"]))
    assert lines[0] == "  60 rows removed, 1 row added: 60 → 1 row" and "40 more removed rows" in lines[-2]


def test_a_column_that_changed_throughout_does_not_hide_another_cell():
    after = [f"{row}0" for row in ROWS[:-1]] + ["59;Other;3,50"]
    assert "~ row 61, name (59): Name 59 → Other" in changes("a.csv", table(ROWS), table(after))


def test_a_cell_cannot_pass_for_a_line_of_the_diff():
    lines = changes("a.xlsx", workbook(S=[["a", "b"], [1, "x"]]), workbook(S=[["a", "b"], [1, "x\n- row 9: y"]]))
    assert lines[1:] == ["~ B2, b (1): x → x\\n- row 9: y"]


def test_json_shows_records_types_and_the_values_around_them():
    items = [{"id": number, "size": {"cm": number * 2}} for number in range(50)]
    before = json.dumps({"version": 1, "items": items})
    items[7]["size"]["cm"] = "14"
    lines = changes("a.json", before, json.dumps({"version": 2, "items": items}, indent=1))
    assert '~ record 8, size.cm (7): 14 → "14"' in lines and lines[-1].endswith("(version): 1 → 2")


def test_a_database_is_shown_by_table():
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE people (name, age); INSERT INTO people VALUES ('Ada', 36), ('Ben', 4)")
    before = database.serialize()
    database.executescript("UPDATE people SET age = 5 WHERE age = 4")
    assert changes("a.sqlite", before, database.serialize()) == ["@@ table people", "~ row 2, age (Ben): 4 → 5"]
    database.close()


def test_documents_are_shown_by_paragraph():
    rent = "The tenant pays 900 euros on the first day of each month, by transfer to the account that the owner names."
    lines = changes("a.docx", word(["Lease", rent, "End"]), word(["Lease", rent.replace("900", "950"), "New", "End"]))
    assert lines == ["@@ paragraph 2", f"- {rent}", f"+ {rent.replace('900', '950')}", '~ "900" → "950"', "+ New"]
    assert changes("a.pdf", None, pdf(["Dear Ada"])) == ["@@ page 1", "+ Dear Ada"]


def test_text_is_read_in_its_own_encoding_and_a_change_of_that_is_said():
    before = "Привет, мир\nДо свидания\n"
    assert "+Добрый день" in described("a.txt", before.encode("cp1251"), f"{before}Добрый день\n".encode("cp1251"))
    assert changes("a.txt", before.encode("cp1251"), before) == ["~ Encoding: cp1251 → utf-8"]


def test_other_files_get_a_sentence_or_a_list():
    assert described("a.bin", b"\0", b"\0\1").endswith(
        "1 byte → 2 bytes. It is not text, so its content is not shown.\n"
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("inner.txt", "x")
    assert changes("a.zip", None, data.getvalue()) == ["+ inner.txt"]
