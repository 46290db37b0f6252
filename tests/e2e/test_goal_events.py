import asyncio
import json
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import jsonschema
import pytest

from tests.support.planning import planner
from tests.support.running import eventually, plain_nats, step

ROOT = Path(__file__).parents[2]
ECHO = {"steps": [step("a", "echo", text="hi")]}
LAST = ("reflection.evaluation_ended", "planning.goal_rejected")


@pytest.fixture
async def bus(stack):
    async with plain_nats(stack) as connection:
        yield connection


async def facts_for(bus, goal, wrap=lambda fields: fields, headers=None, last=LAST):
    reply_to = f"planning.reply.{uuid4().hex}"
    replies = await bus.subscribe(reply_to)
    await bus.publish(
        "planning.goal_submitted", json.dumps(wrap(goal | {"reply_to": reply_to})).encode(), headers=headers
    )
    facts = []
    while not facts or facts[-1]["type"] not in last:
        facts.append(json.loads((await replies.next_msg(60)).data))
    return facts


def data_of(facts, kind):
    (found,) = [fact["data"] for fact in facts if fact["type"].endswith(kind)]
    return found


async def test_facts_are_cloudevents_in_order_that_satisfy_the_generated_schemas(bus):
    steps = [step("r", "read_file", path="a/b.txt"), step("w", "write_file", path="c.txt", text="{{r}}{{inputs.n}}")]
    goal = {"goal": "Copy", "id": "copy", "autonomy": 4, "files": {"a/b.txt": "é"}, "inputs": {"n": 1}, "project": "p"}
    public = await bus.subscribe("planning.plan_completed")
    facts = await facts_for(
        bus, goal | {"plan": {"subtasks": steps, "merge": {"tool": "echo", "args": {"text": "{{r}}"}}}}
    )
    assert [fact["sequence"] for fact in facts] == list(range(1, len(facts) + 1))
    assert {(fact["specversion"], fact["subject"], fact["traceparent"]) for fact in facts} == {
        ("1.0", "copy", facts[0]["traceparent"])
    }
    schemas = {fact["type"]: ROOT / "contracts" / "generated" / f"{fact['type']}.schema.json" for fact in facts}
    checked = [fact for fact in facts if schemas[fact["type"]].exists()]
    for fact in checked:
        jsonschema.validate(fact, json.loads(schemas[fact["type"]].read_text()))
    assert [fact["type"].partition(".")[2] for fact in checked] == [
        *("task_created", "plan_created"),
        *("step_started", "step_completed") * 3,
        *("plan_completed", "evaluation_started"),
    ]
    completed = data_of(facts, "plan_completed")
    assert (completed["answer"], [file["path"] for file in completed["files"]]) == ("é", ["c.txt"])
    while (message := await public.next_msg(60)) and json.loads(message.data)["subject"] != "copy":
        pass
    assert json.loads(message.data)["data"] == completed


async def test_a_cloudevent_is_a_goal_too_and_its_trace_goes_on(bus):
    trace = "0af7651916cd43dd8448eb211c80319c"
    envelope = {
        "specversion": "1.0",
        "id": "1",
        "source": "t",
        "type": "x",
        "traceparent": f"00-{trace}-b7ad6b7169203331-01",
    }
    facts = await facts_for(
        bus, {"goal": "Hi", "plan": ECHO, "autonomy": 4}, lambda fields: envelope | {"data": fields}
    )
    assert data_of(facts, "plan_completed")["answer"] == "hi"
    assert trace in facts[0]["traceparent"]


async def test_by_default_the_plan_waits_for_a_person(bus, client):
    facts = await facts_for(bus, {"goal": "Hi", "plan": ECHO}, last=["planning.approval_requested"])
    task = await client.get(facts[0]["subject"])
    assert (task.status, task.steps[0].attempts) == ("pending_approval", 0)
    assert task.requests[0].id == facts[-1]["data"]["request"]["id"]


async def test_one_id_is_one_task_and_another_goal_under_it_is_rejected(bus, client):
    goal = {"goal": "Once", "id": "once", "plan": ECHO, "autonomy": 4}
    first = await facts_for(bus, goal)
    await bus.jetstream().publish("planning.goal_submitted", json.dumps(goal).encode())
    (rejected,) = await facts_for(bus, goal | {"goal": "Twice"})
    assert (rejected["subject"], rejected["data"]["error"]["code"]) == ("once", "id_conflict")
    assert [fact.id for fact in await client.events("once")] == [fact["id"] for fact in first]


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ({}, "goal"),
        ({"goal": 5}, "goal"),
        ({"goal": "x" * 70_000}, "max_goal_bytes"),
        ({"goal": "Hi", "autonomy": 9}, "autonomy"),
        ({"goal": "Hi", "id": "a b"}, "id"),
        ({"goal": "Hi", "autonomi": 4}, "autonomi"),
        ({"goal": "Hi", "files": {"../x": ""}}, "outside the workspace"),
        ({"goal": "Hi", "files": {"a": "", "a/b": ""}}, "is a file"),
        ({"goal": "Hi", "plan": "nobody-saved-this"}, "nobody-saved-this"),
        ({"goal": "Hi", "plan": {"steps": [step("a", "teleport")]}}, "step a: tool"),
        ({"goal": "Hi", "output_schema": {"$ref": "other.json"}}, "other.json"),
        ({"goal": "Hi", "project": "a\0b"}, "project"),
    ],
)
async def test_a_malformed_goal_is_rejected_with_its_cause(bus, goal, cause):
    (fact,) = await facts_for(bus, goal)
    assert fact["type"] == "planning.goal_rejected" and cause in fact["data"]["error"]["message"]


async def test_bodies_that_are_no_goal_at_all_are_rejected_and_stop_nothing(bus):
    rejections = await bus.subscribe("planning.goal_rejected")
    bodies = [b"", b"\xff\xfe", b"not json", b"[1]", b"null", b"[" * 100_000, b'{"goal": "\\ud800"}']
    bodies.append(b'{"goal": "Hi", "reply_to": "planning.plan_completed"}')
    for body in bodies:
        await bus.publish("planning.goal_submitted", body)
    causes = [json.loads((await rejections.next_msg(60)).data)["data"]["error"] for _ in bodies]
    assert {cause["code"] for cause in causes} == {"invalid_goal"}
    facts = await facts_for(bus, {"goal": "Still \0 there?", "plan": ECHO, "autonomy": 4})
    assert data_of(facts, "task_created")["goal"] == "Still \0 there?"


async def test_a_fact_too_large_for_the_broker_names_what_it_leaves_out(bus):
    listed = step("list", "python", code="import json; print(json.dumps(['\\n' * 480_000]))")
    goal = {
        "goal": "Big",
        "autonomy": 4,
        "plan": {"steps": [listed, step("each", "echo", {"for_each": "{{list}}"}, text="")]},
    }
    facts = await facts_for(bus, goal)
    assert [fact["omitted"] for fact in facts if "omitted" in fact] == ["items"]
    assert data_of(facts, "plan_completed")["answer"] == '[""]'


async def test_a_failed_task_gets_the_three_reflection_facts(bus):
    plan = {"steps": [step("r", "read_file", path="gone.txt")]}
    facts = await facts_for(bus, {"goal": "Read it", "plan": plan, "autonomy": 4, "project": "remembering-it"})
    assert [fact["type"] for fact in facts[-5:-1]] == [
        "planning.task_failed",
        "reflection.evaluation_started",
        "reflection.insight_generated",
        "reflection.approach_updated",
    ]
    assert "gone.txt" in data_of(facts, "insight_generated")["insight"]


async def test_one_trace_spans_every_service(bus, model, collector):
    model.reply = planner([step("a", "ask", prompt="Greet me")], otherwise="Hello.")
    trace = uuid4().hex
    headers = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
    facts = await facts_for(bus, {"goal": "Greet me", "autonomy": 4}, headers=headers)
    assert data_of(facts, "plan_completed")["answer"] == "Hello."
    services = {"ledger", "planner", "executor-tools", "executor-openai", "reflection"}

    def whole():
        spans = [span for span in collector.spans if span.trace_id == trace]
        parents = {span.parent_id for span in spans} - {span.span_id for span in spans}
        assert all("Greet me" not in str(span.attributes) for span in spans)
        return {span.service for span in spans} == services and parents == {"00f067aa0ba902b7"}

    await eventually(whole)


async def test_the_plain_nats_example(stack):
    command = [sys.executable, ROOT / "examples" / "publish_goal.py", stack.status()["nats_url"]]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, timeout=60)
    assert done.stdout.endswith("The orders come to 42.\n"), done.stderr
