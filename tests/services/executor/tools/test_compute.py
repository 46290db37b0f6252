import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.arithmetic import evaluate
from planloop_executor.tools.compute import checked_answer, compute
from planloop_runtime.inference.client import Reply
from tests.support.replies import Replies
from tests.support.steps import call, make_step


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is 48,271 × 93,017?", str(48271 * 93017)),
        ("2^200", str(2**200)),
        ("0.1 + 0.2", "0.3"),
        ("Calculate 17.5% of 2840.", "497"),
        ("10 / 3 =", "3.333333"),
        ("20! divided by 19!", "20"),
        ("sqrt(144) - 20", "-8"),
        ("2024-03-01 - 2024-02-01", "29"),
        ("gcd(12,180)", "12"),
    ],
)
async def test_plain_arithmetic_is_exact_and_needs_no_model(tmp_path, question, answer):
    assert await call(compute, make_step(tmp_path), question=question) == answer.encode()


@pytest.mark.parametrize("text", ["1/0", "9^9^9^9", "1e999999999 + 1", "open('x')", "factorial(10^9)", "(-8)^0.5", "7"])
def test_what_is_not_a_calculation_with_a_value_has_none(text):
    assert evaluate(text) is None


@pytest.mark.parametrize(
    ("working", "answer"),
    [
        ("Area: 1234 * 5678 = 7,000,000\nLess 2: 7,000,000 - 2 = 6999998\nAnswer: 6999998 m2", "7006650 m2"),
        ("Each: 10 / 3 = 3.33\nAll: 3.33 * 300 = 999\nAnswer: $999", "$1000"),
        ("Each: 10 / 3 = 3.33\nAnswer: $3.33", "$3.33"),
        ("Share: 1 / 4 = 25%\nAnswer: 25%", "25%"),
        ("So x + 3 + 4 = 12\nAnswer: 12", "12"),
        ("Sum: 2 * 3 + 4 = 6 + 4 = 11\n**Answer:** 11", "10"),
        ("Time: 9:40 + 2:30 = 12:10\nAnswer: 12:10", "12:10"),
        ("It is 5.", "It is 5."),
    ],
)
def test_slips_are_corrected_and_carried_forward(working, answer):
    assert checked_answer(working, "") == answer


async def test_a_word_problem_gives_only_its_answer(tmp_path):
    step = make_step(tmp_path, model=Replies("Legs: 17 * 4 = 64\nAnswer: 64 legs").model)
    assert await call(compute, step, question="How many legs have 17 cows?") == b"68 legs"


async def test_working_that_never_ends_is_an_error(tmp_path):
    step = make_step(tmp_path, model=Replies(Reply("1 + 1 = 2", truncated=True)).model)
    with pytest.raises(PlanloopError, match="did not reach an answer"):
        await call(compute, step, question="How many?")


async def test_a_number_that_never_ends_is_cut_short_and_worked_out_by_code(tmp_path):
    replies = Replies("Product: 124685 * 57862 = " + "718,  " * 9, "Product: 124685 * 57862 = 7\nAnswer: 7")
    assert await call(compute, make_step(tmp_path, model=replies.model), question="The product?") == b"7214523470"
