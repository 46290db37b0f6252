from datetime import UTC, datetime

import pytest

from planloop_reflection.auditing import due_audit
from planloop_reflection.comparison import agrees
from planloop_runtime.corrections import split_correction
from planloop_runtime.recall import builds_on

GOAL = "Which region has the highest revenue?"


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("North", "The region with the highest revenue is North.", True),
        ("region: North, revenue: 1200.0", "North (1,200)", True),
        ("region: North, revenue: 1200", "region: South, revenue: 1200", False),
        ("North, 1200", "North, 1100", False),
        ("-5", "5", False),
        ("North", "", False),
        ("42", "The files do not say.", False),
    ],
)
def test_answers_agree_when_one_says_all_that_the_other_does(one, other, expected):
    assert agrees(one, other, GOAL) == agrees(other, one, GOAL) == expected


@pytest.mark.parametrize(
    ("correction", "answers", "rules"),
    [
        ("No, it should be South.", ["it should be South"], []),
        ("Die Antwort ist 1.204", ["Die Antwort ist 1.204"], []),
        ("The total is 1,204 because refunds do not count", ["The total is 1,204"], ["refunds do not count"]),
        ("Use a VAT rate of 19%", [], ["Use a VAT rate of 19%"]),
        ("Exclude Berlin", [], ["Exclude Berlin"]),
    ],
)
def test_a_correction_is_split_into_answers_and_rules(correction, answers, rules):
    assert split_correction(correction, GOAL) == (answers, rules)


def test_a_result_serves_a_goal_that_goes_further_and_not_one_that_asks_nearly_the_same():
    assert builds_on("Draft a warm thank-you letter for staff in the region with the highest revenue", GOAL)
    assert not builds_on("Which region has the lowest revenue?", GOAL)
    assert not builds_on("Draft a warm thank-you letter for staff on the revenue of 2024", "The revenue of 2023")


def test_a_scheduled_audit_is_due_once_and_is_not_made_up_for():
    def due(minute, cron="0 3 * * *"):
        return due_audit(cron, 5, datetime(2030, 1, 1, 3, minute, 30, tzinfo=UTC))

    assert due(0).id == due(1).id and due(10) is None and due(0, "off") is None
