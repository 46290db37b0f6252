"""An executor's login reads only the work that it has claimed, and speaks only for itself."""

import json
from contextlib import asynccontextmanager

import pytest

from planloop import PlanloopError
from planloop._cluster.admitting import add_login
from planloop._cluster.logins import Login
from planloop_contracts import endpoints as ends
from planloop_contracts import subjects
from planloop_contracts.agent_queries import GET_REGISTRY
from planloop_contracts.content import Content
from planloop_contracts.events import GET_FACTS
from planloop_contracts.executor_requests import STREAM_TEXT, Sender, Streamed
from planloop_contracts.files import digest_of
from planloop_contracts.inference import CallRecord, CallSummary
from planloop_contracts.jobs import HAND_OVER, RENEW, Handover, Handovers, JobId, Leases, Report, StepOutput, Vacancy
from planloop_contracts.tool_calls import CALL_TOOL, ToolCall
from planloop_runtime.blobs import Blobs
from planloop_runtime.bus import connection, transit
from planloop_runtime.fleet import Fleet, follow_heartbeats, roll_call
from tests.support.running import eventually, goal_with, step, until

SENDER = Sender("shed", "shed")
TOKEN = "shed.one-1"


@pytest.fixture(scope="module")
def url(stack):
    return add_login(stack.settings, "shed", Login(role="executor", node="shed"))


@asynccontextmanager
async def executor(url):
    bus = await connection.connect(url, "test")
    bus.sender = SENDER
    try:
        yield bus
    finally:
        await bus.close()


async def own_heartbeat(bus):
    """That of the stack's tools executor, as if it ran on the node `shed`."""
    beats = []
    while not (tools := [beat for beat in beats if beat.backend == "tools"]):
        beats = await roll_call(bus, 0.1)
    return tools[0], tools[0].model_copy(update={"id": "shed.one", "node": "shed", "queues": {}})


async def test_it_reads_and_reports_only_under_its_claim(url, client):
    files = {"mine.txt": "for the shed", "secrets/key.txt": "withheld"}
    other = await client.run(goal_with(step("a", "echo", text="x"), files={"other.txt": "not for the shed"}))
    task = await client.submit(goal_with(step("a", "list_files", {"engine": "@shed"}), files=files, autonomy=3))
    elsewhere = await client.submit(goal_with(step("a", "list_files", {"engine": "@barn"})))
    job = JobId(task.id, "step", "a")
    async with executor(url) as bus:

        async def refused(endpoint, question):
            with pytest.raises(PlanloopError) as refusal:
                await bus.request(endpoint, question, 30)
            assert refusal.value.code == "forbidden", endpoint.name

        async def claim(offered, queue, token=TOKEN, node="shed"):
            handover = Handover(offered=offered, vacancy=Vacancy(token=token, queues=(queue,), node=node))
            return (await bus.request(HAND_OVER, Handovers(handovers=[handover]), 30)).receipts[0].assignment

        def blob(text):
            return ends.PieceQuery(wanted=[(digest_of(text.encode()), 0)])

        _, beat = await own_heartbeat(bus)
        queue = subjects.step_queue(beat.pool, False, "shed")
        await bus.publish(SENDER.signed(subjects.HEARTBEAT), beat)
        await until(client, task.id, lambda task: task.status == "executing")
        await refused(ends.GET_TASK, ends.TaskQuery(task_id=task.id))
        await refused(ends.GET_PIECES, blob("for the shed"))
        assert await claim(JobId(elsewhere.id, "step", "a"), queue) is None
        for wrong in ({"token": "executor.one-1"}, {"node": "barn"}, {"queue": subjects.PLAN_QUEUE}):
            with pytest.raises(PlanloopError, match="claim only"):
                await claim(**{"offered": job, "queue": queue} | wrong)

        assert (await claim(job, queue)).job == job
        connection.claim.set(TOKEN)
        assert await Blobs(bus).get(digest_of(b"for the shed")) == b"for the shed"
        assert (await bus.request(ends.GET_TASK, ends.TaskQuery(task_id=task.id))).id == task.id
        live = await client._link.bus.client.subscribe(subjects.live(task.id))
        await client._link.bus.client.flush()
        await bus.tell(STREAM_TEXT, Streamed(text="so far"))
        assert json.loads((await live.next_msg(30)).data)["text"] == "so far"

        summary = CallSummary(
            call_id="c", role="plan", backend="b", model="m", prompt_version="", seconds=1, outcome=""
        )
        done = Report(job=job, token=TOKEN, seconds=1, outcome=StepOutput(result=Content(text="done")))
        for endpoint, question in [
            (ends.GET_PIECES, blob("withheld")),
            (ends.GET_PIECES, blob("not for the shed")),
            (ends.GET_TASK, ends.TaskQuery(task_id=other.id)),
            (GET_FACTS, ends.TaskQuery(task_id=other.id, at=1)),
            (GET_FACTS, ends.TaskQuery(task_id=task.id)),
            (ends.GET_CALLS, ends.TaskQuery(task_id=task.id)),
            (ends.LIST_TASKS, ends.ListQuery()),
            (GET_REGISTRY, ends.Nothing()),
            (ends.FIND_RECORDS, ends.RecordQuery(kinds=["result"], text="x")),
            (ends.FIND_RECORDS, ends.RecordQuery(kinds=["result"], text="x", project="farm")),
            (ends.NOTE_USE, ends.Use(project="default", key=f"{other.id}/m", text="", body={}, task_id=other.id)),
            (ends.RECORD_CALL, CallRecord(task_id=other.id, summary=summary, messages=[], reply="")),
            (CALL_TOOL, ToolCall(job=JobId(other.id, "step", "a"), attempt=1, number=0, tool="echo", args={})),
            (RENEW, Leases(tokens=["executor.one-1"])),
            (HAND_OVER, Handovers(handovers=[Handover(report=done.model_copy(update={"token": "executor.one-1"}))])),
        ]:
            await refused(endpoint, question)

        await bus.request(HAND_OVER, Handovers(handovers=[Handover(report=done)]))
        assert (await client.wait(task.id)).answer == "done"
        await refused(ends.GET_PIECES, blob("for the shed"))
        await bus.publish(SENDER.signed(subjects.HEARTBEAT), beat.model_copy(update={"leaving": True}))
    await client.cancel(elsewhere.id)


async def test_it_sends_no_heartbeat_but_its_own(url, client):
    async with executor(url) as bus:
        real, own = await own_heartbeat(bus)
        await follow_heartbeats(client._link.bus, (fleet := Fleet()).hear)
        # Only a heartbeat that arrives shows that the server has the subscription.
        await eventually(lambda: fleet.members)
        lies = [{"id": "executor.forged"}, {"id": "shed.two", "node": real.node}, {"id": "shed.3", "service": "ledger"}]
        for lie in lies:
            await bus.publish(SENDER.signed(subjects.HEARTBEAT), own.model_copy(update=lie))
        heir = own.model_copy(update={"id": f"shed.one-{real.id.partition('.')[2]}"})
        await bus.publish(SENDER.signed(subjects.HEARTBEAT), heir)
        await eventually(lambda: heir.id in fleet.members)
        assert not fleet.members.keys() & {lie["id"] for lie in lies}
        assert real.id.partition("-")[0] not in fleet.known_dead()
        await bus.publish(SENDER.signed(subjects.HEARTBEAT), heir.model_copy(update={"leaving": True}))


async def test_nats_refuses_it_the_subjects_of_others_and_large_messages_are_sealed(url, client, caplog):
    sends = [subjects.HEARTBEAT, f"{subjects.HEARTBEAT}.executor.shed", f"{subjects.HEARTBEAT}.shed.barn"]
    sends += [ends.GET_TASK.subject, HAND_OVER.subject, "planning.executors.executor.shed.query.task"]
    sends += [subjects.live("task", "step")]
    hears = ["planning.infer.>", subjects.model_calls("executor.*"), subjects.folder_previews("executor.*")]
    hears += ["planning.executors.>", "planning.live.>", f"{subjects.replies_to('executor')}.>", "planning.transit.>"]
    async with executor(url) as bus:
        for subject in sends:
            await bus.client.publish(subject, b"{}")
        for subject in hears:
            await bus.client.subscribe(subject)
        await eventually(lambda: caplog.text.count("permissions violation") == len(sends) + len(hears))

        _, headers = await transit.pack(client._link.bus.jetstream, b"private " * 40_000)
        part = await bus.jetstream.get_last_msg(subjects.TRANSIT_STREAM, f"{subjects.TRANSIT}.>")
        assert len(part.data) > 100 and b"private" not in part.data
        await transit.discard(bus.jetstream, headers)
