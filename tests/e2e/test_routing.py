"""Several model servers behind one stack: failover, ranking, tiers, windows and installs."""

import asyncio
import json
import os
import signal
import threading
import time
from contextlib import ExitStack
from itertools import pairwise
from types import SimpleNamespace

import pytest

from planloop import connect
from tests.support.planning import planner
from tests.support.running import eventually, goal_with, step
from tests.support.scripted_model import Cut, Finish, HttpError, ScriptedModel
from tests.support.scripted_service import ScriptedService, lines
from tests.support.stack import Stack

KEY = "sk-never-to-be-seen"
NAMES = ("first", "second", "free", "paid")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with ExitStack() as running:
        servers = {name: running.enter_context(ScriptedModel(None, models=(name,))) for name in NAMES}
        servers["paid"].models = ("paid", "other")
        ollama = running.enter_context(ScriptedService({"/api/tags": lambda _: {"models": []}}))
        executors = [
            {"name": name, "backend": "openai", "url": server.url, "api_key": KEY}
            | {
                "tier": name if name in ("free", "paid") else "local",
                "context_tokens": 40_000 if name == "second" else None,
            }
            for name, server in servers.items()
        ]
        executors.append({"backend": "ollama", "url": ollama.url, "model": "vast:1b", "tier": "paid"})
        config = {"executors": executors, "model_silence_seconds": 2, "model_rest_seconds": 600}
        stack = Stack(tmp_path_factory.mktemp("home"), config)
        stack.env["MODEL_TIER"] = "paid"
        running.enter_context(stack)
        yield SimpleNamespace(stack=stack, ollama=ollama, servers=servers, **servers)


@pytest.fixture
async def client(fleet, monkeypatch):
    """Deleting the tasks deletes their outcomes, so that each test begins with no ranking."""
    monkeypatch.setenv("MODEL_TIER", "paid")
    for name, server in fleet.servers.items():
        server.reply = lambda _, name=name: f"From {name}."
        server.requests.clear()
    async with connect(fleet.stack.home) as connected:
        yield connected
        for task in await connected.tasks():
            await connected.delete(task.id)
    await asyncio.sleep(1)


def asking(prompt="Say something", **options):
    return goal_with(step("a", "ask", options, prompt=prompt))


async def tried(client, task):
    return [(call.summary.model, call.summary.outcome) for call in await client.calls(task.id)]


async def ranking(client):
    return [each.engine.partition("/")[2] for each in await client.models.rank("execute")][:2]


def hang(server):
    server.disconnected.clear()
    server.disconnected.wait(60)
    yield Cut()


def blanks(_):
    while True:
        yield " " * 100


@pytest.mark.parametrize(
    ("failure", "outcomes"),
    [
        (hang, ["model_timeout"]),
        (lambda _: ["Half a", Cut()], ["model_unavailable"] * 3),
        (lambda _: "", ["model_unavailable"] * 3),
        (blanks, ["runaway_output"]),
    ],
)
async def test_the_second_finishes_the_switch_is_recorded_and_the_first_rests(fleet, client, failure, outcomes):
    fleet.first.reply = lambda _: failure(fleet.first)
    task = await client.run(asking())
    assert task.answer == "From second."
    assert await tried(client, task) == [*(("first", outcome) for outcome in outcomes), ("second", "ok")]
    assert (
        f"first (executor-first@{fleet.stack.settings.node}) failed" in (await client.calls(task.id))[-1].summary.reason
    )
    assert await ranking(client) == ["second", "free"]
    assert await tried(client, await client.run(asking())) == [("second", "ok")]


async def test_a_passing_error_is_retried_on_the_same_model(fleet, client):
    replies = iter([HttpError(503), "Better now."])
    fleet.first.reply = lambda _: next(replies)
    assert (await client.run(asking())).answer == "Better now." and not fleet.second.requests


async def test_lasting_errors_go_from_local_to_free_to_paid_and_end_in_a_list_with_no_key(fleet, client):
    for server, status in zip(fleet.servers.values(), (401, 400, 402, 403), strict=True):
        server.reply = lambda _, status=status: HttpError(status, f"no, {KEY}")
    task = await client.run(asking())
    assert [model for model, _ in await tried(client, task)] == list(NAMES)
    assert all(f"openai/{name} " in task.error.message for name in NAMES) and "`api_key`" in task.error.message
    written = [path.read_text() for path in fleet.stack.home.rglob("*.log")]
    assert written and KEY not in "".join(written) + str(await client.events(task.id))


async def test_checks_and_ratings_rank_a_model_and_outlast_the_ledger(fleet, client):
    for _ in range(2):
        await client.run(asking(engine="openai/first", check={"contains": "what it never says"}))
    liked = await client.run(asking(engine="openai/second"))
    await client.rate(liked.id, good=True)
    os.kill(fleet.stack.pid("ledger"), signal.SIGKILL)
    shown = json.loads(fleet.stack.cli("models", "rank", "--role", "plan", "--json").stdout)
    assert shown[0]["engine"] == "openai/first", "each role has outcomes of its own"
    by_model = {each.engine: each for each in await client.models.rank("execute")}
    assert round(by_model["openai/first"].outcomes.failed) == 2 and round(by_model["openai/second"].outcomes.liked) == 1
    assert by_model["openai/second"].score > by_model["openai/first"].score


async def test_a_reply_that_merely_completes_is_no_pass_and_a_rating_reaches_a_child_task(fleet, client):
    await client.run(asking(engine="openai/first"))
    await client.run(asking(engine="openai/first", check={"contains": "first"}))
    fleet.first.reply = planner([step("a", "ask", prompt="{{goal}}")])
    parent = await client.run(goal_with({"id": "a", "objective": "Greet me"}, engine="openai/first"))
    await client.rate(parent.id, good=False)
    found = next(each.outcomes for each in await client.models.rank("execute") if each.engine == "openai/first")
    assert [round(count) for count in (found.passed, found.failed, found.unjudged, found.disliked)] == [1, 0, 2, 1]
    await client.delete(parent.id)


async def test_reasoning_that_uses_up_the_budget_is_named_and_gets_a_larger_one(fleet, client):
    fleet.second.reply = lambda request: (
        "<think>Hm.</think>Four." if request["max_tokens"] > 3072 else ["<think>Let me see", Finish("length")]
    )
    task = await client.run(asking(engine="openai/second"))
    assert (task.answer, await tried(client, task)) == ("Four.", [("second", "reasoning_only"), ("second", "ok")])
    fleet.second.reply = lambda _: [{"choices": [{"delta": {"reasoning_content": "Hm"}}]}, Finish("length")]
    assert "tokens on reasoning" in (await client.run(asking(engine="openai/second"))).error.message


async def test_a_server_that_ignores_the_schema_gets_specific_feedback_and_nothing_runs(fleet, client):
    cycle = [step("a", "ask", prompt="{{b}}"), step("b", "ask", prompt="{{a}}")]
    replies = iter(["I would love to help.", *(json.dumps({"steps": s}) for s in ([step("a", "teleport")], cycle))])
    fleet.first.reply = lambda _: next(replies)
    task = await client.run("Greet me", yes=True)
    assert (task.status, task.steps, len(fleet.first.requests)) == ("failed", [], 3)
    _, after_prose, after_unknown_tool = (request["messages"][-1]["content"] for request in fleet.first.requests)
    assert "expected JSON" in after_prose and "teleport" in after_unknown_tool and "cycle" in task.error.message


async def test_a_plan_comes_through_as_tagged_calls(fleet, client):
    calls = "<think>So.</think><tool_call><function=ask><parameter=prompt>Greet me</parameter></function></tool_call>"
    fleet.first.reply = planner(calls, otherwise="Hello.")
    task = await client.run("Greet me", yes=True)
    assert (task.answer, task.plan.steps[0].args) == ("Hello.", {"prompt": "Greet me"})


async def test_calls_for_two_models_on_one_slot_are_grouped(fleet, client):
    served, running = [], threading.Semaphore(1)

    def reply(request):
        assert running.acquire(blocking=False)
        time.sleep(1 if served[-1:] != [request["model"]] else 0)
        served.append(request["model"])
        running.release()
        return "Done."

    fleet.paid.reply = reply
    steps = [step(f"s{n}", "ask", {"engine": f"openai/{('paid', 'other')[n % 2]}"}, prompt="Go") for n in range(10)]
    assert (await client.run(goal_with(*steps))).status == "completed"
    assert len(served) == 10 and sum(a != b for a, b in pairwise(served)) <= 3


async def test_a_large_download_waits_for_a_person_and_then_happens(fleet, client):
    def download():
        yield {"status": "pulling a", "digest": "a", "total": 40 * 10**9}
        if len(fleet.ollama.sent("pull")) > 1:
            fleet.ollama.routes["/api/tags"] = lambda _: {"models": [{"name": "vast:1b"}]}
            yield {"status": "success"}

    said = {"message": {"content": "Here."}, "done": True}
    routes = {"pull": lambda _: lines(download()), "show": lambda _: {}, "chat": lambda _: lines([said])}
    fleet.ollama.routes |= {f"/api/{name}": route for name, route in routes.items()}
    task = await client.run(asking(engine="ollama"))
    assert (task.status, task.blocker.code) == ("on_hold", "model_install") and "40.0 GB" in task.blocker.message
    assert fleet.stack.cli("approve", task.id).returncode == 0
    assert (await client.wait(task.id)).answer == "Here."


async def test_a_long_prompt_goes_to_a_wider_window_and_a_server_that_cuts_it_is_caught(fleet, client):
    def cuts_at_2048(request):
        words = sum(len(message["content"].split()) for message in request["messages"])
        usage = {"prompt_tokens": min(words, 2048), "completion_tokens": 1}
        return ["An invention.", {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}, Cut()]

    fleet.first.reply = cuts_at_2048
    rerouted = await client.run(asking("The goal. " + "word " * 5_000))
    assert await tried(client, rerouted) == [("first", "context_overflow"), ("second", "ok")]
    assert await tried(client, await client.run(asking("The goal. " + "word " * 20_000))) == [("second", "ok")]
    await eventually(lambda: _window_of(client, "executor-first", 2048))
    shrunk = await client.run(asking("The goal. " + "word " * 20_000, engine="openai/first"))
    assert shrunk.status == "completed" and "too long for the model" in shrunk.warnings[0]
    assert all("The goal." in request["messages"][-1]["content"] for request in fleet.first.requests)


async def _window_of(client, service, tokens):
    return any(
        b.inference.models[0].context_tokens == tokens for b in await client.models.fleet() if b.service == service
    )


async def test_a_stopped_server_is_passed_over_and_ranks_last(fleet, client):
    fleet.first.__exit__()
    assert (await client.run(asking())).answer == "From second."
    assert (await ranking(client))[0] == "second"


async def test_a_stronger_model_has_the_last_try_and_the_record_says_why(fleet, client):
    fleet.first.reply = fleet.second.reply = lambda _: "17 * 4 = 64\nAnswer: 64"
    fleet.free.reply = lambda _: "17 * 4 = 68\nAnswer: 68"
    task = await client.run(goal_with(step("a", "compute", question="How many legs have 17 cows?")))
    calls = [call.summary for call in await client.calls(task.id) if call.summary.step_id == "a"]
    assert (task.answer, len(calls), calls[-1].model) == ("68", 3, "free")
    assert calls[-1].reason == f"stronger than {calls[0].model}, which gave no sound reply"
