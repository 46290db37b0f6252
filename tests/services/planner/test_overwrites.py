import pytest

from planloop_contracts.base import PlanloopError
from tests.support.planning import plan_for, step, steps
from tests.support.replies import Replies

FILES = {"products.csv": "name,price\nTea,5\nJam,4\n"}
GOAL = "Add a column with the price in cents, and save it to products.csv"


async def test_invented_rows_never_replace_a_table(tmp_path):
    invented = steps(step("save", "save_table", path="products.csv", table="name,cents\nWidget,100"))
    with pytest.raises(PlanloopError, match=r"replace products\.csv with rows that no step has read"):
        await plan_for(tmp_path, GOAL, Replies(*[invented] * 3), FILES)


async def test_rows_that_were_read_may(tmp_path):
    query = step("data", "query_table", path=["products.csv"], question="{{goal}}")
    written = steps(query, step("save", "save_table", path="products.csv", table="{{data}}"))
    assert [each.tool for each in (await plan_for(tmp_path, GOAL, Replies(written), FILES)).steps] == [
        "query_table",
        "save_table",
    ]
