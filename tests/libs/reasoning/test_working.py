import pytest

from planloop_reasoning.arithmetic import evaluate
from planloop_reasoning.working import check_working


@pytest.mark.parametrize("text", ["1/0", "9^9^9^9", "1e999999999 + 1", "open('x')", "factorial(10^9)", "(-8)^0.5", "7"])
def test_what_is_not_a_calculation_with_a_value_has_none(text):
    assert evaluate(text) is None


@pytest.mark.parametrize("text", ["200 + 15%", "2024-03-01 + 30", "5000-12-10 + 1", "$5 + €3", "0,500 * 2", "0x10 + 1"])
def test_what_can_be_read_in_two_ways_has_no_value(text):
    assert evaluate(text) is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("200 * (1 + 10% + 5%)", 230),
        ("max(1,200, 900)", 1200),
        ("1_000 + 1", 1001),
        ("10x5 + 0 x 3", 50),
        ("(2024-03-01 - 2024-02-02) / 7", 4),
    ],
)
def test_notation_keeps_its_value(text, value):
    assert evaluate(text) == value


@pytest.mark.parametrize(
    "answer", ["x**y", "2**-1", "a**b + c**d", "f(**kwargs)", r"0.\overline{3}", r"\binom{5}{2}", r"a \rightarrow b"]
)
def test_what_only_looks_like_markup_or_has_no_plain_form_stays(answer):
    assert check_working(f"**Answer:** {answer}", "").answer == answer


@pytest.mark.parametrize(
    ("written", "plain"),
    [(r"\frac{1+2}{3} \cdot \sqrt{4}", "((1+2)/3) * sqrt(4)"), (r"2\frac{1}{2}", "2 (1/2)"), ("**2**3**", "2**3")],
)
def test_markup_becomes_plain_text_of_the_same_meaning(written, plain):
    assert check_working(f"Answer: {written}", "").answer == plain


@pytest.mark.parametrize(
    ("working", "answer", "right"),
    [
        ("Area: 1234 * 5678 = 7,000,000\nLess 2: 7,000,000 - 2 = 6999998\nAnswer: 6999998 m2", "6999998 m2", "7006650"),
        ("Sum: 2 * 3 + 4 = 6 + 4 = 11\n**Answer:** 11", "11", "10"),
        ("It is 4 * 15 miles = 50 miles.\nThe answer is 50 miles.", "50 miles", "60"),
        ("\\[ \\frac{1}{5} \\times 5{,}000 = 1200 \\]\n**Final Answer:**\n\\[ \\boxed{1200} \\]", "1200", "1000"),
        ("- **Total:** 3 × \\$40 = **\\$130**\n### Answer\n\n**$130**", "$130", "120"),
    ],
)
def test_slips_are_found_and_carried_forward_while_the_answer_stays(working, answer, right):
    checked = check_working(working, "")
    assert checked.answer == answer
    assert checked.slips[-1].right == right


@pytest.mark.parametrize(
    ("step", "answer"),
    [
        ("Each: 10 / 3 = 3.33", "$3.33"),
        ("Share: 1 / 4 = 25%", "25%"),
        ("So x + 3 + 4 = 12", "12"),
        ("Time: 9:40 + 2:30 = 12:10", "12:10"),
        ("- 3 + 4 = 7", "7"),
        ("Buses: 20 / 3 = 7", "7"),
        ("Teams: 500 / 7 = 71 remainder 3", "71"),
        ("Time: 45 * 2 = 1 hour and 30 minutes", "1 hour"),
        ("500 - 350 = 7.5x", "7.5"),
        ("3 * 140 + 2 * 64 = 420 pounds + 128 pounds = 548 pounds", "420"),
        ("2 hours + 30 minutes = 150 minutes", "150"),
        ("Power: 2**3 + 2**4 = 24", "24"),
        ("20% von 50 + 10 = 20", "20"),
        ("Half: 1 - 1/2 = 1/2", "1/2"),
    ],
)
def test_sound_working_is_left_alone(step, answer):
    checked = check_working(f"{step}\nAnswer: {answer}", "")
    assert (checked.answer, checked.slips) == (answer, [])


def test_a_wrong_result_that_the_question_also_gives_is_not_carried_into_other_steps():
    working = "Pens: 3 * 4 = 10\nChange: 10 - 2 = 8\nAnswer: 8"
    assert list(map(str, check_working(working, "She pays with 10.").slips)) == ["3 * 4 is 12, not 10"]
