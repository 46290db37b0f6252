import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.planning import planner
from tests.support.running import eventually, plan_file, step, until
from tests.support.terminal import Terminal

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOUT = (
    step("read", "read_file", path="in.txt"),
    step("shout", "python", code="print({{read}}.upper())"),
    step("write", "write_file", path="out.txt", text="{{shout}}"),
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "in.txt").write_text("hello")
    return tmp_path / "work"


def test_a_supplied_plan_runs_with_no_model_and_its_file_comes_back(stack, model, folder, tmp_path):
    done = stack.cli("run", "Shout", "--plan", plan_file(tmp_path, *SHOUT), "--workspace", folder, "--yes", "--json")
    task = json.loads(done.stdout)
    assert done.returncode == 0, done.stderr
    assert (task["status"], task["error"], task["unpulled"], task["approved_by"]) == ("completed", None, False, "human")
    assert [(s["id"], s["tool"], s["attempts"], s["result"]) for s in task["steps"][:2]] == [
        ("read", "read_file", 1, "hello"),
        ("shout", "python", 1, "HELLO"),
    ]
    assert (folder / "out.txt").read_text() == "HELLO"
    assert model.requests == []


def test_the_example_plan_gets_just_the_file_that_it_names(stack, folder):
    (folder / "private.txt").write_text("not named")
    done = stack.cli("run", "--plan", EXAMPLES / "count_words.yaml", "--input", "file=in.txt", "--yes", cwd=folder)
    assert done.stdout == "1 words\n", done.stderr
    assert (folder / "word-count.txt").read_text() == "in.txt has 1 words.\n"
    listing = plan_file(folder, step("files", "list_files"))
    assert json.loads(stack.cli("run", "Look at in.txt.", "--plan", listing, "--yes", cwd=folder).stdout) == ["in.txt"]


def test_with_no_terminal_it_exits_3_and_approve_then_wait_finish_the_job(stack, folder, tmp_path):
    asked = stack.cli("run", "Shout", "--plan", plan_file(tmp_path, *SHOUT), "--workspace", folder, "--json")
    task = json.loads(asked.stdout)
    assert (asked.returncode, task["status"]) == (3, "pending_approval")
    assert "print([the result of step 1].upper())" in asked.stderr and f"planloop approve {task['id']}" in asked.stderr
    assert {s["attempts"] for s in task["steps"]} == {0}
    assert stack.cli("approve", task["id"], "--request", "0123456789").returncode == 2
    assert stack.cli("approve", task["id"]).returncode == 0
    assert stack.cli("wait", task["id"]).stdout == "Wrote out.txt\n"
    assert (folder / "out.txt").read_text() == "HELLO"
    listed = json.loads(stack.cli("list", "--project", folder.name, "--json", cwd=folder.parent).stdout)
    assert [(each["id"], each["status"]) for each in listed] == [(task["id"], "completed")]
    assert "HELLO" in stack.cli("show", task["id"]).stdout
    assert "approval_granted" in stack.cli("events", task["id"]).stdout


def test_a_goal_asks_once_and_ends_with_its_evidence_and_the_part_that_is_left(stack, model, folder):
    model.reply = planner(
        [step("guess", "python", code="open('in.txt', 'w').write('HI')")],
        [step("count", "python", code="print(len(open('in.txt').read()))")],
        {"answer": "It has {{count}} letters.", "left": ["the chart"]},
    )
    with Terminal(
        stack, "run", "Count the letters in in.txt, and draw them", "--id", "in-part", cwd=folder
    ) as terminal:
        terminal.expect("1. Run Python code")
        terminal.expect("Go ahead?")
        terminal.type("y")
        terminal.expect("without reading it")
        terminal.expect("It has 5 letters.")
        terminal.expect("- in.txt")
        terminal.expect("Done in part. Not done: the chart.")
        assert terminal.finish() == 5
    assert (folder / "in.txt").read_text() == "hello"
    listed = stack.cli("list", "--project", folder).stdout
    assert "done in part" in listed and "not done: the chart" in listed
    assert "Warning" not in terminal.text


@pytest.mark.parametrize(("typed", "status", "written"), [("y", 0, True), ("n", 1, False)])
def test_at_a_terminal_it_shows_the_plan_and_asks_first(stack, folder, tmp_path, typed, status, written):
    with Terminal(stack, "run", "Shout in.txt", "--plan", plan_file(tmp_path, *SHOUT), cwd=folder) as terminal:
        terminal.expect("path: out.txt")
        terminal.expect("Go ahead?")
        terminal.type("perhaps")
        terminal.expect("Go ahead?")
        assert not (folder / "out.txt").exists()
        terminal.type(typed)
        assert terminal.finish() == status
    assert (folder / "out.txt").exists() == written


def test_at_a_terminal_the_plan_can_be_edited_and_is_then_asked_about_again(stack, folder, tmp_path):
    plan = plan_file(tmp_path, *SHOUT)
    with Terminal(stack, "run", "Shout", "--plan", plan, cwd=folder, VISUAL="sed -i s/upper/title/") as terminal:
        terminal.expect("Go ahead?")
        terminal.type("e")
        terminal.expect(".title()")
        terminal.expect("Go ahead?")
        terminal.type("yes")
        assert terminal.finish() == 0
    assert (folder / "out.txt").read_text() == "Hello"


def test_at_a_terminal_the_answer_streams_and_escape_codes_stay_text(stack, model, folder):
    seen = threading.Event()

    def reply(_):
        while not seen.wait(0.2):
            yield "early "
        yield "\x1b]0;title\x07[bold]late"

    model.reply = reply
    plan = plan_file(folder, step("a", "ask", prompt="Talk"))
    with Terminal(stack, "run", "Talk", "--plan", plan, "--yes", cwd=folder) as terminal:
        terminal.expect("early")
        seen.set()
        assert terminal.finish() == 0
    assert "\\x1b]0;title\\x07[bold]late" in terminal.text and "\x1b]0;" not in terminal.text


async def test_ctrl_c_cancels_the_task(stack, client, folder):
    plan = plan_file(folder, step("nap", "python", code="import time; time.sleep(600)"))
    command = [sys.executable, "-m", "planloop", "run", "Nap", "--plan", plan, "--yes", "--json", "--id", "ctrl-c"]
    with subprocess.Popen(command, env=stack.env, cwd=folder, stdout=subprocess.PIPE) as running:
        await eventually(lambda: client.tasks(project=str(folder)))
        await until(client, "ctrl-c", lambda task: task.steps[0].status == "running")
        running.send_signal(signal.SIGINT)
        task = json.loads(running.stdout.read())
    assert (running.returncode, task["status"], task["steps"][0]["status"]) == (1, "cancelled", "cancelled")


def test_a_failing_step_exits_1_with_its_error(stack, folder):
    plan = plan_file(folder, step("a", "python", code="1/0"), step("b", "echo", text="{{a}}"))
    done = stack.cli("run", "Fail", "--plan", plan, "--autonomy", 4, "--json", cwd=folder)
    task = json.loads(done.stdout)
    assert (done.returncode, task["answer"], task["error"]["code"]) == (1, None, "python_error")
    assert "ZeroDivisionError" in task["error"]["message"]
    assert [each["status"] for each in task["steps"]] == ["failed", "skipped"]


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([step("a", "echo", text="{{b}}"), step("b", "echo", text="{{a}}")], ["step a", "args.text", "cycle"]),
        ([step("a", "teleport")], ["step a", "tool", "teleport"]),
        ([step("a", "echo", text="{{ghost}}")], ["step a", "args.text", "ghost"]),
        ([step("a", "echo", {"agent": "x"}, text="hi")], ["step a", "agent"]),
        ([step(f"s{n}", "echo", text="") for n in range(1001)], ["max_plan_steps"]),
    ],
)
def test_a_bad_plan_is_refused_by_step_and_field(stack, folder, steps, named):
    done = stack.cli("run", "Bad", "--plan", plan_file(folder, *steps), "--json", cwd=folder)
    assert done.returncode == 2
    assert all(word in json.loads(done.stdout)["error"]["message"] and word in done.stderr for word in named)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run", "x" * 70_000], "max_goal_bytes"),
        (["run", " "], "empty"),
        (["run", "Hi", "--workspace", "nowhere"], "nowhere"),
        (["run", "Hi", "--autonomy", "7"], "autonomy"),
        (["run", "Hi", "--plan", "missing.yaml"], "missing.yaml"),
        (["run", "Hi", "--no-such-flag"], "--no-such-flag"),
        (["show", "no-such-task"], "no-such-task"),
    ],
)
def test_bad_input_exits_2_with_one_json_document(stack, folder, arguments, named):
    done = stack.cli(*arguments, "--json", cwd=folder)
    assert done.returncode == 2
    assert named in json.loads(done.stdout)["error"]["message"]


def test_a_detached_task_is_flagged_until_its_changes_are_pulled(stack, folder, tmp_path):
    plan = plan_file(tmp_path, *SHOUT)
    task_id = stack.cli("run", "Shout", "--plan", plan, "--workspace", folder, "--yes", "--detach").stdout.strip()
    while "completed (not pulled)" not in stack.cli("list", "--project", folder).stdout:
        assert not (folder / "out.txt").exists()
    assert "+HELLO" in stack.cli("diff", task_id).stdout
    assert stack.cli("pull", task_id).returncode == 0
    assert (folder / "out.txt").read_text() == "HELLO"
    assert stack.cli("undo", task_id).returncode == 0
    assert stack.cli("wait", task_id).returncode == 0
    assert sorted(path.name for path in folder.iterdir()) == ["in.txt"]


def test_print_service_gives_a_unit_for_this_home(stack):
    unit = stack.cli("up", "--print-service").stdout
    assert f'ExecStart="{sys.executable}" "-m" "planloop" "up"' in unit and f"PLANLOOP_HOME={stack.home}" in unit
