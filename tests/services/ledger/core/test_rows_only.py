"""A saved plan as it runs for a watch that appends its rows."""

import pytest

from planloop_contracts.plan import Plan, Step
from planloop_ledger.core.rows_only import without_saving

READ = Step(id="a", tool="read_file", args={"path": "bill.txt"})


@pytest.mark.parametrize(("tool", "argument"), [("save_table", "table"), ("write_file", "text")])
def test_a_last_step_that_saves_gives_way_to_an_answer(tool, argument):
    save = Step(id="b", tool=tool, args={"path": "bills.csv", argument: "{{a}}"})
    plan = without_saving(Plan(steps=[READ, save]))
    assert (plan.steps, plan.merge.args) == ([READ], {"text": "{{a}}"})
