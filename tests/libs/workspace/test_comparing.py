import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.comparing.compare import compare
from planloop_workspace.editing.values import table_in
from planloop_workspace.tables.model import Conventions

INVOICES = """invoice,customer,date,amount
INV-101,Acme Ltd,2025-01-03,100
INV-102,Birch & Co,2025-01-04,250.5
INV-103,Cedar Foods,2025-01-05,80
INV-104,Dunmore,2025-01-06,300
INV-105,Elm Studio,2025-01-07,45
INV-106,Fir Garage,2025-01-08,61
INV-107,Gorse Hall,2025-01-09,990"""
BANK = """date,details,paid
2025-02-01,payment inv101 thanks,-100
2025-02-02,BIRCH INV 102,-200
2025-02-03,CEDAR FOODS TRANSFER,-80
2025-02-04,INV-104 part one,-120
2025-02-05,INV-104 part two,-180
2025-02-06,J SMITH,-45
2025-02-07,INV-1066,-7"""


def rows(first, second, key=None):
    table = compare(("a", table_in(first)), ("b", table_in(second)), key, Conventions()).table
    return [tuple(row[:3]) for row in table.rows]


def test_two_versions_differ_by_values_and_not_by_spelling_or_order():
    old = b"id,name,price,day\n1,tea,1200.50,2025-01-31\n2,jam,3,2025-01-30\n3,oil,4,2025-01-29\n"
    new = "Price;ID;Name;Day\r\n5,00;4;rye;28.01.2025\r\n3,50;2;jam;30.01.2025\r\n1.200,50;1;tea;31.01.2025\r\n"
    table = compare(("a.csv", old), ("b.csv", new.encode("utf-16")), None, Conventions()).table
    assert table.columns == ["status", "note", "id", "name", "price_first", "day", "Price_second"]
    assert [row[:3] for row in table.rows] == [
        ["changed", "price: 3 → 3,50", "2"],
        ["only in first", "", "3"],
        ["only in second", "", "4"],
        ["matched", "", "1"],
    ]


def test_invoices_meet_their_payments_by_reference_name_and_amount():
    assert [(status, invoice) for status, _, invoice in rows(INVOICES, BANK)] == [
        ("changed", "INV-102"),
        *(("only in first", "INV-106"), ("only in first", "INV-107"), ("only in second", "")),
        ("doubtful", "INV-105"),
        *(("matched", f"INV-{number}") for number in (101, 103, 104, 104)),
    ]


def test_a_near_name_is_doubtful_and_a_shared_surname_is_no_match():
    found = rows(
        "name,age\nJon Smith,30\nAnn Lee,41\nJane Park,5", 'name,age\nJohn Smith,30\n"Lee, Ann",41\nOmar Park,9'
    )
    assert [(status, name) for status, _, name in found] == [
        *(("only in first", "Jane Park"), ("only in second", "")),
        *(("doubtful", "Jon Smith"), ("matched", "Ann Lee")),
    ]


def test_a_key_of_two_columns_is_found():
    old = "shop,item,qty\nA,tea,1\nA,jam,2\nB,tea,3\nB,jam,4"
    assert rows(old, old.replace("3", "9"))[0] == ("changed", "qty: 3 → 9", "B")


def test_a_row_that_was_entered_twice_is_one_more():
    old = "id,item\n1,tea\n2,jam"
    assert [row[0] for row in rows(old, f"{old}\n2,jam")] == ["only in second", "matched", "matched"]


def test_a_key_under_another_name_may_have_several_partners():
    found = rows("code,name\nC1,Ann\nC2,Bo", "order,buyer\n7,C1\n8,C1")
    assert [(status, code) for status, _, code in found] == [("only in first", "C2"), *[("matched", "C1")] * 2]


def test_equal_candidates_are_doubtful():
    found = rows("who,due\nAcme,50\nAcme,50\nBirch,9", "text,paid\nACME LTD,50\nfee,1")
    assert ("doubtful", "paired by a like name and amount, among several", "Acme") in found


def test_a_key_that_is_no_column_is_refused_with_the_columns():
    with pytest.raises(PlanloopError, match=r"no column 'ref' \(a has invoice, customer"):
        rows(INVOICES, BANK, "ref")


def test_serial_numbers_are_not_paired_with_small_figures():
    found = rows("id,name\n1,tea\n2,jam\n3,oil", "item,shelf\ntea,2\noil,3")
    assert found == [("only in first", "", "2"), ("matched", "", "1"), ("matched", "", "3")]


def test_a_key_that_lost_its_leading_zeros_is_the_same():
    assert rows("code,n\n007,1\n008,2", "code,n\n7,1\n8,3") == [("changed", "n: 2 → 3", "008"), ("matched", "", "007")]
