from dataclasses import replace

import pytest

from planloop_executor.tools.texts.query_texts import query_texts
from planloop_runtime.inference.profiles import LARGE, SMALL
from tests.support.replies import Replies
from tests.support.steps import call, make_step

RAIN = {f"day{n}.txt": "It rained all day, so we stayed in and mended nets." for n in range(60)}
NOTES = {
    "heron.md": "# Project Heron\n\nIt began in 2019. It is led by Mona Lund.",
    "egret.md": "# Project Egret\n\nIt is led by Hugo Dunn. Its budget is 900 euros.",
    "mona.md": "# Mona Lund\n\nSits in B204.",
    "hugo.md": "# Hugo Dunn\n\nSits in B377.",
}
REPORT = {"report.md": "| | 2024 | 2023 |\n|---|---|---|\n| Sales | 1,250 | 1,000 |\n| Costs | 700 | 640 |\n"}


async def answered(tmp_path, question, *replies, files=NOTES | RAIN, profile=SMALL, **args):
    model = Replies(*replies, profile=profile)
    step = make_step(tmp_path, files, model.model)
    return (await call(query_texts, step, question=question, **args)).decode(), model, step


def quoted(step):
    return [(*each.files, each.place, each.quotation) for each in step.evidence if each.quotation]


async def test_a_lead_is_followed_to_a_second_note_and_each_fact_is_quoted_as_its_file_has_it(tmp_path):
    reply = "Facts: Heron is led by Mona Lund. Mona Lund sits in B204.\nAnswer: B204"
    text, model, step = await answered(tmp_path, "Who leads Heron, and in which room?", reply)
    assert (text, step.warnings, len(model.calls)) == ("B204", [], 1)
    assert "B204" in model.questions[0] and "rained" not in model.questions[0]
    assert quoted(step) == [
        ("heron.md", "lines 1-3", "It is led by Mona Lund."),
        ("mona.md", "lines 1-3", "Sits in B204."),
    ]
    assert [source.path for source in step.sources] == ["heron.md", "mona.md"]


async def test_what_the_first_round_lacks_is_searched_for_beside_its_facts(tmp_path):
    notes = {"a.txt": "The ladder is with the caretaker.", "b.txt": "Janitors live at Quay Road."}
    replies = (
        "Facts: The ladder is with the caretaker.\nMissing: where janitors live",
        "Facts: Janitors live at Quay Road.\nAnswer: Quay Road",
    )
    text, model, step = await answered(tmp_path, "Ladder?", *replies, files=notes | RAIN)
    assert (text, step.warnings, step.nothing) == ("Quay Road", [], False)
    assert [("caretaker" in each, "Quay Road" in each) for each in model.questions] == [(True, False), (True, True)]


async def test_what_is_still_missing_is_marked_as_nothing_with_no_warning(tmp_path):
    text, model, step = await answered(tmp_path, "Heron's budget?", "Facts: none\nMissing: whether it rained")
    assert step.nothing and "whether it rained" in text
    assert (step.warnings, len(model.calls)) == ([], 2)


@pytest.mark.parametrize("files", [NOTES | RAIN, {}])
async def test_the_model_is_not_asked_where_no_passage_matches(tmp_path, files):
    _, model, step = await answered(tmp_path, "Osprey?", files=files)
    assert step.nothing and model.calls == []


@pytest.mark.parametrize(
    ("reply", "warning"),
    [
        ("Facts: Heron began in 2019.\nAnswer: 500 euros", "do not hold 500"),
        ("Facts: Heron began in 2019.\nCalculate: 2019 - 1987", "do not hold 1987"),
        ("Facts: Project Heron is led by Ada Roy.\nAnswer: Ada Roy", 'bears out "Ada Roy"'),
        ("Facts: Everyone knows that.\nAnswer: yes", 'bears out "yes"'),
    ],
)
async def test_an_answer_that_the_passages_do_not_hold_is_asked_for_again_and_then_warned_of(tmp_path, reply, warning):
    _, model, step = await answered(tmp_path, "What about Heron?", reply, files=NOTES)
    assert len(model.calls) == 2 and warning in step.warnings[0]


@pytest.mark.parametrize("answer", ["yes", "ja", "2019", "555 - 0134"])
async def test_an_answer_is_never_changed(tmp_path, answer):
    files = {"a.txt": "Heron began in 2019. Ring 555 - 0134."}
    text, _, step = await answered(
        tmp_path, "Heron?", f"**Facts:** It began in 2019.\n**Answer:** {answer}", files=files
    )
    assert (text, step.warnings) == (answer, [])


async def test_code_does_the_arithmetic_and_quotes_a_row_under_its_header(tmp_path):
    facts = "Facts: Sales 2023: 1,000, 2024: 1,250.\n"
    replies = f"{facts}Answer: 37%", f"{facts}Calculate: (1,250 - 1000) / 1000 * 100 = 37"
    text, model, step = await answered(tmp_path, "How did sales grow?", *replies, files=REPORT)
    assert (text, step.warnings) == ("25", []) and "use Calculate" in model.questions[1]
    assert quoted(step) == [("report.md", "lines 1-4", "| | 2024 | 2023 |\n| Sales | 1,250 | 1,000 |")]
    assert step.evidence[-1].query == "(1,250 - 1000) / 1000 * 100"


@pytest.mark.parametrize(("count", "is_all_read"), [(30, True), (200, False)])
async def test_notes_that_match_alike_are_read_together_or_else_warned_of(tmp_path, count, is_all_read):
    files = {f"paid{n:03}.txt": f"It was a dull day in town. Paid the plumber ${n + 100}." for n in range(count)}
    reply = "Facts: Paid the plumber $100. Paid the plumber $101. Paid the plumber $102.\nCalculate: 100 + 101 + 102"
    _, model, step = await answered(tmp_path, "What was the plumber paid?", reply, files=files | RAIN)
    assert (model.questions[0].count("Paid the plumber") == count, step.warnings == []) == (is_all_read, is_all_read)


async def test_a_large_model_reads_the_files_whole_with_no_examples_and_may_answer_at_length(tmp_path):
    reply = "Facts: Heron is led by Mona Lund.\nAnswer: Two projects:\n- Heron\n- Egret"
    text, model, _ = await answered(tmp_path, "Sum it up", reply, profile=LARGE)
    assert text == "Two projects:\n- Heron\n- Egret"
    assert (model.questions[0].count("It rained"), len(model.calls[0].messages)) == (len(RAIN), 2)


@pytest.mark.parametrize(
    ("endings", "result", "agreed"),
    [
        (["Answer: 700", "Answer: 1,250 euros", "Answer: 1250"], "1,250 euros", 2),
        (["Calculate: 1000 - 1250", "Calculate: 1250 - 1000", "Missing: sales"], "-250", 1),
        (["Calculate: up a lot", "Answer: 1250", "Answer: 1,250"], "1250", 2),
    ],
)
async def test_samples_vote_and_a_split_is_warned_of(tmp_path, endings, result, agreed):
    replies = (f"Facts: Sales 1,250.\n{ending}" for ending in endings)
    text, _, step = await answered(tmp_path, "Sales?", *replies, files=REPORT, profile=replace(SMALL, samples=3))
    assert (text, step.evidence[-1].agreed, len(step.warnings)) == (result, agreed, 2 - agreed)


@pytest.mark.parametrize(("other", "warnings"), [("700", 0), ("640", 1)])
async def test_every_figure_is_quoted_and_two_that_share_no_row_or_column_are_doubted(tmp_path, other, warnings):
    _, _, step = await answered(tmp_path, "Profit?", f"Facts: Sales 1,250.\nCalculate: 1250 - {other}", files=REPORT)
    assert len(step.warnings) == warnings and "| Costs | 700 | 640 |" in quoted(step)[0][2]


async def test_only_the_files_of_the_path_are_read(tmp_path):
    _, model, _ = await answered(tmp_path, "Where?", "Facts: Sits in B204.\nAnswer: B204", path="mo*.md")
    assert model.questions == ["[mona] # Mona Lund\nSits in B204.\nQuestion: Where?"]


async def test_a_figure_that_another_file_says_of_something_else_is_doubted(tmp_path):
    notes = {
        "shed.md": "The mower was serviced by Kestrel Garden.",
        "plot.md": "Our secretary, on 555 0190, takes rents.",
    }
    stitched = "Facts: The mower was serviced by Kestrel Garden at 555 0190.\nAnswer: 555 0190"
    _, model, step = await answered(tmp_path, "Mower man's number?", stitched, "Facts: none\nMissing: it", files=notes)
    assert step.nothing and "of something else" in model.questions[1]
    notes["plot.md"] = "Kestrel Garden is on 555 0190."
    text, model, step = await answered(tmp_path, "Mower man's number?", stitched, files=notes)
    assert (text, step.warnings, len(model.calls)) == ("555 0190", [], 1)


async def test_a_list_may_come_with_facts_for_each_item(tmp_path):
    reply = "Facts: It is led by Mona Lund.\nAnswer: Mona Lund\nFacts: It is led by Hugo Dunn.\nAnswer: Hugo Dunn"
    text, _, step = await answered(tmp_path, "Who leads a project?", reply, files=NOTES)
    assert text == "Mona Lund\nHugo Dunn" and {"heron.md", "egret.md"} <= {each[0] for each in quoted(step)}


async def test_a_small_figure_is_quoted_where_it_follows_the_words_of_the_fact(tmp_path):
    files = {"rules.txt": "We open at 5.\n\nCompassionate leave\nOn a relative's death, staff get 5 off."}
    _, _, step = await answered(tmp_path, "How long?", "Facts: Compassionate leave is 5.\nAnswer: 5", files=files)
    assert "staff get 5 off" in str(quoted(step)) and "We open" not in str(quoted(step))
