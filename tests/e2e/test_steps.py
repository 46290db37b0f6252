import json
import threading

import pytest
from pydantic import BaseModel

from planloop import Goal, Plan, Step
from tests.support.running import goal_with, statuses, step, until
from tests.support.scripted_model import HttpError


async def test_references_fill_fields_and_inputs_and_results_are_never_searched(client):
    task = await client.run(
        goal_with(
            step("data", "echo", text='{"names": ["Ada", "\\{{data}}"]}'),
            step("code", "python", code="print(len({{data.names}}), {{inputs.quote}})"),
            merge={"tool": "echo", "args": {"text": "{{data.names.1}} {{code}}"}},
            inputs={"quote": "'); import os #"},
        )
    )
    assert task.answer == "{{data}} 2 '); import os #"


async def test_independent_steps_run_at_once(client, stack, model):
    nap = "import time; start = time.time(); time.sleep(1.5); print([start, time.time()])"
    task = await client.run(goal_with(step("a", "python", code=nap), step("b", "python", code=nap)))
    (start_a, end_a), (start_b, end_b) = (json.loads(each.result) for each in task.steps)
    assert start_a < end_b and start_b < end_a


async def test_a_step_sees_only_what_the_steps_that_it_needs_wrote(client):
    task = await client.run(
        goal_with(
            step("write", "write_file", path="a.txt", text="x"),
            step("after", "list_files", {"needs": ["write"]}),
            step("slow", "python", code="import time; time.sleep(0.3)"),
            step("apart", "list_files", {"needs": ["slow"]}),
        )
    )
    assert [json.loads(task.steps[index].result) for index in (1, 3)] == [["a.txt"], []]


async def test_unordered_writers_of_one_path_conflict(client):
    task = await client.run(goal_with(*(step(name, "write_file", path="x", text=name) for name in ("a", "b"))))
    assert task.error.code == "conflict" and "x" in task.error.message


async def test_an_error_is_retried_and_a_timeout_has_its_code(client, model):
    replies = iter([HttpError(404), "Second time lucky."])
    model.reply = lambda _: next(replies)
    task = await client.run(goal_with(step("a", "ask", {"retries": 1}, prompt="Try")))
    assert (task.answer, task.steps[0].attempts) == ("Second time lucky.", 2)
    task = await client.run(goal_with(step("a", "python", {"timeout": 0.3, "retries": 1}, code="while True: pass")))
    assert (task.error.code, task.steps[0].attempts) == ("timeout", 2)


async def test_waiting_for_the_models_slot_does_not_count_against_a_timeout(client, model):
    release = threading.Event()
    model.reply = lambda request: release.wait(60) and "Done."
    blocker = await client.submit(goal_with(step("a", "ask", prompt="Slow")))
    await until(client, blocker.id, lambda _: model.requests)
    queued = await client.submit(goal_with(step("a", "ask", {"timeout": 2}, prompt="Quick")))
    threading.Timer(3, release.set).start()
    assert (await client.wait(queued.id)).answer == "Done."


async def test_large_and_binary_results_arrive_whole(client, tmp_path):
    code = "import sys; sys.stdout.buffer.write(bytes(range(256)) * 2000)"
    goal = goal_with(
        step("make", "python", code=code),
        step("save", "write_file", path="bytes.bin", text="{{make}}"),
        merge={"tool": "echo", "args": {"text": "{{make}}"}},
    )
    task = await client.run(goal, tmp_path)
    assert task.answer_ref.size == 512_000 > len(task.answer)
    assert await client.result(task) == (tmp_path / "bytes.bin").read_bytes() == bytes(range(256)) * 2000
    task = await client.run(goal_with(step("a", "python", code="print('x' * 1_000_001)")))
    assert "max_result_bytes" in task.error.message


async def test_for_each_over_a_glob_and_a_list_keeps_the_order(client):
    task = await client.run(
        goal_with(
            step("texts", "read_file", {"for_each": "notes/*.txt"}, path="{{item}}"),
            step("copies", "write_file", {"for_each": "{{texts}}"}, path="{{item}}.out", text="{{item}}"),
            step("none", "echo", {"for_each": "*.pdf"}, text="{{item}}"),
            step("files", "list_files", {"needs": ["copies"]}),
            merge={"tool": "echo", "args": {"text": "{{texts}} {{none}}"}},
            files={"notes/b.txt": "two", "notes/a.txt": "one", "notes/c.md": "other"},
        )
    )
    assert task.answer == '["one", "two"] []'
    assert {"one.out", "two.out"} <= set(json.loads(await client.result(task, "files")))


async def test_on_error_continue_skips_only_what_can_no_longer_run(client):
    task = await client.run(
        goal_with(
            step("bad", "read_file", {"on_error": "continue"}, path="gone"),
            step("after", "echo", text="{{bad}}"),
            step("good", "echo", text="fine"),
        )
    )
    assert (task.answer, statuses(task)) == ("fine", {"bad": "failed", "after": "skipped", "good": "completed"})
    assert "step bad failed" in task.warnings[0]


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ({"contains": '"n"'}, True),
        ({"contains": "absent"}, False),
        ({"schema": {"required": ["n"]}}, True),
        ({"schema": {"type": "array"}}, False),
        ({"file": "made.txt"}, True),
        ({"file": "other.txt"}, False),
        ({"command": "grep -q yes made.txt && grep -q 1"}, True),
        ({"command": "grep -q no made.txt"}, False),
    ],
)
async def test_a_check_decides_whether_a_step_and_its_changes_count(client, check, passes):
    code = """open("made.txt", "w").write("yes"); print('{"n": 1}')"""
    task = await client.run(goal_with(step("a", "python", {"check": check}, code=code)))
    assert (task.error and task.error.code, len(task.files)) == ((None, 1) if passes else ("check_failed", 0))


async def test_a_goals_check_sees_every_steps_changes(client):
    steps = step("w", "write_file", path="a", text=""), step("answer", "echo", text="done")
    assert (await client.run(goal_with(*steps, check={"file": "a", "contains": "done"}))).status == "completed"
    assert (await client.run(goal_with(*steps, check={"file": "b"}))).error.code == "check_failed"


class City(BaseModel):
    name: str
    people: int


async def test_the_output_satisfies_its_schema_or_the_task_fails(client, model):
    def saying(text):
        return Goal(
            goal="A city",
            autonomy=4,
            output_schema=City,
            plan=Plan(steps=[Step(id="a", tool="echo", args={"text": text})]),
        )

    assert (await client.run(saying('{"name": "Oslo", "people": 7}'))).output_as(City) == City(name="Oslo", people=7)
    assert (await client.run(saying('{"name": "Oslo"}'))).error.code == "output_mismatch"
    assert model.requests == []
    shaped = '```json\n{"name": "Bern", "people": 3}\n```'
    model.reply = lambda request: shaped if "response_format" in request else "3 people live in Bern."
    assert (await client.run(saying("Three people live in Bern."))).output == {"name": "Bern", "people": 3}
    model.reply = lambda request: shaped if "response_format" in request else "People live in Bern."
    assert "figure 3" in (await client.run(saying("People live in Bern."))).error.message
    model.reply = lambda _: "I would rather not."
    assert (await client.run(saying("Three people live in Bern."))).error.code == "output_mismatch"


async def test_an_engine_pin_holds_a_step_until_something_matches(client, model):
    assert (await client.run(goal_with(step("a", "ask", {"engine": "openai/scripted"}, prompt="Hi")))).answer
    task = await client.run(goal_with(step("a", "ask", {"engine": "llamacpp"}, prompt="Hi")))
    assert (task.status, task.blocker.code) == ("on_hold", "no_model") and "openai/scripted" in task.blocker.message
    task = await client.submit(goal_with(step("a", "echo", {"engine": "@elsewhere"}, text="Hi")))
    task = await until(client, task.id, lambda task: task.blocker)
    assert task.blocker.code == "no_executor" and "elsewhere" in task.blocker.message


async def test_every_model_call_leaves_a_record_and_counts_against_the_budget(client, model):
    model.reply = lambda _: "<think>private</think>Four words in all."
    task = await client.run(goal_with(step("a", "ask", prompt="Count")))
    (record,) = await client.calls(task.id)
    assert task.answer == "Four words in all."
    assert (record.messages[-1].content, record.summary.model, record.summary.outcome) == ("Count", "scripted", "ok")
    assert task.usage.tokens == record.summary.prompt_tokens + 4 and task.usage.money == task.usage.tokens / 1000
    chain = step("a", "ask", prompt="Count"), step("b", "ask", prompt="{{a}}")
    for budget in ({"tokens": 3}, {"money": 0.001}, {"steps": 1}):
        task = await client.run(goal_with(*chain, budget=budget))
        assert (task.error.code, task.steps[1].attempts) == ("budget_exceeded", 0)


@pytest.mark.parametrize(
    ("terms", "code"), [({"deadline": 0.5}, "deadline_exceeded"), ({"budget": {"seconds": 0.5}}, "budget_exceeded")]
)
async def test_time_runs_out_inside_a_running_step(client, terms, code):
    task = await client.run(goal_with(step("nap", "python", code="import time; time.sleep(600)"), **terms))
    assert task.error.code == code
