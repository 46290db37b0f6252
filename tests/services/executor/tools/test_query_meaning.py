"""Queries that pick or group rows by what their sentences mean."""

import pytest

from planloop_contracts.base import PlanloopError
from tests.support.questions import queried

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


async def test_words_that_are_sought_in_sentences_are_doubted(tmp_path):
    query = "SELECT age FROM notes WHERE note LIKE '%cold%'"
    text, model, step = await queried(tmp_path, NOTES, "At what age do they say cold?", query)
    assert text == "30" and "use judge(note" in model.questions[1] and "has the words 'cold'" in step.warnings[0]


async def test_rows_are_grouped_by_labels_that_the_model_gives_them(tmp_path):
    query = "SELECT judge(note, ['food', 'it''s slow']) AS kind, SUM(age) AS age FROM notes GROUP BY kind ORDER BY age"
    text, _, _ = await queried(tmp_path, NOTES, "age by kind?", query, "food", "other", "it's slow")
    assert text.splitlines() == ["kind,age", "other,30", "it's slow,65", "food,70", ",80"]
