from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from planloop_executor.tools.outside.web import Web
from planloop_executor.tools.outside.wiring import web_tools
from planloop_runtime.secrets import hiding
from tests.support.sites import LISTED, Site, running_proxy
from tests.support.steps import call, make_step


@pytest.fixture(autouse=True)
def no_secrets_known(monkeypatch):
    monkeypatch.setattr(hiding, "_known", {})


@pytest.fixture
def site():
    with Site() as running:
        yield running


@pytest.fixture
async def outside(tmp_path):
    """Starts a proxy with these settings, and gives it with a step and the web tools."""
    async with AsyncExitStack() as held:

        async def start(resolver=None, variables=None, **settings):
            step = make_step(tmp_path, **{"egress_private": [LISTED], "egress_per_minute": 60_000} | settings)
            proxy = await held.enter_async_context(running_proxy(step.settings, resolver, variables))
            tools = {tool.spec.name: tool for tool in web_tools(Web(proxy), step.settings)}

            async def use(name, results=None, **args):
                step.secrets = []
                return await call(tools[name], step, results, **args)

            return SimpleNamespace(step=step, proxy=proxy, tools=tools, use=use, home=step.settings.home)

        yield start
