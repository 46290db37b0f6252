"""What a real Prometheus and an OTLP receiver get from a running stack."""

import json

import httpx
import pytest
from ruamel.yaml import YAML

from tests.support import real_servers
from tests.support.deployment import DEPLOY, program
from tests.support.running import eventually, goal_with, step

FOLDER = DEPLOY / "observability"


async def work(client):
    task = await client.run(goal_with(step("greet", "ask", prompt="Greet Ada"), autonomy=2))
    await client.approve(task.requests[0])
    return await client.wait(task.id)


@pytest.fixture
def prometheus():
    return program("prometheus")


async def test_each_query_of_the_dashboards_returns_data(stack, client, model, prometheus, tmp_path):
    config = YAML().load(FOLDER / "prometheus.yaml")
    (job,) = config["scrape_configs"]
    job["static_configs"], job["dns_sd_configs"] = [{"targets": [f"127.0.0.1:{stack.settings.health_port}"]}], []
    config |= {"global": {"scrape_interval": "200ms"}, "rule_files": [str(FOLDER / "alerts.yaml")]}
    (tmp_path / "prometheus.yaml").write_text(json.dumps(config))
    panels = [panel for file in FOLDER.glob("dashboards/*.json") for panel in json.loads(file.read_text())["panels"]]
    queries = [t["expr"].replace("$__rate_interval", "1m") for p in panels for t in p["targets"] if "expr" in t]
    # An alert's own condition is false on a healthy stack, so its measure is asked for alone.
    rules = YAML().load(FOLDER / "alerts.yaml")["groups"][0]["rules"]
    queries += [rule["expr"].rpartition(" > ")[0].replace('!~"|cancelled"', '=""') for rule in rules[1:]]
    url = f"http://127.0.0.1:{real_servers.free_port()}"
    command = [prometheus, f"--config.file={tmp_path}/prometheus.yaml", f"--storage.tsdb.path={tmp_path}/db"]

    def values(query):
        found = httpx.get(f"{url}/api/v1/query", params={"query": query}, trust_env=False).raise_for_status().json()
        return [series["value"][1] for series in found["data"]["result"] if series["value"][1] != "NaN"]

    async def all_answer():
        await work(client)
        queries[:] = [query for query in queries if not values(query)]
        return not queries

    assert len(queries) > 20
    with real_servers.serving([*command, f"--web.listen-address={url[7:]}"], {}, tmp_path, f"{url}/-/ready"):
        await eventually(all_answer)
        assert values(rules[0]["expr"]) == []


async def test_a_trace_tells_waiting_from_work_and_holds_prompts_on_request(client, model, collector):
    task = await work(client)
    wanted = {"invoke_workflow planloop", "wait for approval", "wait in the queue", "execute_tool ask", "task"}

    def spans():
        found = {span.name: span for span in collector.spans if span.trace_id == task.trace_id}
        return found if wanted | {"wait for a model slot"} <= found.keys() else None

    found = await eventually(spans)
    assert found["wait for approval"].end <= found["execute_tool ask"].start < found["task"].end
    (chat,) = [span for name, span in found.items() if name.startswith("chat ")]
    assert "Greet Ada" in chat.attributes["gen_ai.input.messages"]


async def test_json_logs_name_the_trace(stack, client):
    task = await client.run(goal_with(step("read", "read_file", path="absent.txt")))
    lines = map(json.loads, (stack.home / "logs" / "executor-tools.log").read_text().splitlines())
    (line,) = [line for line in lines if line.get("trace_id") == task.trace_id]
    assert (line["service"], line["node"]) == ("executor-tools", "first") and "file_not_found" in line["message"]


def test_the_ledger_says_that_it_is_alive_and_ready(stack):
    with httpx.Client(base_url=f"http://127.0.0.1:{stack.settings.health_port}", trust_env=False) as http:
        assert [http.get(path).text for path in ("/health", "/ready")] == ["alive", "ready"]
