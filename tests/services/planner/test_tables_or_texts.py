import pytest

from tests.support.planning import plan_for, step, steps
from tests.support.replies import Replies

FILES = {
    "loans.csv": "member,genre,days\nIvo,poetry,30\nMae,crime,4\n",
    "door.md": "The alarm code is 4471.",
    "rules.md": "A loan is overdue after 21 days.",
    "copies.md": "Printing costs 20 cents a page. Members pay half.",
}
QUERY = step("data", "query_table", path=["loans.csv"], question="{{goal}}")


async def last_step(tmp_path, goal, files=FILES):
    return (await plan_for(tmp_path, goal, Replies(steps(QUERY)), files)).steps[-1]


@pytest.mark.parametrize(
    "goal",
    [
        "What is the alarm code?",
        "When is a loan overdue?",
        "How much does printing 30 pages cost a member?",
        "Find the alarm code in door.md",
    ],
)
async def test_a_question_on_a_note_does_not_go_to_a_table(tmp_path, goal):
    answer = await last_step(tmp_path, goal)
    assert (answer.tool, answer.args["question"]) == ("query_texts", goal)


@pytest.mark.parametrize(
    "goal",
    [
        "How many loans are overdue?",
        "What share of loans is overdue?",
        "Is the poetry loan overdue?",
        "Wer hat den Schlüssel?",
    ],
)
async def test_a_question_that_may_be_on_rows_stays_with_the_table_and_can_fall_back(tmp_path, goal):
    answer = await last_step(tmp_path, goal)
    assert (answer.tool, answer.args["or_texts"]) == ("query_table", True)


async def test_there_is_no_falling_back_from_a_named_table_or_with_no_texts(tmp_path):
    named = await last_step(tmp_path, "What is the alarm code in loans.csv?")
    alone = await last_step(tmp_path, "What is the alarm code?", {"loans.csv": FILES["loans.csv"]})
    assert [(each.tool, "or_texts" in each.args) for each in (named, alone)] == [("query_table", False)] * 2
