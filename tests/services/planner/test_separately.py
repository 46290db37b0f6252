"""Goals whose parts are each planned as a request of their own."""

import pytest

from planloop_contracts.task import Deliverable
from planloop_planner.loop import next_turn
from planloop_runtime.worker.tool import tool
from tests.support.pet_folder import FILES
from tests.support.planning import after, job_of, step, steps
from tests.support.replies import Replies

GOAL = "Remove the dogs, except Rex, and tell me the total weight"
PARTS = "Remove the dogs, except Rex\nTell me the total weight"
CHANGE = step("a", "change_table", path="pets.csv", request="{{goal}}")
QUERY = step("a", "query_table", path=["pets.csv"], question="{{goal}}")
WHOLE = {"wanted": [{"change": "pets.csv"}, {"tell": "the weight"}]} | steps(CHANGE)
FIRST = {"wanted": [{"change": "pets.csv"}]} | steps(CHANGE)
SECOND = {"wanted": [{"tell": "the weight"}]} | steps(QUERY)


async def test_a_change_gets_only_its_own_words_and_the_question_comes_after_it(tmp_path):
    planned = await next_turn(job_of(tmp_path, GOAL, Replies(WHOLE, FIRST, SECOND, separate=PARTS), FILES))
    change, query = planned.plan.steps
    assert [change.args["request"], query.args["question"]] == PARTS.splitlines()
    assert query.needs == [change.id] and not planned.final
    assert [each.kind for each in planned.wanted] == ["change", "tell"]


@pytest.mark.parametrize(
    ("parts", "second"),
    [
        ("Remove the dogs\nTell me the total weight", SECOND),
        (f"{GOAL}\nBook a visit from the vet", SECOND),
        (PARTS, FIRST),
        (PARTS, "no plan"),
    ],
    ids=[
        "a condition is dropped",
        "a part is made up",
        "a question becomes a change",
        "a part has no plan",
    ],
)
async def test_the_plan_for_the_whole_stands_where(tmp_path, parts, second):
    planned = await next_turn(job_of(tmp_path, GOAL, Replies(WHOLE, FIRST, second, separate=parts), FILES))
    assert [each.args["request"] for each in planned.plan.steps] == [GOAL]


async def test_a_second_file_is_planned_from_the_part_that_names_it(tmp_path):
    parts = "Save the weights as kg.csv\nSave the dogs as dogs.csv"
    weigh = step("a", "query_table", path=["pets.csv"], question="Weights")
    done = after((weigh, "kg\n30"), (step("b", "save_table", path="kg.csv", table="{{a}}"), "Saved"))
    wanted = [Deliverable(kind="make", what=path) for path in ("kg.csv", "dogs.csv")]
    dogs = steps(QUERY, step("b", "save_table", path="dogs.csv", table="{{a}}"))
    replies = Replies({"wanted": [{"make": "dogs.csv"}]} | dogs, separate=parts)
    goal = parts.replace("\n", ". ")
    job = job_of(
        tmp_path, goal, replies, FILES | {"kg.csv": "kg\n30"}, wanted=wanted, changed={"b": ["kg.csv"]}, **done
    )
    query, save = (planned := await next_turn(job)).plan.steps
    assert "Weights" not in replies.questions[0] and not planned.wanted
    assert (query.args["question"], save.args["table"]) == ("Save the dogs as dogs.csv", "{{a2}}")


async def test_a_part_that_is_planned_alone_does_not_go_online_where_the_whole_would_not(tmp_path):
    @tool(effects="outside")
    async def fetch(url: str) -> str:
        """Gets a page."""
        return url

    online = {"wanted": [{"tell": "the weight"}]} | steps(step("a", "fetch", url="https://example.org"))
    replies = Replies(WHOLE, FIRST, online, separate=PARTS)
    planned = await next_turn(job_of(tmp_path, GOAL, replies, FILES, own_tools=[fetch]))
    assert [each.tool for each in planned.plan.steps] == ["change_table"]
