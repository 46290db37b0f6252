"""Queries and changes that pick or group rows by what their sentences mean."""

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.files.tidying.tool import tidy_files
from planloop_executor.tools.tables.changes.tool import change_table
from planloop_executor.tools.tables.questions.tool import query_table
from planloop_workspace.tables.cells import are_sentences
from tests.support.questions import queried
from tests.support.replies import Replies
from tests.support.steps import call, make_step

NOTES = {"notes.csv": "age,note\n70,The tea was very good\n30,It was far too cold\n65,We waited for an hour\n80,\n"}


async def test_rows_are_picked_by_meaning_and_only_those_at_stake_are_read(tmp_path):
    query = "SELECT COUNT(*) FROM notes n WHERE age > 60 AND judge(note, 'Is it a complaint?')"
    text, model, step = await queried(tmp_path, NOTES, "How many seniors complain?", query, "no", "yes")
    assert text == "1" and "Sentences: note" in model.questions[0]
    assert [each.splitlines()[0] for each in model.questions[1:]] == [
        "Item: The tea was very good",
        "Item: We waited for an hour",
    ]
    assert len(step.warnings) == 1 and '"Is it a complaint?" (no 1, yes 1)' in step.warnings[0]
    assert (step.fixed_call, step.evidence[0].rows_used, step.evidence[0].asked) == (None, 1, None)


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ("FROM notes WHERE judge('old?')", "judge takes"),
        ("SELECT SUM(age) FROM notes GROUP BY judge(note, ['food', 'heat'])", "groups have no names"),
    ],
)
async def test_a_judgement_that_cannot_answer_is_asked_for_again(tmp_path, query, hint):
    text, model, _ = await queried(tmp_path, NOTES, "age?", query, "SELECT MAX(age) FROM notes")
    assert text == "80" and hint in model.questions[1]


async def test_too_many_texts_to_judge_are_left_to_label_rows(tmp_path):
    files = {"notes.csv": "note\n" + "".join(f"It was cold on day {number}\n" for number in range(201))}
    with pytest.raises(PlanloopError, match="use label_rows"):
        await queried(tmp_path, files, "?", "FROM notes WHERE judge(note, 'Is it a complaint?')")


@pytest.mark.parametrize("test", ["LIKE '%cold%'", "LIKE '%gripe%'", "= 'We waited for an hour'"])
async def test_words_that_stand_in_for_a_meaning_are_doubted(tmp_path, test):
    replies = Replies(f"SELECT age FROM notes WHERE note {test}", criterion="whether it is someone's gripe")
    await call(query_table, step := make_step(tmp_path, NOTES, replies.model), path="notes.csv", question="Who moans?")
    assert any("Use judge(note, 'Is it someone''s gripe?')" in each for each in replies.questions)
    assert "whatever it means" in step.warnings[0]


async def test_words_that_are_asked_for_are_sought_with_no_doubt(tmp_path):
    query = "SELECT age FROM notes WHERE note LIKE '%cold%'"
    text, _, step = await queried(tmp_path, NOTES, "At what age do they say cold?", query)
    assert text == "30" and not step.warnings


async def test_a_word_in_place_of_a_question_is_a_label(tmp_path):
    query = "SELECT age FROM notes WHERE judge(note, 'food')"
    text, model, _ = await queried(tmp_path, NOTES, "age?", query, "food", "other")
    assert text == "70" and model.questions[1].endswith("Labels: food, other")


async def test_rows_are_grouped_by_labels_that_the_model_gives_them(tmp_path):
    query = "SELECT judge(note, ['food', 'it''s slow']) AS kind, SUM(age) AS age FROM notes GROUP BY kind ORDER BY age"
    text, _, _ = await queried(tmp_path, NOTES, "age by kind?", query, "food", "other", "it's slow")
    assert text.splitlines() == ["kind,age", "other,30", "it's slow,65", "food,70", ",80"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["The parcel came a week late", "Lovely colour", "Courier lost it", "Meh"], True),
        (["快递太慢了等了两个星期", "价格有点贵"], True),
        (["Desk lamp", "Office chair", "Small oak table"], False),
        (["Ann Li", "Juan de la Cruz", "The Old Mill Inn"], False),
        (["open", "closed", "closed", "put on hold for now"], False),
    ],
)
def test_comments_are_told_from_names_and_states(cells, expected):
    assert are_sentences(cells) == expected


@pytest.mark.parametrize(
    ("statement", "said", "after"),
    [
        ("DELETE FROM notes WHERE judge(note, 'Cross?')", ["no", "yes", "no"], ["70,The", "65,We ", "80,"]),
        ("DELETE FROM notes WHERE rowid > 2 AND judge(note, 'Cross?')", ["yes"], ["70,The", "30,It ", "80,"]),
        (
            "DELETE FROM notes WHERE age = 70; UPDATE notes SET note = judge(note, ['heat', 'time']) WHERE age < 70",
            ["heat", "time"],
            ["30,hea", "65,tim", "80,"],
        ),
    ],
)
async def test_a_change_falls_on_the_very_rows_that_were_judged(tmp_path, statement, said, after):
    step = make_step(tmp_path, NOTES, Replies(statement, *said).model)
    await call(change_table, step, path="notes.csv", request="do so")
    assert [line[:6] for line in (await step.files.read("notes.csv")).decode().splitlines()[1:]] == after
    assert step.fixed_call is None and len(step.warnings) == 1 and "check its judgement" in step.warnings[0]


async def test_rows_are_not_judged_after_they_were_sorted(tmp_path):
    sorting = "CREATE OR REPLACE TABLE notes AS FROM notes ORDER BY age"
    step = make_step(tmp_path, NOTES, Replies(f"{sorting}; DELETE FROM notes WHERE judge(note, 'Cross?')").model)
    with pytest.raises(PlanloopError, match="use judge before it"):
        await call(change_table, step, path="notes.csv", request="do so")


async def test_a_change_of_the_one_row_that_the_model_saw_is_asked_for_again(tmp_path):
    tries = (f"DELETE FROM notes WHERE {test}" for test in ("note = 'It was far too cold'", "judge(note, 'Cross?')"))
    replies = Replies(*tries, "no", "yes", criterion="whether it is cross")
    await call(change_table, step := make_step(tmp_path, NOTES, replies.model), path="notes.csv", request="no moans")
    assert await step.files.read("notes.csv") == b"age,note\n70,The tea was very good\n80,\n"


@pytest.mark.parametrize(("criterion", "moved"), [("whether it is a gripe", "b"), ("whether it contains gripe", "a")])
async def test_files_are_picked_by_meaning_only_where_the_request_is_not_about_words(tmp_path, criterion, moved):
    files = {"in/a.txt": "No gripe at all", "in/b.txt": "It came broken", "c.txt": "Another folder's"}
    line = "move in in/, by content: SELECT path, 'out/' FROM files WHERE "
    by_words, by_meaning = line + "content ILIKE '%gripe%'", line + "judge(content, 'Is it a gripe?')"
    replies = Replies(by_words, *([by_meaning, "no", "yes"] if moved == "b" else []), criterion=criterion)
    said = await call(tidy_files, step := make_step(tmp_path, files, replies.model), request="gripes from in to out")
    assert said.decode() == f"Moved 1 file:\nin/{moved}.txt to out/{moved}.txt"
    assert (step.fixed_call is None, len(step.warnings)) == ((True, 1) if moved == "b" else (False, 0))


async def test_where_every_row_is_judged_not_to_fit_the_person_hears_of_that_judgement(tmp_path):
    _, _, step = await queried(tmp_path, NOTES, "Any jokes?", "FROM notes WHERE judge(note, 'A joke?')", "no")
    assert step.nothing and "(no 3), so check its judgement" in step.warnings[0]
