import pytest

from planloop_planner.wording import read_goal

FILES = ["data/Q1 report.csv", "list.txt", "out.md"]


@pytest.mark.parametrize(
    ("goal", "named", "targets", "must_write"),
    [
        ("What is the total in q1 report.csv?", ["data/Q1 report.csv"], [], False),
        ("Who leads? Save a note on it to out.md", [], ["out.md"], True),
        ("Translate list.txt into French as `liste.txt`.", ["list.txt"], ["liste.txt"], True),
        ("Create notes/new.md with a haiku", [], ["notes/new.md"], True),
        ("Write a poem and save it", [], [], True),
        ("Add milk to list.txt", ["list.txt"], ["list.txt"], True),
        ("Add the numbers in list.txt", ["list.txt"], [], False),
        ("Write a summary of list.txt", ["list.txt"], [], False),
        ("Schreib ein Gedicht in gedicht.txt", [], ["gedicht.txt"], True),
    ],
)
def test_files_are_told_apart_as_material_and_targets(goal, named, targets, must_write):
    wording = read_goal(goal, FILES)
    assert (wording.named, wording.targets, wording.must_write, wording.missing) == (named, targets, must_write, [])


@pytest.mark.parametrize(
    "goal",
    [
        "If Mia puts by $5 a week, how much will she save in a year?",
        "Ben wants to save for a bike that costs $90. He earns $6 a day. Find the number of days.",
        "What is Node.js?",
        "What is at https://example.org/a.html?",
        "What is a package.json?",
        "Write a haiku, but don't save it",
    ],
)
def test_a_goal_that_asks_for_no_file_needs_none(goal):
    wording = read_goal(goal, FILES)
    assert not wording.must_write
    assert not wording.missing
