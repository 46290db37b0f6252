import json
from datetime import date

import duckdb
import pytest

from planloop_contracts.base import PlanloopError
from tests.support.documents import workbook
from tests.support.tables import ask, load

COLUMNS = ["day", "city", "revenue"]
ROWS = [["2024-01-05", "Köln", 1234.5], ["2024-01-17", "Bonn", -20.25], ["2024-02-03", "Ulm", 7]]
HEADER, BODY = "day,city,revenue\n", "2024-01-05,Köln,1234.50\n2024-01-17,Bonn,-20.25\n2024-02-03,Ulm,7\n"
CLEAN = HEADER + BODY
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
SHEET = [COLUMNS, *([date.fromisoformat(day), *rest] for day, *rest in ROWS)]

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "german": "day;city;revenue\n05.01.2024;Köln;1.234,50 €\n17.01.2024;Bonn;-20,25 €\n03.02.2024;Ulm;7 €\n",
    "american": HEADER + '1/5/24,Köln,"$1,234.50"\n1/17/24,Bonn,($20.25)\n2/3/24,Ulm,$7\n',
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252 and crlf": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows and columns": "".join(f",{line},\n,,,,\n\n" for line in CLEAN.splitlines()),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "excel": {"t.xlsx": workbook(Sales=SHEET)},
    "text named as excel": {"t.xls": CLEAN},
    "json": {"t.json": json.dumps({"meta": {"page": 1}, "items": RECORDS})},
    "json rows": {"t.json": json.dumps([COLUMNS, *ROWS])},
    "json lines": {"t.jsonl": "\n".join(map(json.dumps, RECORDS))},
}
SKIPPING = {
    "title": ("Sales, by city\nExported:,2024-03-01\n\n" + CLEAN, "line 1"),
    "group names": (",Details,\n" + CLEAN, "above the header"),
    "units": (HEADER + ",,EUR\n" + BODY, "units"),
    "repeated header": (CLEAN.replace("2024-02-03", HEADER + "2024-02-03"), "line 4"),
    "total": (CLEAN + "Total,,1221.25\n", "line 5 ('Total, 1221.25') as a total"),
    "bare total": (CLEAN + ",,1221.25\n", "as a total"),
    "subtotal": (CLEAN.replace("2024-02-03", ",January total,1214.25\n2024-02-03"), "as a total"),
    "footnote": (CLEAN + "\nSource: the till,,\n", "as a note"),
    "sheets": ({"t.xlsx": workbook(Cover=[["Report"]], Sales=[["Title"], [], *SHEET], Old=SHEET)}, "not 'Old'."),
}


@pytest.mark.parametrize("files", SAME.values(), ids=SAME)
def test_a_saved_table_equals_the_clean_one(files):
    assert ask(load(files)) == (COLUMNS, ROWS, [])


@pytest.mark.parametrize(("files", "warning"), SKIPPING.values(), ids=SKIPPING)
def test_what_is_not_data_is_skipped_and_named(files, warning):
    columns, rows, warnings = ask(load(files))
    assert (columns, rows) == (COLUMNS, ROWS)
    assert warning in " ".join(warnings)


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("firm,n\nTotal,5\nShell,7\n", ["firm", "n"], [["Total", 5], ["Shell", 7]]),
        ("film,n\nAlien,5\nHeat,7\nTotal Recall,9\n", ["film", "n"], [["Alien", 5], ["Heat", 7], ["Total Recall", 9]]),
        ("city,n\nA,n/a\nB,2\nC,3\nD,\n", ["city", "n"], [["A", None], ["B", 2], ["C", 3], ["D", None]]),
        ("city,n\nA,5\nB,7\nTotal,12\n", ["city", "n"], [["A", 5], ["B", 7]]),
        ("city,2023,2024\nA,1,2\nB,3,4\n", ["city", "2023", "2024"], [["A", 1, 2], ["B", 3, 4]]),
        ("A,10\nB,20\n", ["column1", "column2"], [["A", 10], ["B", 20]]),
        (",v,V\n0,a,b\n1,c,d\n", ["column1", "v", "V_2"], [[0, "a", "b"], [1, "c", "d"]]),
        ("price\n1,5\n2,25\n", ["price"], [[1.5], [2.25]]),
        ("name\nLee, Ann\nBo\nCy\n", ["name"], [["Lee, Ann"], ["Bo"], ["Cy"]]),
        ("Guests\n\nname\nAnn\nBo\n", ["name"], [["Ann"], ["Bo"]]),
        ('a,b\n"x\r\ny",1\n', ["a", "b"], [["x\ny", 1]]),
        ("name,note\nAnn,\nBo,\nCy,late\n", ["name", "note"], [["Ann", None], ["Bo", None], ["Cy", "late"]]),
        ("id,tag\n#1,a\n#2,\n", ["id", "tag"], [["#1", "a"], ["#2", None]]),
        ("a,b\n", ["a", "b"], []),
    ],
)
def test_data_is_not_mistaken_for_its_surroundings(text, columns, rows):
    assert ask(load(text))[:2] == (columns, rows)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("", "t.csv: empty"),
        (CLEAN + "2024-03-01,Hof,1,234.50\n", "line 5 has 4 cells"),
        (CLEAN + '2024-03-01,"Hof,1\n2024-03-02,Aue,2\n', "line 5: a quote"),
        ({"t.xlsx": workbook(Sales=SHEET)[:300]}, "does not open as a workbook"),
        ({"t.jsonl": '{"a": 1}\n{"a":'}, "line 2: not valid JSON"),
        ({"t.parquet": b"PAR1"}, "not a whole Parquet file"),
        ({"a.csv": "x,y\n1,2\n", "b.csv": "x,z\n1,2\n"}, "a.csv and b.csv cannot be stacked"),
    ],
)
def test_a_broken_table_names_the_cause(files, cause):
    with pytest.raises(PlanloopError, match=cause):
        load(files)


def test_files_of_one_shape_are_stacked_however_each_was_saved(tmp_path):
    duckdb.sql(f"COPY (SELECT 'C' AS city, 4 AS n) TO '{tmp_path}/c.parquet'")
    files = {"a.csv": "city,n\nA,1.5\n", "b.csv": "N;City\n2,5;B\n", "c.parquet": (tmp_path / "c.parquet").read_bytes()}
    _, rows, warnings = ask(load(files | {"d.csv": ""}), "SELECT city, n, source_file FROM t ORDER BY n")
    assert rows == [["A", 1.5, "a.csv"], ["B", 2.5, "b.csv"], ["C", 4, "c.parquet"]]
    assert warnings == ["d.csv is empty."]


def test_nested_records_become_columns():
    records = [{"id": 1, "customer": {"city": "Ulm"}, "tags": ["a"]}, {"id": 2}]
    assert ask(load({"t.json": json.dumps(records)}))[:2] == (
        ["id", "customer_city", "tags"],
        [[1, "Ulm", '["a"]'], [2, None, None]],
    )
