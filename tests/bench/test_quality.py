"""The quality benchmark's grading, store and figures."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "bench"))

from quality_arms import Arm, Comparison
from quality_items import Item, calls_match, passes
from quality_results import Result, Store, report, sign_test, wilson

WANTED = [
    {"pay": {"to": ["Ann Lee", "Bo"], "sum": [5], "note": ["", "rent"]}},
    {"pay": {"to": ["Ann Lee"], "sum": [5]}},
]
ANN, BO = {"pay": {"to": "ann lee", "sum": 5.0}}, {"pay": {"to": "Bo", "sum": 5}}


@pytest.mark.parametrize(
    ("made", "right"),
    [
        ([ANN, BO], True),
        ([BO, BO], False),
        ([ANN], False),
        ([ANN, BO, BO], False),
        ([ANN, {"pay": {"to": "Bo"}}], False),
        ([ANN, {"pay": {"to": "Bo", "sum": 5, "when": "now"}}], False),
    ],
)
def test_calls_are_right_in_any_order_and_with_none_to_spare(made, right):
    assert calls_match(made, WANTED) is right


def test_code_is_right_only_if_its_tests_run_to_their_end():
    assert passes("Here:\n```python\ndef one():\n    return 1\n```", "assert one() == 1")
    assert not passes("def one():\n    return 2", "assert one() == 1")
    assert not passes("raise SystemExit(0)", "assert one() == 1")


def test_intervals_match_published_values():
    assert wilson(18, 20) == pytest.approx((0.699, 0.972), abs=0.001)
    assert sign_test(8, 1) == pytest.approx(0.039, abs=0.001)


def test_a_run_resumes_and_a_new_label_keeps_only_the_peers_answers(tmp_path):
    items = [Item(name, "Why?", {}, lambda *_: True) for name in "abc"]
    ours, peer = Arm("auto", items), Arm("bare", items[:2], "peer")
    comparison, store = Comparison("set", [ours, peer]), Store(tmp_path, "one")
    store.add(comparison, ours, items[0], Result("x", True, 2))
    with next(store.ours.iterdir()).open("a") as file:
        file.write('{"item": "cut of')
    store.add(comparison, ours, items[1], Result("x", False, 2, warnings=["Unsure."], timed_alone=False))
    for item in peer.items:
        store.add(comparison, peer, item, Result("y", False, 8))

    assert store.missing(comparison, ours) == items[2:]
    assert [len(Store(tmp_path, "two").missing(comparison, arm)) for arm in (ours, peer)] == [3, 0]
    assert store.missing(comparison, Arm("bare", [Item("a", "Reworded?", {}, items[0].grade)], "peer"))
    table = report([comparison], store)
    assert "| auto (1 to go) | 1 of 2 | 9-91% | 0 (0-66%) | 2 (2-2) * |" in table
    assert "| bare | 0 of 2 | 0-66% | 2 (34-100%) | 8 (8-8) |" in table
    assert "| auto | bare | 2 | 1 | 0 | +50 | 1.00 | - |" in table
