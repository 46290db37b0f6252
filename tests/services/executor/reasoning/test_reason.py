import asyncio
import json
from dataclasses import replace

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.reasoning.reason import compute, reason
from planloop_reasoning.arithmetic import evaluate
from planloop_runtime.inference.client import Model, Reply
from tests.support.replies import Replies
from tests.support.steps import call, make_step

COWS = "How many legs have 17 cows?"
PUZZLE = "Make 31 from all of 2, 3, 4 and 9."
RULES = {
    "numbers": [2, 3, 4, 9],
    "target": 31,
    "operations": ["add", "subtract", "multiply", "divide"],
    "use_all": True,
}


class ByPrompt:
    """Replies for each prompt, by its name: a list whose last repeats, or a function of the generation."""

    def __init__(self, **replies):
        self._replies, self.asked, self.model = {"kind": ["way"], **replies}, [], Model(self._send)
        self.running = self.most_running = 0

    async def _send(self, generation, role, version, on_text):
        name = version.partition("@")[0].removeprefix("reason_")
        script = self._replies[name]
        reply = script(generation) if callable(script) else script[min(self.asked.count(name), len(script) - 1)]
        self.asked.append(name)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        await asyncio.sleep(0)
        self.running -= 1
        text = json.dumps(reply) if generation.json_schema else reply
        return Reply(text, reply_tokens=min(10, generation.max_tokens))


@pytest.fixture
def solve(tmp_path):
    async def run(script, question=COWS, **arguments):
        step = make_step(tmp_path, model=script.model)
        return (await call(reason, step, question=question, **arguments)).decode(), step

    return run


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("48,271 × 93,017 = ?", str(48271 * 93017)),
        ("2^200", str(2**200)),
        ("0.1 + 0.2", "0.3"),
        ("17.5% * 2840.", "497"),
        ("10 / 3 =", "3.333333"),
        ("20! ÷ 19!", "20"),
        ("sqrt(144) - 20", "-8"),
        ("2024-03-01 - 2024-02-01", "29"),
        ("gcd(12,180)", "12"),
    ],
)
async def test_plain_arithmetic_is_exact_and_needs_no_model(tmp_path, question, answer):
    assert await call(compute, make_step(tmp_path), question=question) == answer.encode()


async def test_sound_working_costs_one_call_and_goes_to_the_log(solve):
    answer, step = await solve(script := ByPrompt(cot=["Legs: 17 * 4 = 68\nAnswer: 68 legs"]))
    assert (answer, step.warnings, script.asked) == ("68 legs", [], ["cot"])
    assert "Legs: 17 * 4 = 68" in step.log_lines[0]


async def test_after_a_slip_the_model_works_again_with_the_right_result(solve):
    answer, step = await solve(script := Replies("17 * 4 = 64\nAnswer: 64", "17 * 4 = 68\nAnswer: 68"))
    assert (answer, step.warnings) == ("68", [])
    assert "17 * 4 = 68" in script.questions[1] and "64" not in script.questions[1]


async def test_a_slip_that_is_repeated_stands_with_a_warning_unless_a_stronger_model_mends_it(solve):
    answer, step = await solve(script := Replies("17 * 4 = 64\nAnswer: 64"), method="cot")
    assert answer == "64" and "is 68, not 64" in step.warnings[0]
    script.model = replace(script.model, stronger=Replies("Answer: 68").model)
    answer, step = await solve(script, method="cot")
    assert (answer, step.warnings) == ("68", [])


async def test_a_number_that_never_ends_is_cut_short_and_worked_out_by_code(solve):
    script = Replies("Product: 124685 * 57862 = " + "718,  " * 9, "Answer: 7214523470")
    assert (await solve(script, "The product?"))[0] == "7214523470"
    assert "124685 * 57862 = 7214523470" in script.questions[1]


async def test_working_that_never_ends_is_an_error(solve):
    with pytest.raises(PlanloopError, match="did not reach an answer") as refusal:
        await solve(Replies(Reply("1 + 1 = 2", truncated=True)))
    assert refusal.value.code == "no_answer"


async def test_samples_run_at_once_and_a_split_vote_is_a_warning(solve):
    script = ByPrompt(cot=lambda generation: f"Answer: {68 if generation.seed else 34}")
    answer, step = await solve(script, method="cot", samples=3)
    assert (answer, script.most_running) == ("68", 3)
    assert step.warnings == ["Check the answer, since the model's attempts disagreed and also gave: 34."]
    assert [(each.agreed, each.candidates) for each in step.evidence] == [(2, 3)]


async def test_a_tie_between_methods_is_broken_by_another_sample(solve):
    script = ByPrompt(cot=["Answer: 34", "Answer: 68"], split=[[COWS]], part=["Answer: 68"])
    answer, step = await solve(script, method="vote")
    assert answer == "68" and "gave: 34" in step.warnings[0]


async def test_least_to_most_hands_each_checked_answer_to_the_next_part(solve):
    script = Replies(["How many cows are there?", COWS], "9 + 8 = 16\nAnswer: 16 cows", "Answer: 17 cows", "Answer: 68")
    assert (await solve(script, "9 cows join 8. Legs?", method="least-to-most"))[0] == "68"
    assert "How many cows are there? 17 cows" in script.questions[3]


@pytest.mark.parametrize(("revision", "warning"), [("68", "disagreed"), ("34", "Cows have four legs")])
async def test_an_objection_earns_a_revision(solve, revision, warning):
    verdict = {"check": "Cows have four legs.", "sound": False}
    answer, step = await solve(ByPrompt(cot=["Answer: 34", f"Answer: {revision}"], critique=[verdict]), critique=True)
    assert answer == revision and warning in step.warnings[0]


@pytest.mark.parametrize("order", ["best", "breadth", "depth"])
async def test_a_search_of_thoughts_leaves_the_branch_that_is_rated_wrong(solve, order):
    def next_step(generation):
        if "Legs: 17 * 4 = 68" in generation.messages[-1].content:
            return "Answer: 68"
        if "Already worked out: 17 * 4 = 68" in generation.messages[-1].content:
            return "Legs: 17 * 4 = 68"
        return "Legs: 17 * 4 = 66" if generation.seed else "Answer: 34"

    script = ByPrompt(next_step=next_step, rate_step=lambda g: "wrong" if "34" in g.messages[-1].content else "right")
    assert (await solve(script, method="tot", search=order))[0] == "68"


def first_moves(generation):
    moves = sorted(generation.json_schema["items"]["enum"], key=lambda move: evaluate(move) != 31)
    return moves[: generation.json_schema["maxItems"]]


async def test_an_answer_that_breaks_the_rules_sets_off_a_search(solve):
    script = ByPrompt(cot=["Answer: 9 * 4 - 3 + 2 = 31"], rules=[RULES], moves=first_moves, rate_stock=["likely"])
    answer, step = await solve(script, PUZZLE, budget=20_000)
    assert evaluate(answer) == 31 and sorted(filter(str.isdigit, answer)) == list("2349")
    assert "9 * 4 - 3 + 2 is 35" in "\n".join(step.log_lines) and not step.warnings


async def test_a_search_makes_no_move_that_the_model_did_not_choose_and_keeps_to_its_budget(solve):
    with pytest.raises(PlanloopError, match="ran out of steps"):
        await solve(ByPrompt(rules=[RULES], moves=[[]]), PUZZLE, method="tot")
    script = ByPrompt(rules=[RULES], moves=first_moves, rate_stock=["likely"])
    with pytest.raises(PlanloopError, match="spent its budget"):
        await solve(script, PUZZLE, method="tot", budget=40)
    assert len(script.asked) <= 5


async def test_rules_with_numbers_that_the_question_lacks_are_not_believed(solve):
    script = ByPrompt(cot=["Answer: 9"], rules=[RULES | {"numbers": [9, 9]}])
    assert (await solve(script, PUZZLE))[0] == "9"


async def test_a_figure_stands_against_rules_that_were_read_into_a_word_problem(solve):
    script = ByPrompt(cot=["Answer: 8"], rules=[RULES | {"numbers": [12, 8], "target": 20}])
    assert (await solve(script, "Of 20 crates, 12 are full and hold 8 jars. How many are not?"))[0] == "8"


@pytest.mark.parametrize("kind", ["amount", "way"])
async def test_a_word_problem_is_not_searched_as_a_puzzle(solve, kind):
    rules = RULES | {"numbers": [12, 8], "target": 14}
    script = ByPrompt(kind=[kind], rules=[rules], next_step=["Answer: 152"], rate_step=["right"])
    assert (await solve(script, "A crate costs 12, and 2 lids 8. What do 14 crates cost?", method="tot"))[0] == "152"


async def test_a_retry_draws_afresh(tmp_path):
    script = Replies("Answer: 68")
    for attempt in (1, 2):
        await call(reason, replace(make_step(tmp_path, model=script.model), attempt=attempt), question=COWS)
    assert script.calls[0].temperature == 0 < script.calls[1].temperature


def add_template(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / "home/reasoning").mkdir(parents=True, exist_ok=True)
    (tmp_path / "home/reasoning" / name).write_text(text, encoding)


async def test_a_users_template_is_chosen_by_its_words_and_can_add_to_a_packaged_one(solve, tmp_path):
    farm = "when: cows\r\nadvice: Café rules.\r\nexamples: [{question: Legs of 2 hens, steps: 2 * 2 = 4, answer: 4}]"
    add_template(tmp_path, "farm.yaml", farm, "utf-16")
    add_template(tmp_path, "dates.yml", "when: what date\nadvice: Weeks start on Monday.")
    script = Replies("Answer: 68")
    for question in (COWS, "What date is next?", "How many hens?"):
        await solve(script, question)
    farm, dates, neither = ("\n".join(message.content for message in asked.messages) for asked in script.calls)
    assert "Café rules." in farm and "2 * 2 = 4\nAnswer: 4" in farm
    assert "Weeks start on Monday." in dates and "subtract one date" in dates
    assert len(script.calls[2].messages) == 2 and "Café" not in neither


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("advice: [", "not valid JSON or YAML"),
        ("", "needs `advice`"),
        ("advice: a\nexample: []", "example: no such field"),
        ("examples: [{question: q, answer: 1}]", "examples.0.steps"),
        ("examples: [{question: q, steps: [2 * 3 = 5], answer: 5}]", "2 * 3 is 6, not 5"),
    ],
)
async def test_a_bad_template_is_named_with_its_fault(solve, tmp_path, text, cause):
    add_template(tmp_path, "mine.yaml", text)
    with pytest.raises(PlanloopError) as refusal:
        await solve(Replies("Answer: 1"))
    assert "mine.yaml" in refusal.value.message and cause in refusal.value.message


async def test_an_unknown_template_lists_those_that_there_are(solve):
    with pytest.raises(PlanloopError, match=r"no template 'date' .*dates"):
        await solve(Replies("Answer: 1"), template="date")
