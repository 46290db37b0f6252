"""The items and the report of the benchmark of house rules."""

from bench.quality.__main__ import parse_options
from bench.quality.house_rules import RULES, items_for, recall_report
from bench.quality.results import Run, Score


def test_each_rule_has_three_questions_and_the_report_names_misses_and_strays(tmp_path):
    arguments = ["--model", "none", "--label", "test"]
    assert len(items_for(parse_options([*arguments, "--sets", "rule"]))) == 3 * len(RULES) == 30
    items, run = items_for(parse_options([*arguments, "--items", "2"])), Run(tmp_path, "test")
    first = next(iter(RULES))
    for item, named in zip(items, [[first], [], [], [first]], strict=True):
        run.add(item, Score(True, False), {"attempt": {"rules": named}})
    report = recall_report(items, run)
    assert "1 of 2 questions that need" in report and f"missed: {items[2].goal}" in report
    assert "not belong in 1 of 4" in report and items[3].goal in report
