import random

import pytest

from planloop_workspace.editing.new_files import new_file
from planloop_workspace.editing.values import table_in
from tests.support.saving import saved


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt", "list.txt", "t.json", "t.jsonl", "t.md", "t.html"])
def test_saving_a_table_again_changes_just_the_cell_that_differs(name):
    chance, width = random.Random(name), 1 if name == "list.txt" else 3
    rows = [["item", "code", "n"], *([f"item{n}", f"{n:03}", str(chance.randrange(99))] for n in range(6))]
    table = table_in("\n".join(",".join(row[:width]) for row in rows))
    data = new_file(name, table)
    assert saved(name, data, table) == data
    row = chance.randrange(6)
    table.rows[row][0] = "other"
    assert saved(name, data, table) == data.replace(f"item{row}".encode(), b"other")
