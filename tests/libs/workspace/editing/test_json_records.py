import json
import random

import pytest

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.values import table_in
from tests.support.saving import after_cleaning, after_query, queried, saved

PEOPLE = [
    {"id": "17", "name": "Ben", "address": {"town": "York", "zip": "12345"}, "tags": ["a", "b"], "age": 40},
    {"id": "12", "name": "Ada", "address": {"town": "Hull", "zip": "54321"}, "tags": [], "age": None},
    {"id": "13", "name": "Zoë", "address": {"town": "Bath", "zip": "11111"}, "tags": ["c"], "age": 7},
]
SHAPES = {
    "list": lambda records: records,
    "wrapped": lambda records: {"version": 3.0, "data": {"people": records}, "next": None},
    "keyed": lambda records: {f"p{number}": record for number, record in enumerate(records)},
    "rows": lambda records: [["id", "name", "age"], *([r["id"], r["name"], r["age"]] for r in records)],
    "columns": lambda records: {key: [r[key] for r in records] for key in ("id", "name", "age")},
}


@pytest.mark.parametrize("shape", [*SHAPES, "lines"])
def test_no_change_leaves_the_text_and_one_changed_cell_changes_only_that_cell(shape):
    chance = random.Random(shape)
    style = chance.choice([{}, {"separators": (",", ":")}, {"ensure_ascii": False}])
    name, indent = "t.jsonl" if shape == "lines" else "t.json", chance.choice([None, 2, "\t"])

    def render(records):
        if shape == "lines":
            return "".join(f"{json.dumps(record, **style)}\r\n" for record in records)
        return json.dumps(SHAPES[shape](records), indent=indent, **style)

    table = queried(name, text := render(PEOPLE), "SELECT * FROM t")
    assert saved(name, text, table) == text
    row, (key, value) = chance.randrange(3), chance.choice([("id", "99"), ("name", "Åsa"), ("age", 5)])
    table.rows[row][table.columns.index(key)] = str(value)
    assert saved(name, text, table) == render([r | {key: value} if n == row else r for n, r in enumerate(PEOPLE)])


def test_sorted_records_keep_their_nesting_and_types():
    before, after = (json.dumps({"version": 3, "people": people}, indent=1) for people in (PEOPLE[:2], PEOPLE[1::-1]))
    assert after_cleaning("t.json", before, "sort name") == after


def test_records_and_fields_come_and_go_in_the_files_own_style():
    sql = (
        "SELECT * EXCLUDE (age), id > 15 AS old FROM (FROM t WHERE id > 12 "
        """UNION ALL SELECT 20, 'Cy', 'Ely', 99999, '["d"]', 1)"""
    )
    new = {"id": "20", "name": "Cy", "address": {"town": "Ely", "zip": "99999"}, "tags": ["d"]}
    kept = [{k: v for k, v in r.items() if k != "age"} | {"old": r["id"] > "15"} for r in (PEOPLE[0], PEOPLE[2], new)]
    assert json.loads(after_query("t.json", json.dumps(PEOPLE, indent=2), sql)) == kept


def test_an_earlier_result_is_replaced_by_one_of_its_shape():
    assert saved("t.json", '["a", "b"]', table_in("name\nb\nc\nd")) == '["b", "c", "d"]'
    keyed = saved("t.json", '{"North": 1}', table_in("region,total\nEast,2\nWest,3"), keyed=True)
    assert json.loads(keyed) == {"East": 2, "West": 3}


def test_an_object_of_other_data_is_not_given_up():
    with pytest.raises(PlanloopError, match="holds other data"):
        saved("t.json", '{"version": 3, "people": []}', table_in("name\nAda"))
