import io
from datetime import date, datetime

import openpyxl
import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.cleaning import clean
from planloop_workspace.editing.new_files import new_file
from planloop_workspace.editing.saving import save_onto
from planloop_workspace.editing.values import table_in
from planloop_workspace.tables.model import Conventions
from tests.support.saving import after_cleaning, after_query, saved

SALES = table_in("region,amount\nNorth,10.5\nWest,3")


def book(rows, **formats):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for column, code in formats.items():
        for cell in workbook.active[column][1:]:
            cell.number_format = code
    workbook.save(data := io.BytesIO())
    return data.getvalue()


def cells(data, sheet=0):
    return [list(row) for row in openpyxl.load_workbook(io.BytesIO(data)).worksheets[sheet].values]


@pytest.mark.parametrize(
    "text",
    [
        "| a | b |\n|---|---|\n| 007 | 1.5 |",
        '[{"a": "007", "b": 1.5}]',
        '{"version": 1, "rows": [{"a": "007", "b": 1.5}]}',
        '["{\\"a\\": \\"007\\", \\"b\\": 1.5}"]',
    ],
)
def test_a_table_can_be_given_as_markdown_or_as_records(text):
    assert table_in(text) == table_in("a,b\n007,1.5")


def test_fractions_and_bare_codes_from_code_leave_percentages_and_zeros_as_they_are():
    data = book([["code", "rate"], [501, 0.07], [502, 0.19]], A="00000", B="0%")
    result = save_onto("a.xlsx", data, table_in("code,rate\n501,0.07\n502,0.2"), Conventions())
    assert cells(result.data)[1:] == [[501, 0.07], [502, 0.2]]
    assert len(result.warnings) == 2
    assert cells(saved("a.xlsx", data, table_in("code,rate\n00501,7\n00502,20")))[1:] == [[501, 0.07], [502, 0.2]]


def test_given_text_takes_the_type_and_the_spelling_of_its_column():
    data = book([["day", "rate"], [date(2024, 1, 31), 0.07]], B="0%")
    given = table_in("day,rate\n31 Jan 2024,7%\n5 Mar 2024,5%")
    assert cells(saved("a.xlsx", data, given))[2] == [datetime(2024, 3, 5), 0.05]
    given = table_in("day,n\n2024-01-31,1\n2024-03-05,2")
    assert saved("a.csv", "day;n\n31.01.2024;1\n", given) == "day;n\n31.01.2024;1\n05.03.2024;2\n"
    assert cells(saved("a.xlsx", book([["day", "n"], ["31.01.2024", 1]]), given))[2] == ["05.03.2024", 2]


def test_a_code_or_another_currency_stays_text_under_numbers():
    data = book([["zip", "paid"], [10115, 1]], B='"$"0.00')
    assert cells(saved("a.xlsx", data, table_in("zip,paid\n01234,€5")))[1] == ["01234", "€5"]


def test_a_number_typed_as_the_file_spells_them_keeps_its_value():
    assert saved("a.csv", "k;n\na;1.250.000\nb;2.500\n", table_in("k;n\nb;2.500\nc;3.000")) == "k;n\nb;2.500\nc;3.000\n"


def test_a_summary_that_fits_another_sheet_better_does_not_replace_its_source():
    data = saved("a.xlsx", book([["region", "shop", "n"], ["North", "a", 1]]), SALES, sheet="Summary")
    with pytest.raises(PlanloopError, match="say with `sheet`"):
        after_query("a.xlsx", data, "SELECT region, sum(n) AS amount FROM t GROUP BY 1")


def test_files_that_are_cleaned_as_one_get_one_spelling():
    files = {"a.csv": b"day;n\n31/01/2024;1,50\n", "b.csv": b"day,n\n02/13/2024,2.25\n02/03/2024,3\n"}
    shown = clean(files, [], Conventions()).table.shown
    assert shown == [["31/01/2024", "1,50"], ["13/02/2024", "2,25"], ["03/02/2024", "3,00"]]


def test_a_changed_cell_keeps_its_own_currency_and_offset():
    text = "cur,paid,day\nUSD,$10.00,2024-03-01 10:00:00 +0100\nEUR,€20.00,2024-04-02 10:00:00 +0200\n"
    changed = after_query("a.csv", text, "SELECT cur, paid + 1 AS paid, day + INTERVAL 1 HOUR AS day FROM t")
    assert changed == text.replace("0.00,", "1.00,").replace(" 10:", " 11:")


def test_other_figures_do_not_take_the_unit_of_the_column_in_their_place():
    assert saved("a.csv", "item,price\na,$1.00\nb,$2.00\n", SALES) == "region,amount\nNorth,10.5\nWest,3\n"
    data = saved("a.xlsx", book([["item", "share"], ["a", 0.25], ["b", 0.75]], B="0%"), SALES)
    assert cells(data) == [["region", "amount"], ["North", 10.5], ["West", 3]]


def test_a_total_that_the_table_brings_replaces_a_typed_one_and_gives_way_to_a_formula():
    query = "FROM t UNION ALL SELECT 'c', 3 UNION ALL SELECT 'Total', 6"
    assert after_query("a.csv", "k,n\na,1\nb,2\nTotal,3\n", query) == "k,n\na,1\nb,2\nc,3\nTotal,6\n"
    data = book([["k", "n"], ["a", 1], ["b", 2], ["Total", "=SUM(B2:B3)"]])
    assert cells(after_query("a.xlsx", data, query))[3:] == [["c", 3], ["Total", "=SUM(B2:B4)"]]


def test_a_typed_total_in_a_workbook_that_no_longer_fits_is_named():
    data = book([["k", "n"], ["a", 1], ["b", 2], ["Total", 3]])
    (warning,) = save_onto("a.xlsx", data, table_in("k,n\na,1\nb,5"), Conventions()).warnings
    assert "'Total, 3' stays" in warning


def test_a_table_goes_onto_a_new_or_an_empty_sheet():
    rows = [["region", "amount"], ["North", 10.5], ["West", 3]]
    data = saved("a.xlsx", new_file("a.xlsx", table_in("k\n1"), sheet="R & D"), SALES, sheet="Sales")
    assert openpyxl.load_workbook(io.BytesIO(data)).sheetnames == ["R & D", "Sales"]
    assert (cells(data), cells(data, 1)) == ([["k"], [1]], rows)
    assert cells(saved("a.xlsx", book([]), SALES)) == rows
    with pytest.raises(PlanloopError, match="cannot name a sheet"):
        saved("a.xlsx", data, SALES, sheet="1/2")


def test_a_markdown_file_keeps_the_text_around_its_table():
    text = "# Sales\n\n| region | amount |\n|---|---|\n| East | 1 |\n\nCall Ben.\n"
    assert saved("a.md", text, SALES) == f"# Sales\n\n{new_file('a.md', SALES).decode()}\nCall Ben.\n"


@pytest.mark.parametrize(
    ("name", "text", "table"),
    [
        ("a.md", "# Notes\n\nCall Ben.\n", SALES),
        ("a.html", "<h1>Notes</h1><p>Call Ben.</p>", SALES),
        ("a.json", '{"version": 2, "users": [{"id": 1, "name": "Ada"}]}', SALES),
        ("a.csv", "item,n\na,1\n", table_in("I have added the column.")),
    ],
)
def test_what_has_nothing_to_do_with_the_table_is_not_lost_to_it(name, text, table):
    with pytest.raises(PlanloopError) as refusal:
        saved(name, text, table)
    assert refusal.value.code == "cannot_keep"


@pytest.mark.parametrize("times", [["8:15", "9:00", "10:30"], ["12:10 AM", "9:00 AM", "1:00 PM"]])
def test_times_of_day_are_sorted_by_the_clock(times):
    def rota(times):
        return "start,who\n" + "".join(f"{time},Ada\n" for time in times)

    assert after_cleaning("a.csv", rota(times[::-1]), "sort start") == rota(times)
