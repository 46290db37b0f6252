"""Joining, connecting, rights and a node's folders."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import nats
import pytest

from planloop import Goal, PlanloopError, connect
from planloop._cluster.join_token import JoinToken
from planloop._cluster.logins import as_role
from planloop_contracts.fleet import PROTOCOL, Heartbeat
from planloop_runtime.bus.address import read_address
from tests.support.planning import planner
from tests.support.real_servers import free_port
from tests.support.running import eventually, goal_with, step, until


def printed(stack, *command):
    done = stack.cli(*command, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@asynccontextmanager
async def logged_in(url):
    """Yields a plain client, and the server's complaints about it."""
    address, refusals = read_address(url), []

    async def note(error):
        refusals.append(str(error).lower())

    plain = await nats.connect(address.servers, tls=address.tls, error_cb=note)
    try:
        yield plain, refusals
    finally:
        await plain.close()


async def test_a_node_joins_takes_the_work_that_waited_for_it_drains_and_is_revoked(stack, client, machine, tmp_path):
    nap = step("nap", "python", {"engine": "@second"}, code="import time\ntime.sleep(2)\nprint('rested')")
    task = await client.submit(goal_with(nap))
    held = await until(client, task.id, lambda task: task.status == "on_hold")
    assert "node second" in held.blocker.message

    wrapped = "\n  ".join(stack.join_token[start : start + 70] for start in range(0, len(stack.join_token), 70))
    joined = printed(machine, "join", wrapped, "--node", "second", "--detach")
    assert [service["name"] for service in joined["services"]] == ["executor-tools"]
    await until(client, task.id, lambda task: task.steps[0].status == "running")
    os.kill(machine.pid("executor-tools"), signal.SIGTERM)
    task = await client.wait(task.id)
    assert (task.answer, task.steps[0].attempts) == ("rested", 1)
    assert "planloop connect" in machine.cli("list").stderr

    (login,) = [each["name"] for each in printed(stack, "cluster", "list")["logins"] if not each["expires"]]
    printed(stack, "cluster", "revoke", login)
    await eventually(lambda: "revoked" in (machine.home / "logs" / "executor-tools.log").read_text())


async def test_steps_that_use_a_nodes_folder_run_there_and_cannot_change_it(stack, client, model, machine, tmp_path):
    (books := tmp_path / "books").mkdir()
    (books / "loans.csv").write_text("title,days\nEmma,3\nUlysses,40\n")
    (tmp_path / "diary.txt").write_text("private")
    (books / "link.txt").symlink_to(tmp_path / "diary.txt")
    there = {"folders": "books", "on_error": "continue"}
    waiting = await client.submit(
        goal_with(
            step("list", "list_files", there),
            step("sum", "sql", there, path="@books/loans.csv", query="SELECT sum(days) AS days FROM t"),
            step("each", "read_file", there | {"for_each": "@books/*.csv"}, path="{{item}}"),
            step(
                "copy", "shell", there, command="cp @books/loans.csv kept.csv; cat @books/link.txt; rm @books/*; true"
            ),
            step("write", "write_file", there, path="@books/new.txt", text="x"),
            step("end", "echo", text="done"),
        )
    )
    held = await until(client, waiting.id, lambda task: task.status == "on_hold")
    assert "folder books" in held.blocker.message
    printed(machine, "join", stack.join_token, "--node", "library", "--detach")
    task = await client.wait(waiting.id)
    steps = {each.id: each for each in task.steps}
    assert "link.txt" not in steps["list"].result and "43" in steps["sum"].result and "Emma" in steps["each"].result
    assert "private" not in steps["copy"].result and steps["write"].error.code == "read_only"
    assert [change.path for change in task.files] == ["kept.csv"]
    assert sorted(path.name for path in books.iterdir()) == ["link.txt", "loans.csv"]

    model.reply = planner([step("a", "read_file", path="@books/loans.csv")])
    planned = await client.run(Goal(goal="Show me @books/loans.csv", autonomy=4))
    assert "@books/loans.csv" in model.requests[0]["messages"][-1]["content"]
    assert planned.status == "completed" and "Ulysses" in planned.steps[0].result


async def test_model_executors_run_in_the_foreground_as_they_do_on_windows(stack, model, machine):
    url = printed(stack, "cluster", "login", "npu", "--role", "executor")["nats_url"]
    config = {"join_url": url, "node": "npu", "executors": [{"backend": "openai", "url": model.url}]}
    (machine.home / "config.yaml").write_text(json.dumps(config))
    code = "from planloop._cluster import foreground as f; from planloop_runtime.settings import load_settings\n"
    code += "f.run_model_executors(load_settings(), print)"
    process = subprocess.Popen([sys.executable, "-c", code], env=machine.env, start_new_session=True)
    try:
        await eventually(lambda: re.search(r"npu +executor-openai", stack.cli("cluster", "list").stdout))
    finally:
        os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 0


async def test_a_connected_cli_runs_and_approves_until_it_leaves(stack, client, machine):
    token = printed(stack, "cluster", "token", "--role", "operator")["token"]
    assert machine.cli("connect", "-", input=token).returncode == 0
    large = "x" * 400_000
    async with connect(machine.home) as remote:
        task = await remote.run(goal_with(step("say", "echo", text=large), autonomy=2))
    assert machine.cli("approve", task.id).returncode == 0
    assert (await client.wait(task.id)).answer_ref.size == len(large)
    assert (machine.home / ".env").stat().st_mode & 0o077 == 0
    printed(machine, "leave")
    assert machine.status()["running"] is False


def test_a_token_that_cannot_work_is_explained(stack, machine):
    token = JoinToken.decode(stack.join_token)
    port, password = token.url.rpartition(":")[2], token.url.partition("@")[0].rpartition(":")[2]
    cases = {
        stack.join_token[:-40]: "only a part",
        printed(stack, "cluster", "token", "--hours", "0")["token"]: "expired",
        printed(stack, "cluster", "token", "--role", "operator")["token"]: "--role executor",
        stack.join_token.replace(f"plj{PROTOCOL}", f"plj{PROTOCOL + 1}", 1): "upgrade planloop on this machine",
        token.model_copy(update={"url": token.url.replace(password, "wrong")}).encode(): "revoked",
        token.model_copy(update={"url": token.url.replace(f":{port}", f":{free_port()}")}).encode(): "firewall",
        token.url: "not trusted",
    }
    for given, remedy in cases.items():
        refused = machine.cli("join", given, "--detach")
        assert refused.returncode and remedy in refused.stderr and password not in refused.stderr
    assert not (machine.home / ".env").exists()


async def test_the_server_ends_a_token_whatever_its_holder_claims(stack, machine):
    token = JoinToken.decode(printed(stack, "cluster", "token", "--hours", 2 / 3600)["token"])
    await asyncio.sleep((token.expires - datetime.now(UTC)).total_seconds())
    prolonged = token.model_copy(update={"expires": token.expires + timedelta(days=1)})
    assert "expired" in machine.cli("join", prolonged.encode(), "--detach").stderr


def test_a_ledger_of_another_protocol_is_named():
    beat = Heartbeat(id="a", service="ledger", node="old", pid=1, protocol=PROTOCOL - 1, version="0.0.1")
    with pytest.raises(PlanloopError, match=r"0\.0\.1 on old .* upgrade it on old"):
        beat.require_same_protocol()


def test_the_plain_nats_example_takes_a_publishers_address(stack):
    url = printed(stack, "cluster", "login", "example", "--any-autonomy")["nats_url"]
    example = Path(__file__).parents[3] / "examples" / "publish_goal.py"
    done = subprocess.run([sys.executable, example, url], capture_output=True, timeout=60)
    assert done.stdout.endswith(b"The orders come to 42.\n"), done.stderr


async def test_a_publisher_submits_and_hears_replies_but_cannot_approve(stack, client):
    url = printed(stack, "cluster", "login", "shop")["nats_url"]
    async with logged_in(url) as (plain, refusals):
        replies = await plain.subscribe("planning.reply.shop")
        goal = {"goal": "Say it", "plan": {"steps": [step("a", "echo", text="x")]}, "reply_to": "planning.reply.shop"}
        await plain.jetstream().publish("planning.goal_submitted", json.dumps(goal).encode())
        task_id = json.loads((await replies.next_msg(30)).data)["subject"]
        task = await until(client, task_id, lambda task: task.requests)
        approval = {"id": "a", "task_id": task_id, "actor": "shop", "request_id": task.requests[0].id}
        await plain.publish("planning.ledger.command.approve", json.dumps(approval).encode())
        await plain.subscribe("_REPLY.>")
        await eventually(lambda: len(refusals) == 2)
    assert (await client.get(task_id)).status == "pending_approval"
    await client.cancel(task_id)


async def test_an_executor_cannot_forge_facts_approve_or_store_prompts(stack):
    owner = stack.status()["nats_url"]
    forbidden = ("planning.plan_completed", "planning.ledger.command.approve", "planning.ledger.record.put")
    forbidden += ("planning.work.plan", "planning.goal_submitted", "$JS.API.STREAM.DELETE.PLANLOOP_FACTS")
    async with logged_in(owner) as (watcher, _), logged_in(as_role(owner, "executor")) as (plain, refusals):
        heard = await watcher.subscribe("planning.task_cancelled")
        await watcher.flush()
        for subject in forbidden:
            await plain.publish(subject, b"{}")
        await plain.publish("planning.executors.executor.first.query.tools", b"{}", reply="planning.task_cancelled")
        await eventually(lambda: len(refusals) == len(forbidden))
        with pytest.raises(TimeoutError):
            await heard.next_msg(0.5)


def test_no_service_was_refused_anything_that_it_needs(stack):
    logs = {log.stem: log.read_text().lower() for log in (stack.home / "logs").glob("*.log") if log.stem != "nats"}
    assert "ledger" in logs and [name for name, text in logs.items() if "permissions violation" in text] == []
