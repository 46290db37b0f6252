import pytest

from planloop_contracts.base import PlanloopError
from tests.support.saving import after_cleaning, cleaned


@pytest.mark.parametrize(
    ("table", "actions", "order"),
    [
        ("k,n a,1500000 a,-1500000 a,1500000.00", ["dedupe"], "aa"),
        ("k,tel a,555-123-4567 b,(555)1234567 c,5551234567 d,555-123-0000", ["dedupe tel"], "ad"),
        ("k,mail a,x@y.org b, c,X@y.org d,", ["dedupe_keep_last mail"], "bcd"),
        ("k,day a,15/01/2024 b,02/03/2024 c,28/12/2023", ["sort day"], "cab"),
        ("k,n a,9500000 b, c,800000 d,12000000", ["sort_descending n"], "dacb"),
        ("k,n a,10 b,tbc c,9 d,-3", ["sort n"], "dcab"),
        ("k,team,n a,B,2 b,A,1 c,B,5 d,A,9", ["sort team", "sort_descending n"], "dbca"),
        ("k,note a, b,vip", ["drop_empty"], "ab"),
        ("k,note a, b,vip", ["drop_empty note"], "b"),
        ("k,paid a,3/14/2024 b,3/15/24 c,2/30/2024 d,4/1/2024", ["drop_invalid paid"], "abd"),
        ("k,mail,n a,x@y.org, b,x@,1 c,z@y.org,2", ["drop_invalid"], "ac"),
    ],
)
def test_rows_are_compared_by_their_types(table, actions, order):
    assert "".join(row[0] for row in cleaned("t.csv", table.replace(" ", "\n"), *actions).rows) == order


def test_dates_with_two_readings_are_not_sorted_by_a_guess():
    with pytest.raises(PlanloopError, match="date_order"):
        cleaned("t.csv", "k,day\na,01/02/2024\nb,02/01/2024", "sort day")


def test_title_case_knows_apostrophes_and_numbers():
    names = cleaned("t.txt", "ann o'neil\njoe's DINER\n3rd street\nMcDonald\nanne-marie", "titlecase").rows
    assert [name for (name,) in names] == ["Ann O'Neil", "Joe's Diner", "3rd Street", "McDonald", "Anne-Marie"]


@pytest.mark.parametrize(
    ("name", "before", "actions", "after"),
    [
        ("t.csv", "a,b\nx ,1\n,\ny,2\ny,2\n", ["dedupe"], "a,b\nx ,1\n,\ny,2\n"),
        ("t.csv", "a,b\nx ,1\n,\ny  z,2\n", ["trim", "drop_empty"], "a,b\nx,1\ny z,2\n"),
        ("t.txt", " b@x.org\r\n\r\nA@x.org \r\nb@x.org", ["lowercase", "dedupe", "sort"], "a@x.org\r\nb@x.org"),
        ("t.json", '[{"a": " x", "b": 1.50}, {"a": "y", "b": 2}]', [], '[{"a": "x", "b": 1.50}, {"a": "y", "b": 2}]'),
    ],
)
def test_spacing_in_the_file_changes_only_in_a_list_or_when_asked(name, before, actions, after):
    assert after_cleaning(name, before, *actions) == after
