import pytest

from planloop_executor.tools.files.compare import compare_files
from planloop_workspace.diffs.shared_rows import keyed_rows
from tests.support.steps import call, make_step


async def test_lines_are_matched_whatever_their_order_and_line_ends(tmp_path):
    step = make_step(tmp_path, {"a.csv": "pet,kg\r\nRex,30\r\nTom,4\r\n", "b.csv": "pet,kg\nTom,5\n\nRex,30"})
    assert (await call(compare_files, step, first="a.csv", second="b.csv")).decode().split("\n\n") == [
        "Columns: pet,kg",
        "In both files (1):\nRex,30",
        "In a.csv but not in b.csv (1):\nTom,4",
        "In b.csv but not in a.csv (1):\nTom,5",
    ]
    assert [source.path for source in step.sources] == ["a.csv", "b.csv"]


async def test_rows_match_under_another_header_order_separator_and_quoting(tmp_path):
    step = make_step(tmp_path, {"a.csv": "id,Name\n1,Ada\n2,Ben\n", "b.csv": 'name;id\n"Ada";1\nCy;3\n'})
    assert (await call(compare_files, step, first="a.csv", second="b.csv")).decode().split("\n\n") == [
        "Columns of a.csv: id,Name\nColumns of b.csv: name;id",
        "In both files (1):\n1,Ada",
        "In a.csv but not in b.csv (1):\n2,Ben",
        "In b.csv but not in a.csv (1):\nCy;3",
    ]


@pytest.mark.parametrize(
    ("one", "other"), [("1,Ada\n2,Ben", "1,Ada\n3,Cy"), ("Ada,Oslo\nBen,Rome", "Cy,Oslo\nAda,Oslo")]
)
def test_the_first_row_of_a_file_with_no_header_is_data(one, other):
    (header, rows), (_, others) = keyed_rows(("a.csv", one), ("b.csv", other))
    assert header is None and len(rows.keys() & others.keys()) == 1
