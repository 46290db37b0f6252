"""A step whose tool makes calls, as the smolagents executor's does."""

from dataclasses import replace

import pytest

from planloop_contracts import commands
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Diagnosed, Listed
from planloop_contracts.references import fill
from planloop_contracts.tool_calls import ToolAnswer, ToolCall
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.evolve import replay
from planloop_ledger.core.tool_calls import answer_to
from tests.support.core import World, entry, error, output, step

AGENT = ToolSpec(
    name="agent",
    description="",
    parameters={"properties": {"tools": {}}},
    effects="workspace",
    repeatable=False,
    makes_calls=True,
)


@pytest.fixture
def world():
    world = World()
    first, *others = world.fleet.members
    members = [first.model_copy(update={"tools": [*first.tools, AGENT]}), *others]
    world.fleet = replace(world.fleet, members=members, tools={**world.fleet.tools, "agent": AGENT})
    yield world
    for task_id, facts in world.facts.items():
        assert replay(facts) == world.states[task_id]


def agent(tools=("echo", "read", "write", "send"), **fields):
    return {"id": "a", "tool": "agent", "args": {"tools": tools if isinstance(tools, str) else list(tools)}, **fields}


def call(task, number, tool, by="a", **args):
    message = ToolCall(job=(task.id, "step", by), attempt=1, number=number, tool=tool, args=args)
    task.world.send(task.id, message)
    return answer_to(task.state, message)


def test_each_call_is_one_step_whose_changes_later_calls_and_steps_see(world):
    task = world.submit(agent(), step("b", "read", path="x", needs=["a"]))
    running = task.claim("a")
    for _ in range(2):
        assert call(task, 0, "write", path="x", text="1") == ToolAnswer()
    task.do("a[0]", output("wrote", {"x": "1"}))
    assert call(task, 0, "write", path="x", text="1").result.text == "wrote"
    call(task, 1, "write", path="x", text="2")
    assert task.do("a[1]", output("wrote", {"x": "2"})).files == {"x": entry("1")}
    running.report()
    assert task.fork().do("b").files == task.do("b").files == {"x": entry("2")}
    assert (task.status, list(task.steps)) == ("completed", ["a", "a[0]", "a[1]", "b"])


def test_the_plans_approval_covers_no_critical_call_and_a_rejection_reaches_the_caller(world):
    task = world.submit(agent(), autonomy=2)
    task.approve()
    running = task.claim("a")
    call(task, 0, "send", url="u")
    assert (task.status, task.request.args, task.claim("a[0]")) == ("waiting_approval", {"url": "u"}, None)
    task.reject(comment="not there")
    assert "not there" in call(task, 0, "send", url="u").error.message
    running.report()
    assert (task.status, task.steps["a[0]"]) == ("completed", "failed")


@pytest.mark.parametrize(
    ("tools", "tool", "cause"),
    [
        (["echo"], "send", "not among the `tools`"),
        (["agent"], "agent", "calls tools itself"),
        (["read"], "read", "has no such argument"),
    ],
)
def test_a_call_that_the_plan_does_not_allow_makes_no_step(world, tools, tool, cause):
    task = world.submit(agent(tools))
    task.claim("a")
    with pytest.raises(PlanloopError, match=cause):
        call(task, 0, tool, url="u")
    assert list(task.steps) == ["a"]


@pytest.mark.parametrize("tools", ["{{list}}", ["{{list}}"], ["teleport"]])
def test_the_plan_must_write_out_tools_that_exist(world, tools):
    with pytest.raises(PlanloopError, match=r"args\.tools"):
        world.submit(step("list"), agent(tools))


def test_a_calls_arguments_name_no_secret_and_no_step(world):
    task, text = world.submit(agent()), r"{{secrets.key}} {{a}} \{{b}}"
    task.claim("a")
    call(task, 0, "send", text=text)
    assert fill(task.do("a[0]").request.step.args, pytest.fail) == {"text": text}


def test_only_a_running_step_of_such_a_tool_may_call(world):
    task = world.submit(agent(), step("b"))
    task.claim("b")
    for caller in ("a", "b"):
        with pytest.raises(PlanloopError, match="not running, or may call no tools"):
            call(task, 0, "echo", by=caller)


def test_after_a_crash_the_step_fails_and_its_request_is_withdrawn(world):
    task = world.submit(agent(retries=3, on_error="continue"), step("b"), autonomy=3)
    running = task.claim("a")
    call(task, 0, "send", url="u")
    running.expire()
    assert (task.steps["a"], task.steps["a[0]"], task.view.requests) == ("failed", "skipped", [])
    task.do("b")
    assert task.status == "completed"


def test_a_waiting_caller_holds_up_neither_a_failure_nor_a_budget_nor_a_cancel(world):
    task = world.submit(agent(), step("b"), autonomy=3)
    running = task.claim("a")
    call(task, 0, "send", url="u")
    task.do("b", error())
    with pytest.raises(PlanloopError, match="step b failed"):
        call(task, 0, "send", url="u")
    running.report(error("cancelled"))
    assert task.view.error.code == "tool_error"

    task = world.submit(agent(), budget={"steps": 1})
    task.claim("a")
    call(task, 0, "echo")
    assert task.claim("a[0]") is None and task.view.error.code == "budget_exceeded"

    task = world.submit(agent())
    task.claim("a")
    task.command(commands.Cancel)
    assert task.steps == {"a": "cancelled"}


@pytest.mark.parametrize("caller", ["a", "a[0]"])
def test_a_new_plan_keeps_what_the_calls_of_a_kept_step_wrote(world, caller):
    first = agent() if caller == "a" else agent(for_each=[1])
    task = world.submit()
    task.plan(first, step("b", needs=["a"]))
    if caller != "a":
        task.do("a", Listed(items=[1]), "expand")
    running = task.claim(caller)
    call(task, 0, "write", by=caller, path="x")
    task.do(f"{caller}[0]", output("wrote", {"x": "1"}))
    running.report()
    if caller != "a":
        task.do("a", kind="gather")
    task.do("b", error())
    task.do(kind="diagnose", outcome=Diagnosed(diagnosis="no"))
    task.plan(first, step("c", "read", path="x", needs=["a"]))
    assert task.do("c").files == {"x": entry("1")} and [change.path for change in task.view.files] == ["x"]


@pytest.mark.parametrize(("path", "status"), [("sum.txt", "completed"), ("conftest.py", "waiting_approval")])
def test_a_new_file_that_nobody_named_is_shown_before_the_task_completes(world, path, status):
    task = world.submit(agent(), autonomy=2, goal="Write sum.txt.")
    task.approve()
    running = task.claim("a")
    call(task, 0, "write", path=path, text="1")
    task.do("a[0]", output("wrote", {path: "1"}))
    running.report()
    assert task.status == status
