from datetime import UTC, datetime

import pytest

from planloop_contracts.memory import Memory
from planloop_memory.corrections import split_correction
from planloop_memory.recall import builds_on
from planloop_reflection.auditing import due_audit
from planloop_reflection.comparison import Verdict, agrees, change_between, is_corrected
from tests.support.replies import Replies

GOAL = "Which region has the highest revenue?"


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("North", "The region with the highest revenue is North.", True),
        ("region: North, revenue: 1200.0", "North (1,200)", True),
        ("region: North, revenue: 1200", "region: South, revenue: 1200", False),
        ("North, 1200", "North, 1100", False),
        ("North leads, with 1200.", "South leads, with 1200.", False),
        ("-5", "5", False),
        ("North", "", False),
        ("42", "The files do not say.", False),
    ],
)
def test_answers_agree_when_one_says_all_that_the_other_does(one, other, expected):
    assert agrees(one, other, GOAL) == agrees(other, one, GOAL) == expected


@pytest.mark.parametrize(
    ("answer", "correction", "expected"),
    [
        ("South", "Nein, South", True),
        ("West", "No, it should be South", False),
        ("North made 1,204", "The total is 1204, since refunds do not count", True),
        ("North made 1,300", "The total is 1204", False),
    ],
)
def test_a_replay_counts_as_corrected_only_if_what_is_new_in_it_is_the_corrections(answer, correction, expected):
    assert is_corrected(answer, correction, f"{GOAL} North") == expected


RIGHT, FAILED = Verdict("good", "", "done", True), Verdict("bad", "", "not_done", False)
WARNED, OTHER = Verdict("doubtful", "", "done", True), Verdict("doubtful", "", "done", False)


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (FAILED, RIGHT, "better"),
        (RIGHT, RIGHT, "same"),
        (WARNED, WARNED, "same"),
        (RIGHT, OTHER, "worse"),
        (WARNED, FAILED, "worse"),
        (WARNED, Verdict("doubtful", "", "not_in_files", False), "worse"),
        (FAILED, FAILED, "inconclusive"),
        (FAILED, OTHER, "inconclusive"),
        (WARNED, OTHER, "inconclusive"),
        (OTHER, OTHER, "inconclusive"),
    ],
)
def test_only_a_good_replay_is_better_and_two_bad_ones_show_nothing(before, after, change):
    assert change_between(before, after) == change


async def test_a_correction_is_split_only_into_the_persons_own_words():
    said, quoted = "Es sind 1.204, Retouren zählen nicht", {"answer": "1.204", "rule": "Retouren zählen nicht"}
    reworded = quoted | {"rule": "Leave out refunds"}
    assert await split_correction(Replies(reworded, quoted).model, said, GOAL) == ("1.204", "Retouren zählen nicht")
    assert await split_correction(Replies(reworded).model, said, GOAL) is None


def test_a_memory_that_an_earlier_release_stored_keeps_its_files():
    stored = {"id": "a", "kind": "result", "project": "p", "task_id": "t", "goal": GOAL, "text": "North"}
    assert Memory.model_validate(stored | {"footing": {"files": ["sales.csv"]}}).dependencies.files == ["sales.csv"]


def test_a_result_serves_a_goal_that_goes_further_and_not_one_that_asks_nearly_the_same():
    assert builds_on("Draft a warm thank-you letter for staff in the region with the highest revenue", GOAL)
    assert not builds_on("Which region has the lowest revenue?", GOAL)
    assert not builds_on("Draft a warm thank-you letter for staff on the revenue of 2024", "The revenue of 2023")


def test_a_scheduled_audit_is_due_once_and_is_not_made_up_for():
    def due(minute, cron="0 3 * * *"):
        return due_audit(cron, 5, datetime(2030, 1, 1, 3, minute, 30, tzinfo=UTC))

    assert due(0).id == due(1).id and due(10) is None and due(0, "off") is None
