"""The quality benchmark's items, grading, reply cache, store and figures."""

import json
from contextlib import asynccontextmanager

import pytest

from bench.quality import __main__ as command
from bench.quality.data import Evaluation, Item, select
from bench.quality.learning import halves, right_query
from bench.quality.plans import one_step, plan_for
from bench.quality.report import effective_count, sign_test, wilson
from bench.quality.results import Attempt
from bench.quality.scorer import calls_match, changed_unasked, fields_right, files_to_keep, is_right
from bench.quality.solver.reply_cache.sitecustomize import cached
from bench.quality.solver.tokens import PrefixCache
from planloop_contracts.base import PlanloopError
from planloop_contracts.inference import CallRecord, CallSummary, ChatMessage, Completion, Generation

GRADER = """
import runpy
from pathlib import Path

def lay_out(item, base, workspace):
    for name, text in item["files"].items():
        Path(workspace, name).write_text(text)

def table(path):
    return [line.split(",") for line in path.read_text().splitlines()]

def correct(item, answer, workspace):
    check = item.get("check", {})
    if "records" in check:
        wanted = [[record["company"], *record["dates"], record["total"]] for record in check["records"]]
        return table(Path(workspace, check["file"]))[1:] == wanted
    if "program" in check:
        return runpy.run_path(str(Path(workspace, check["program"])))["one"] == 1
    if "tables" in check:
        return all(Path(workspace, name).read_text() == text for name, text in check["tables"].items())
    return answer == item["answer"]
"""
WANTED = [
    {"pay": {"to": ["Ann Lee", "Bo"], "sum": [5], "note": ["", "rent"]}},
    {"pay": {"to": ["Ann Lee"], "sum": [5]}},
]
ANN, BO = {"pay": {"to": "ann lee", "sum": 5.0}}, {"pay": {"to": "Bo", "sum": 5}}


@pytest.fixture
def evaluation(tmp_path):
    (data := tmp_path / "eval" / "data").mkdir(parents=True)
    (data.parent / "grade.py").write_text(GRADER)
    for name in ("cats", "dogs"):
        rows = [{"id": f"{name}-{n}", "goal": "Why?", "files": {"a.txt": "a"}, "answer": "purr"} for n in range(6)]
        (data / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return Evaluation(data.parent)


@pytest.fixture
def bench(evaluation, tmp_path, monkeypatch, capsys):
    """Runs the command on the set `cats`, with `solve` in place of planloop, and returns what it printed."""

    def run(solve, arguments):
        async def answer(item, workspace):
            return solve(item, workspace)

        @asynccontextmanager
        async def solver(*_):
            yield answer

        monkeypatch.setitem(command._SOLVERS, "planloop", solver)
        folders = ["--eval", str(evaluation.data.parent), "--results", str(tmp_path / "results")]
        command.main([*folders, "--model", "m", "--sets", "cats", *arguments.split()])
        return "".join(capsys.readouterr())

    return run


def test_the_middle_third_is_sealed_and_the_sets_take_turns(evaluation):
    def ids(*patterns, **options):
        return " ".join(item.id for item in select(evaluation, patterns, **options))

    assert ids("cats") == "cats-0 cats-1 cats-4 cats-5"
    assert ids("cats", "dogs", sealed=True) == "cats-2 dogs-2 cats-3 dogs-3"
    assert ids("dogs", "ca*", part=slice(1, 3)) == "dogs-1 cats-1 dogs-4 cats-4"
    with pytest.raises(PlanloopError, match="there is no set cows"):
        ids("cows")


def test_a_question_is_asked_where_only_the_other_half_of_its_database_was_taught(evaluation):
    items = [Item("s", {"id": f"q{n}", "goal": "Why?", "folder": db}, evaluation) for n, db in enumerate("ababac")]
    taught, asked = halves(items)
    teachers = {one.id: [other.id for other in taught if other.project == one.project] for one in asked}
    assert teachers == {"q0": ["q2"], "q1": ["q3"], "q2": ["q0", "q4"], "q3": ["q1"], "q4": ["q2"]}
    item = Item("s", {"meta": {"sql": 'SELECT age FROM cats WHERE name = "Tom" ORDER BY age'}}, evaluation)
    assert right_query(item) == "SELECT age FROM cats WHERE name = 'Tom' ORDER BY age"


def test_a_generated_job_is_the_same_each_time_and_wrong_when_left_undone():
    first, again, other = (select(None, ["jobs-lists"], part=slice(1), seed=seed)[0] for seed in (1, 1, 2))
    assert first.key == again.key != other.key
    with first.workspace() as workspace:
        assert not is_right(first, Attempt("Done."), workspace)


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


def test_code_is_right_only_if_its_tests_run_to_their_end(evaluation, tmp_path):
    item = Item("code", {"check": {"type": "python", "code": "assert one() == 1"}}, evaluation)
    assert is_right(item, Attempt("Here:\n```python\ndef one():\n    return 1\n```"), tmp_path)
    assert not is_right(item, Attempt("def one():\n    return 2"), tmp_path)
    assert not is_right(item, Attempt("raise SystemExit(0)"), tmp_path)


def test_a_grader_that_runs_a_repaired_program_sees_nothing_outside_the_sandbox(evaluation, tmp_path):
    program = f"import os\none = 1 + os.path.exists({str(tmp_path)!r})"
    item = Item("bugs", {"files": {"p.py": program}, "check": {"type": "tests", "program": "p.py"}}, evaluation)
    with item.workspace() as workspace:
        assert is_right(item, Attempt(""), workspace)
        (workspace / "p.py").write_text("one = 2")
        assert not is_right(item, Attempt(""), workspace)


def test_only_a_file_that_the_check_needs_changed_may_change(evaluation):
    check = {"type": "tables", "tables": {"a": "new", "b": "old"}}
    item = Item("edits", {"files": dict.fromkeys("abcd", "old"), "check": check}, evaluation)
    with item.workspace() as workspace:
        to_keep = files_to_keep(item, workspace)
        for name in "abe":
            (workspace / name).write_text("new")
        (workspace / "c").unlink()
        assert changed_unasked(to_keep, workspace) == ["b", "c"]


def test_each_field_of_a_record_counts_by_itself(evaluation, tmp_path):
    records = [{"company": name, "dates": [f"{name}-day"], "total": f"{name}-sum"} for name in "ab"]
    item = Item("receipts", {"id": "r", "check": {"type": "records", "file": "r.csv", "records": records}}, evaluation)
    assert fields_right(item, tmp_path) == (0, 6)
    (tmp_path / "r.csv").write_text("sum,who,when\nb-sum,b,b-day\na-sum,x,a-day\n")
    assert fields_right(item, tmp_path) == (5, 6)


async def test_a_reply_is_replayed_for_the_same_request_and_samples_still_differ(tmp_path):
    numbers = iter(range(100))

    async def generate(model, _):
        yield "reply "
        yield str(next(numbers))
        yield Completion(model=model, finish_reason="stop", prompt_tokens=7)

    async def ask(model="m", **fields):
        *text, completion = [piece async for piece in wrapped(model, Generation(messages=[], **fields))]
        assert completion.prompt_tokens == 7
        return int("".join(text).removeprefix("reply "))

    wrapped = cached(generate, tmp_path, "engine")
    assert [await ask(task_id="a"), await ask(task_id="b"), await ask("other"), await ask(thinking_tokens=9)] == [
        0,
        0,
        1,
        2,
    ]
    assert [await ask(task_id=task, temperature=1) for task in "aabb"] == [3, 4, 3, 4]
    cut_short = wrapped("m", Generation(messages=[], seed=1))
    await anext(cut_short)
    await cut_short.aclose()
    assert await ask(seed=1) == 5


def test_a_prompts_start_is_read_only_once():
    def call(text):
        summary = CallSummary(
            call_id="c",
            role="plan",
            backend="b",
            model="m",
            prompt_version="1",
            seconds=0,
            outcome="ok",
            prompt_tokens=100,
        )
        return CallRecord(task_id="t", summary=summary, messages=[ChatMessage(role="user", content=text)], reply="")

    prefixes = PrefixCache()
    prompts = ["a" * 4000, "a" * 3000 + "b" * 1000, "a" * 4000, "b" + "a" * 3999]
    assert [prefixes.uncached_tokens(call(text)) for text in prompts] == pytest.approx([100, 25, 0, 100], abs=1)


def test_intervals_match_published_values_and_widen_for_clusters():
    assert wilson(0.9, 20) == pytest.approx((0.699, 0.972), abs=0.001)
    assert sign_test(8, 1) == pytest.approx(0.039, abs=0.001)
    assert effective_count([(str(n), n < 5) for n in range(10)]) == 10
    assert effective_count([(str(n < 5), n < 5) for n in range(10)]) == 2


def test_a_stopped_run_reports_goes_on_and_compares_item_by_item(bench, tmp_path):
    def before(item, workspace):
        if item.id == "cats-4":
            raise KeyboardInterrupt
        (workspace / "a.txt").unlink()
        return Attempt("purr", 10, 4, 2, warnings=["Unsure."]) if item.id == "cats-0" else Attempt("woof", 10, 4, 2)

    printed = bench(before, "--label before")
    assert "2 of 4 work items" in printed
    assert "| All | 1 of 2 (9-91%) | 1 of 2 (9-91%) | 1 of 1 (21-100%) | 2 of 2 (34-100%) | 10 (10-10) | 4 (" in printed
    with next(tmp_path.rglob("work/cats.jsonl")).open("a") as file:
        file.write('{"item": "cut of')
    assert "| All | 3 of 4 (" in bench(lambda *_: Attempt("purr"), "--label before")

    printed = bench(lambda item, _: Attempt("purr", error="No." * (item.id > "cats-3")), "--label now --against before")
    assert "| All | 4 | 1 | 2 | -25 | 1.000 |\n\nGained: cats-1\n\nLost: cats-4, cats-5" in printed
    with pytest.raises(PlanloopError, match="give another --label"):
        bench(before, "--label before --tool-seconds 1")


def test_failures_are_listed_in_full_and_named_items_run_in_other_words(bench, tmp_path):
    def solve(item, _):
        steps = [{"id": "s", "tool": "ask", "args": {"prompt": item.goal}, "result": "woof"}]
        calls = [{"by": "s", "message": "Say", "reply": "grr"}]
        return Attempt("purr" if item.id == "cats-0" else "woof", outcome="partial", steps=steps, calls=calls)

    (tmp_path / "goals.json").write_text('{"cats-0": "Wieso?", "cats-5": "Warum?"}')
    options = f"--label de --goals {tmp_path / 'goals.json'}"
    assert "| All | 1 of 2 (9-91%) | 0 of 2 " in bench(solve, options)
    printed = bench(None, f"{options} --failures")
    assert printed.startswith("\n## cats-5\nGoal: Warum?\nExpected: purr\nAnswer: woof\nOutcome: partial\n")
    assert 'Step s, ask: {"prompt": "Warum?"}\n  Result: woof\nCall 1, s: Say\n  Reply: grr\n' in printed
    with pytest.raises(PlanloopError, match="no work item cats-2"):
        bench(solve, "--label x --ids cats-2")


def test_each_variant_is_a_run_that_is_compared_with_the_plain_one(bench):
    answers = iter(["purr", "woof"])
    printed = bench(lambda *_: Attempt(next(answers)), '--label v --items 1 --variants {"reflexion":false}')
    assert printed.count("Lost: cats-0") == 1
    assert 'With {"reflexion": false}:' in printed


def test_a_supplied_plan_takes_the_items_goal_and_files(evaluation):
    row = {"goal": "Sum {{x}} in $files", "files": {"a.csv": "", "b.txt": ""}, "check": {"file": "out.csv"}}
    item, steps = Item("s", row, evaluation), one_step("query_table", {"all": "$files", "to": "in $target"})
    with item.workspace() as workspace:
        (step,) = plan_for(steps, item, workspace)["steps"]
    wanted = {"path": "a.csv", "question": "Sum \\{{x}} in $files", "all": ["a.csv", "b.txt"], "to": "in out.csv"}
    assert step["args"] == wanted


def test_a_sealed_run_shows_and_stores_only_scores(bench, tmp_path):
    bench(lambda *_: Attempt("purr"), "--sealed --label before")
    printed = bench(
        lambda *_: Attempt("woof", warnings=["woof"], error="woof"), "--sealed --label now --against before"
    )
    stored = "".join(path.read_text() for path in (tmp_path / "results").rglob("*.json*"))
    assert "| All | 2 | 0 | 2 | -100 | 0.500 |" in printed
    assert not any(word in printed + stored for word in ("woof", "purr", "cats-", "Why?"))
    assert not command.parse_options(["--model=m", "--label=x", "--sealed", f"--eval={tmp_path}"]).replies
