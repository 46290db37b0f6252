"""A plan's declared inputs, and a recipe that the planner offers."""

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.inputs import Input
from tests.support.core import World, step

DECLARED = {"most": {"type": "number", "default": 5}, "since": {"type": "date", "default": "{{run:last_month_start}}"}}
PLAN = {"inputs": DECLARED, "steps": [step("a", text="{{inputs.most}} {{inputs.since}}")]}


def test_a_run_gets_typed_values_and_the_defaults_of_its_own_day():
    told = World().submit(plan=PLAN, inputs={"most": "2.5"}).do("a")
    assert told.request.given["inputs"] == {"most": 2.5, "since": "2029-12-01"}


@pytest.mark.parametrize("given", [{"most": "1,000"}, {"most": "nan"}, {"since": "1/2/24"}, {"since": "{{run:month}}"}])
def test_a_value_of_another_type_is_refused(given):
    with pytest.raises(PlanloopError, match=f"the input {next(iter(given))} must be a"):
        World().submit(plan=PLAN, inputs=given)


def test_the_values_of_a_recipe_that_was_turned_down_do_not_reach_the_next_plan():
    task = World().submit(autonomy=2)
    task.plan(step("a", text="{{inputs.region}}"), inputs={"region": Input(default="North")}, strategy="recipe totals")
    assert task.view.inputs == {"region": "North"}
    task.reject(comment="All regions")
    assert task.plan(step("b", text="all")).request.inputs == task.view.inputs == {}
