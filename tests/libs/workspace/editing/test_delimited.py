import csv
import io
import random

import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.formula_guard import guarded_csv
from planloop_workspace.editing.new_files import new_file
from planloop_workspace.editing.saving import save_onto
from planloop_workspace.editing.values import table_in
from planloop_workspace.tables.model import Conventions
from tests.support.saving import after_cleaning, after_query, queried, saved

STATEMENT = (
    "Konto;DE00 1234\r\n\r\nDatum;Empfänger;Betrag\r\n"
    "01.03.2024;Müller;-12,50\r\n14.03.2024;Bäckerei;-3,20\r\n15.03.2024;Lohn;2.100,00\r\n"
)


def random_file(chance):
    """Its rows of cells as they are written, and what turns those into bytes."""
    separator, end = chance.choice(",;\t|"), chance.choice(["\n", "\r\n"])
    encoding, mark = chance.choice([("utf-8", ""), ("utf-8", "\ufeff"), ("cp1252", ""), ("utf-16-le", "\ufeff")])
    quoting, comma = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), separator == ";"
    above, last = chance.choice(["", f"Stock list{end}{end}"]), chance.choice([end, ""])
    names = ["Müller", 'the "best"', f"a{separator} b", "two\nlines", "plain", "café"]
    rows = [["code", "name", "day", "price"]] + [
        [
            f"{n:03}",
            chance.choice(names),
            f"{13 + n}.02.2024",
            f"{chance.randrange(-9000, 9000) / 100:.2f}",
        ]
        for n in range(1, chance.randrange(4, 9))
    ]
    rows[1][1] += "ö"

    def render(rows):
        spelled = [[*row[:3], row[3].replace(".", ",") if comma else row[3]] for row in rows]
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=end, quoting=quoting).writerows(spelled)
        return (mark + above + text.getvalue().removesuffix(end) + last).encode(encoding)

    return rows, render


@pytest.mark.parametrize("seed", range(8))
def test_no_change_leaves_the_bytes_and_one_changed_cell_changes_only_those_of_that_cell(seed):
    rows, render = random_file(chance := random.Random(seed))
    data = render(rows)
    table = queried("t.csv", data, "SELECT * FROM t")
    assert saved("t.csv", data, table) == data
    row = chance.randrange(len(table.rows))
    column, value, text = [(1, "Weiß", "Weiß"), (2, "2023-12-05", "05.12.2023"), (3, "-7.5", "-7.50")][seed % 3]
    table.rows[row][column], rows[row + 1][column] = value, text
    assert saved("t.csv", data, table) == render(rows)


def test_a_statement_loses_its_repeated_row_and_nothing_else():
    twice = STATEMENT.replace("15.03", "14.03.2024;Bäckerei;-3,20\r\n15.03")
    assert after_cleaning("k.csv", twice.encode("cp1252"), "dedupe") == STATEMENT.encode("cp1252")


def test_new_rows_and_columns_are_spelled_as_the_others():
    sql = "SELECT *, Betrag * 2 AS Doppelt FROM (FROM t UNION ALL SELECT DATE '2024-04-02', 'Miete; April', -1234.5)"
    assert after_query("k.csv", STATEMENT, sql).split("\r\n") == [
        *("Konto;DE00 1234", "", "Datum;Empfänger;Betrag;Doppelt"),
        *("01.03.2024;Müller;-12,50;-25", "14.03.2024;Bäckerei;-3,20;-6,4", "15.03.2024;Lohn;2.100,00;4200"),
        *('02.04.2024;"Miete; April";-1.234,50;-2469', ""),
    ]


@pytest.mark.parametrize(
    ("before", "sql", "after"),
    [
        ("a, b\nx, $5.00\ny, ($2.00)", "SELECT a, b * -2 AS b FROM t", "a, b\nx, ($10.00)\ny, $4.00"),
        ("a,b\nx,5%\ny,n/a\n", "SELECT a, b + 1 AS b FROM t", "a,b\nx,6%\ny,n/a\n"),
        ('"a","b"\n"x",1\n"y",2\n', "SELECT b, a AS c FROM t ORDER BY b DESC", '"b","c"\n2,"y"\n1,"x"\n'),
        ("a,b,c\nx,p,1\ny,q,2\nTotal,,3\n", "SELECT a, c FROM t", "a,c\nx,1\ny,2\nTotal,3\n"),
        ("a,b\nx,1\ny,2\n", "SELECT * FROM t WHERE b > 5", "a,b\n"),
        ("a,b\n", "SELECT 'x' AS a, 1 AS b", "a,b\nx,1\n"),
        ("name\nAnn\nBo\n", "SELECT *, 'a,b' AS note FROM t", 'name,note\nAnn,"a,b"\nBo,"a,b"\n'),
        ("a,d\nx,31.01.2024\n", "SELECT a, strftime(d, '%Y-%m-%d') AS d FROM t", "a,d\nx,2024-01-31\n"),
        ("a,b\nx,=1+1\ny,z\n", "SELECT a, replace(b, 'z', '=Z1') AS b FROM t", "a,b\nx,=1+1\ny,'=Z1\n"),
    ],
)
def test_a_query_changes_what_it_changes(before, sql, after):
    assert after_query("t.csv", before, sql) == after


def test_lines_in_two_encodings_keep_their_bytes():
    data = "name,n\nMüller,1\n".encode() + "Jörg,2\nMüller,3\n".encode("cp1252")
    raised = data.translate(bytes.maketrans(b"123", b"234"))
    assert after_query("t.csv", data, "SELECT name, n + 1 AS n FROM t") == raised


def test_a_report_replaces_last_weeks_with_its_total():
    report = "region;sum\nNorth;1\nSouth;2\nTotal;3\n"
    table = table_in("region,sum\nEast,4\nNorth,5\nSouth,6\nTotal,15")
    assert saved("r.csv", report, table) == "region;sum\nEast;4\nNorth;5\nSouth;6\nTotal;15\n"


def test_what_goes_or_goes_stale_is_named():
    data = b"a,b,c\nv,p,1\nw,p,1\nx,p,1\ny,q,2\nz,r,3\nTotal,,8\n"
    warnings = save_onto("t.csv", data, table_in("a,c\nnew,1"), Conventions()).warnings
    assert all(part in " ".join(warnings) for part in ("column b", "had 5 rows and now has 1", "'Total, 8' stays"))


def test_what_cannot_be_kept_is_refused():
    with pytest.raises(PlanloopError, match="cp1252, which has no 'Ж'"):
        after_query("k.csv", STATEMENT.encode("cp1252"), "SELECT * REPLACE ('Ж' AS Empfänger) FROM t")
    with pytest.raises(PlanloopError, match=r"past row 4 \('Subtotal, 3'\)"):
        after_cleaning("t.csv", "a,n\nx,1\ny,2\nSubtotal,3\nb,4\nc,5\nSubtotal,9\n", "sort a")


def test_text_never_becomes_a_formula_and_signs_survive():
    cells = ["=HYPERLINK(1)", "@SUM(1)", "+cmd|x", "-2+3", "+49 30 1234", "-12.5", "-"]
    written = ["'=HYPERLINK(1)", "'@SUM(1)", "'+cmd|x", "'-2+3", *cells[4:]]
    assert new_file("t.csv", table_in("\n".join(["v", *cells]))).decode().splitlines()[1:] == written
    assert guarded_csv('a,b\n"=x,y",=A1\n=B1,-3\n', "t.csv", before="=A1") == "a,b\n\"'=x,y\",=A1\n'=B1,-3\n"


def test_a_json_list_of_names_is_saved_as_a_column():
    assert new_file("t.csv", table_in('["in/a.txt","b, c.txt",null]')) == b'item\nin/a.txt\n"b, c.txt"\n""\n'
