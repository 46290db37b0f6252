import pytest

from planloop_runtime.sandbox.parser import Parser


@pytest.fixture(autouse=True)
def parse_in_this_process(monkeypatch):
    """These tests are of the planner's logic, and a process for each would take most of their time."""

    async def call(_parser, _name, function, *args):
        return function(*args)

    monkeypatch.setattr(Parser, "call", call)
