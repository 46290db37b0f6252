"""A stack of their own for the tests that kill its processes."""

import pytest

from tests.e2e.crashes.harness import LEASE_SECONDS, OWN_TOOLS, Gates
from tests.support.running import own_executor
from tests.support.stack import Stack


@pytest.fixture(scope="session")
def stack(tmp_path_factory, model_server):
    config = {
        "executors": [{"backend": "openai", "url": model_server.url}],
        "lease_seconds": LEASE_SECONDS,
        "max_active_tasks": 5,
    }
    with Stack(tmp_path_factory.mktemp("crashes"), config) as running:
        yield running


@pytest.fixture(scope="module")
def executor(stack):
    with own_executor(stack, OWN_TOOLS) as process:
        yield process


@pytest.fixture
def gates(tmp_path):
    return Gates(tmp_path)
