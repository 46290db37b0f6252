"""One real stack, with a scripted model and a collector of spans, for the tests that break nothing."""

import pytest

from planloop import connect
from tests.support.collector import Collector
from tests.support.connections import recorder_variables
from tests.support.scripted_model import ScriptedModel
from tests.support.sites import LISTED, Site
from tests.support.stack import Stack


@pytest.fixture(scope="session")
def model_server():
    with ScriptedModel(lambda _: "A reply.") as server:
        yield server


@pytest.fixture(scope="session")
def collector():
    with Collector() as running:
        yield running


@pytest.fixture(scope="session")
def package_index():
    with Site() as running:
        yield running


@pytest.fixture(scope="session")
def stack(tmp_path_factory, model_server, collector, package_index):
    config = {
        "executors": [{"backend": "openai", "url": model_server.url, "price_per_million_tokens": 1000}],
        "protected": ["secrets/"],
        "egress_allow": [f"{LISTED}:{package_index.port}"],
        "egress_private": [f"{LISTED}:{package_index.port}"],
        "trust_after": 2,
        "memory": ["remembering-*", "farm", "elsewhere"],
        "audit_cron": "off",
        "notify_command": "cat >> notified.jsonl",
        "max_result_bytes": 1_000_000,
        "max_workspace_files": 50,
    }
    shared = Stack(tmp_path_factory.mktemp("home"), config)
    shared.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.url
    shared.env |= recorder_variables(shared.home)
    with shared:
        yield shared


@pytest.fixture
def model(model_server, stack):
    model_server.reply = lambda _: "A reply."
    model_server.requests.clear()
    model_server.disconnected.clear()
    return model_server


@pytest.fixture
async def client(stack):
    async with connect(stack.home) as connected:
        yield connected
