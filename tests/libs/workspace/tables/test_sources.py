import sqlite3
from contextlib import closing

import pytest

from planloop_contracts.base import PlanloopError
from tests.support.documents import page, pdf, word
from tests.support.tables import ask, load

LINES = ["Item\tAmount", "Tea\t5.50", "Jam\t6", "Total\t11.50"]


@pytest.mark.parametrize(("name", "make"), [("t.pdf", pdf), ("t.html", page), ("t.xls", page)])
def test_a_table_in_a_document_can_be_queried(name, make):
    assert ask(load({name: make(LINES)}))[:2] == (["Item", "Amount"], [["Tea", 5.5], ["Jam", 6]])


def test_a_page_with_several_tables_names_them():
    engine = load({"t.html": page(["Home\tHelp"]) + page(LINES)}, "table_1")
    _, rows, warnings = ask(engine, "SELECT sum(Amount) FROM t")
    assert (rows, "read table_2, and not table_1" in warnings[0]) == ([[11.5]], True)
    assert ask(engine, "FROM table_1")[0] == ["Home", "Help"]


@pytest.mark.parametrize(("name", "make"), [("t.pdf", pdf), ("t.docx", word)])
def test_a_document_with_no_table_is_refused(name, make):
    with pytest.raises(PlanloopError, match="a document with no table"):
        load({name: make(["Dear Ann,", "thank you."])})


def test_each_table_of_a_database_has_its_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop")) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, zip TEXT);
            CREATE TABLE "order lines" (who INTEGER, amount REAL, day TEXT, scan BLOB);
            INSERT INTO people VALUES (1, '00501');
            INSERT INTO "order lines" VALUES (1, 1.234, '2024-03-05', x'ff00'), (1, NULL, NULL, NULL);
        """)
    data = (tmp_path / "shop").read_bytes()
    sql = 'SELECT zip, sum(amount), max(month(day)), max(scan) FROM t JOIN "order lines" ON who = id GROUP BY 1'
    assert ask(load({"shop.db": data}, "order lines", decimal_mark=","), sql)[1] == [["00501", 1.234, 3, "ff00"]]
    with pytest.raises(PlanloopError, match="does not open as a SQLite database"):
        load({"shop.db": data[:200]})


@pytest.mark.parametrize(
    ("line", "time", "level"),
    [
        ("2024-06-09 20:10:40, Warning   CBS  slow", "2024-06-09 20:10:40", "WARNING"),
        ("2024-06-09T20:10:40Z error: disk full", "2024-06-09 20:10:40", "ERROR"),
        ("24/06/09 20:10:40 INFO main: started", "2024-06-09 20:10:40", "INFO"),
        ("13/06/24 20:10:40 INFO main: started", "2024-06-13 20:10:40", "INFO"),
        ("6/19/2024 8:10:40 PM [Info] started", "2024-06-19 20:10:40", "INFO"),
        ("20240609-20:10:40 INFO started", "2024-06-09 20:10:40", "INFO"),
    ],
)
def test_a_log_has_its_times_and_levels(line, time, level):
    assert ask(load({"a.log": line}), "SELECT time, level FROM t")[1] == [[time, level]]
