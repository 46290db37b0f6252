"""Starts the proxy, and offers the outside tools that the settings call for."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from planloop_contracts.files import digest_of
from planloop_contracts.references import secrets_in
from planloop_executor.tools.outside.dialling import Dialler
from planloop_executor.tools.outside.gate import Gate
from planloop_executor.tools.outside.github import github_tools
from planloop_executor.tools.outside.github_api import api_url
from planloop_executor.tools.outside.mcp_servers.server import McpServer
from planloop_executor.tools.outside.mcp_servers.translation import tool_name
from planloop_executor.tools.outside.pages import page_tools
from planloop_executor.tools.outside.proxy import Proxy
from planloop_executor.tools.outside.search import BRAVE_URL, search_tools
from planloop_executor.tools.outside.web import Web
from planloop_runtime.egress import publish_proxy
from planloop_runtime.service import Service
from planloop_runtime.settings import Settings
from planloop_runtime.worker.steps import StepRunner
from planloop_runtime.worker.tool import Tool

log = logging.getLogger(__name__)
_WEB_SLOTS, _MCP_SLOTS = 16, 8
_FIRST_LISTING_SECONDS = 15
_WEB_TOOLS = ("fetch_page", "http", "web_search", "github_read", "github_create")
"""Reserved even where they are not configured, so that an MCP tool's name does not depend on the settings."""


def web_tools(web: Web, settings: Settings) -> list[Tool]:
    groups = [
        (page_tools(web), None, None),
        (search_tools(web, settings), settings.searxng_url or BRAVE_URL, settings.searxng_url or settings.brave_key),
        (github_tools(web, settings), api_url(settings), settings.github_token),
    ]
    # Each node has its own lists and secrets, but those that offer the same tools share the work.
    names = " ".join(tool.spec.name for tools, *_ in groups for tool in tools)
    pool = f"web-{digest_of(names.encode())[:8]}"
    return [
        replace(
            tool,
            spec=tool.spec.model_copy(
                update={
                    "pool": pool,
                    "secrets": secrets_in(key),
                    "only_reads": tool.spec.repeatable,
                }
            ),
            destination=destination,
        )
        for tools, destination, key in groups
        for tool in tools
    ]


class Outside:
    def __init__(self, service: Service, runner: StepRunner) -> None:
        """The runner must have been started."""
        settings = service.settings
        self.proxy = Proxy(Dialler(Gate(settings)))
        self._service = service
        self._runner = runner
        self._other_warnings = service.heartbeat.warnings
        self._news = asyncio.Event()
        runner.offer(tools := web_tools(Web(self.proxy), settings))
        runner.open_pool(tools[0].spec.pool or "", _WEB_SLOTS)
        built_in = {*_WEB_TOOLS, *(spec.name for spec in service.heartbeat.tools)}
        self._servers = [self._server(name, built_in) for name in settings.mcp_servers]
        for server in self._servers:
            runner.open_pool(server.pool, _MCP_SLOTS)

    def start(self) -> None:
        self._service.ready = False
        self._service.keep_running(self._run)

    def _server(self, name: str, built_in: Collection[str]) -> McpServer:
        settings = self._service.settings
        name_of = partial(tool_name, name, servers=settings.mcp_servers, built_in=built_in)
        return McpServer(name, settings, self.proxy, name_of, self._news.set)

    async def _run(self) -> None:
        async with self.proxy.listening(), asyncio.TaskGroup() as following:
            try:
                publish_proxy(self._service.settings.home, self.proxy.port, self.proxy.key)
            except OSError as error:
                log.warning("your own tools cannot find the egress proxy: %s", error)
            for server in self._servers:
                following.create_task(server.follow_forever())
            # Else the goal that started the stack would be planned without the tools of a newly configured server.
            with suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_LISTING_SECONDS):
                    for server in self._servers:
                        await server.known.wait()
            self._service.ready = True
            while True:
                self._news.clear()
                self._runner.offer([tool for server in self._servers for tool in server.tools])
                problems = [server.problem for server in self._servers if server.problem]
                self._service.describe(warnings=[*self._other_warnings, *problems])
                await self._service.announce()
                await self._news.wait()
