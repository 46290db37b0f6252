import pytest

from planloop_executor.support.replies import NOT_IN_FILES
from planloop_executor.tools.texts.query_texts import query_texts
from planloop_runtime.inference.client import Reply
from tests.support.replies import Replies
from tests.support.steps import call, make_step

NOTES = {
    "heron.md": "# Project Heron\n\nIt is led by Mona Lund.",
    "egret.md": "# Project Egret\n\nIt is led by Hugo Dunn. Its budget is 900 euros.",
    "mona.md": "# Mona Lund\n\nSits in B204.",
    "hugo.md": "# Hugo Dunn\n\nSits in B377.",
}


async def answered(tmp_path, question, *replies, files=NOTES):
    model = Replies(*replies)
    step = make_step(tmp_path, files, model.model)
    return (await call(query_texts, step, question=question)).decode(), model, step


async def test_a_lead_is_followed_to_a_second_note_and_both_are_cited(tmp_path):
    reply = "Facts: Mona Lund leads Heron, and sits in B204.\nAnswer: B204"
    text, model, step = await answered(tmp_path, "Where does the leader of Heron sit?", reply)
    assert text == "B204" and "B204" in model.questions[0] and "900" not in model.questions[0]
    assert {source.path for source in step.sources} == {"heron.md", "mona.md"}


async def test_what_no_note_mentions_is_said_to_be_missing_with_no_model_call(tmp_path):
    text, model, _ = await answered(tmp_path, "What is the budget of project Osprey?")
    assert text.startswith(NOT_IN_FILES) and model.calls == []


async def test_an_answer_that_the_passages_lack_gets_a_warning(tmp_path):
    _, _, step = await answered(tmp_path, "What is the budget of project Heron?", "Facts: none\nAnswer: 5000 euros")
    assert "may not be in the files" in step.warnings[0]


async def test_code_adds_up_what_is_spread_over_notes(tmp_path):
    files = {f"day{n}.txt": f"It rained. Paid the plumber ${n}10." for n in range(1, 6)}
    reply = "Facts: five payments\nAnswer: 110 + 210 + 310 + 410 + 510 = 1500"
    text, model, _ = await answered(tmp_path, "How much did I pay the plumber in total?", reply, files=files)
    assert text == "1550" and model.questions[0].count("Paid the plumber") == 5


async def test_an_answer_that_its_facts_do_not_bear_out_leads_to_the_notes_on_those_facts(tmp_path):
    notes = ["Ada Roy looks after the ladder.", "Bo Fox is now at Mill Street.", "Ada Roy has gone to Quay Road."]
    files = {f"note{n}.txt": text for n, text in enumerate([*notes, *["It rained."] * 9])}
    replies = (f"Facts: It is with Ada Roy.\nAnswer: {street}" for street in ("Mill Street", "Quay Road"))
    text, model, _ = await answered(tmp_path, "In which street is the ladder?", *replies, files=files)
    assert (text, ["Quay Road" in question for question in model.questions]) == ("Quay Road", [False, True])


async def test_a_question_on_a_place_reads_the_notes_on_the_name_that_it_first_finds(tmp_path):
    notes = ["The piano was tuned by Dunn.", "Dunn works out of Leeds.", "Fox works out of Bath."]
    files = {f"note{n}.txt": text for n, text in enumerate([*notes, *["It rained."] * 9])}
    replies = ("Facts: It was tuned by Dunn.\nAnswer: Dunn", "Facts: It was Dunn, of Leeds.\nAnswer: Leeds")
    text, model, _ = await answered(tmp_path, "In which city is the tuner of the piano?", *replies, files=files)
    assert (text, ["Leeds" in question for question in model.questions]) == ("Leeds", [False, True])


async def test_the_largest_of_a_kind_is_looked_for_in_every_note_on_it(tmp_path):
    files = {f"day{n}.txt": f"It rained. The stall took {n}10 euros." for n in range(1, 8)}
    _, model, step = await answered(tmp_path, "What is the most that the stall took?", "Answer: 710", files=files)
    assert (model.questions[0].count("The stall took"), step.warnings) == (7, [])


async def test_an_answer_from_a_note_on_another_firm_is_asked_for_again_without_it(tmp_path):
    firms = {"Ash": 11, "Elm": 22, "Oak": 33}
    notes = ["The vet is Oak Ltd.", *(f"Code for {firm} Ltd: {code}." for firm, code in firms.items())]
    files = {f"note{n}.txt": text for n, text in enumerate([*notes, *["It rained."] * 30])}
    replies = (f"Facts: a code\nAnswer: {code}" for code in (11, 33))
    text, model, step = await answered(tmp_path, "What is the code for the vet?", *replies, files=files)
    assert (text, ["Ash" in question for question in model.questions], step.warnings) == ("33", [True, False], [])


@pytest.mark.parametrize(("glance", "warnings"), [("10 * 12 + 4 * 8", 0), ("11 * 12 + 3 * 8", 1)])
async def test_a_rule_is_applied_to_the_questions_quantity_step_by_step(tmp_path, glance, warnings):
    files = {"delivery.md": "The first 10 crates cost 12 each, and further crates cost 8."}
    replies = f"Facts: two prices\nAnswer: {glance}", "10 * 12 = 120\n4 * 8 = 32\n120 + 32 = 152\nAnswer: 152"
    text, model, step = await answered(tmp_path, "What do 14 crates cost?", *replies, files=files)
    assert (text, len(step.warnings)) == ("152", warnings) and "further crates" in model.questions[1]


@pytest.mark.parametrize(
    ("workings", "warning"),
    [
        ([Reply("First, we need to", truncated=True)], "unconfirmed"),
        (["48 * 14 = 672\nAnswer: 672", "40 * 7 + 8 * 14 = 392\nAnswer: 392"], "the other gives '672'"),
        ([Reply("First", truncated=True), "48 * 14 = 672\nAnswer: 672"], "the other gives '672'"),
    ],
)
async def test_a_first_reading_stands_if_working_it_out_again_settles_nothing(tmp_path, workings, warning):
    files = {"delivery.md": "A delivery costs 40, and 8 more for every crate."}
    replies = "Facts: two prices\nAnswer: 40 + 8 * 14", *workings
    text, _, step = await answered(tmp_path, "What do 14 crates cost?", *replies, files=files)
    assert text == "152" and warning in step.warnings[0]
