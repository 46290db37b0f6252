"""One configured MCP server: its tools as they change, and a live connection for each step."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue, TypeAdapter

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_contracts.tools import ToolSpec
from planloop_executor.tools.outside.mcp_servers.translation import Listed, arguments_for, result_of, usable_schema
from planloop_executor.tools.outside.proxy import Proxy
from planloop_runtime.disk import write_private
from planloop_runtime.secrets.hiding import hide
from planloop_runtime.settings import Settings
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool

if TYPE_CHECKING:
    from planloop_executor.tools.outside.mcp_servers.connection import Connection

log = logging.getLogger("mcp_servers")
_Listing = TypeAdapter(list[Listed])
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 300
_DESCRIPTION_CHARACTERS = 1000


class McpServer:
    def __init__(
        self, name: str, settings: Settings, proxy: Proxy, name_of: Callable[[str], str], on_news: Callable[[], None]
    ) -> None:
        self.pool = f"mcp-{digest_of(f'{settings.node} {name}'.encode())[:8]}"
        self.tools: list[Tool] = []
        self.problem: str | None = None
        self.known = asyncio.Event()
        """Set once it has been tried, by this process or an earlier one."""
        self._name = name
        self._config = settings.mcp_servers[name]
        self._home = settings.home
        self._proxy = proxy
        self._name_of = name_of
        self._on_news = on_news
        self._changed = asyncio.Event()
        self._connections: list[Connection] = []
        self._listed: dict[str, Listed] = {}
        # With its last list, a server that is slow or broken today still has tools, whose steps can tell the cause.
        self._kept = settings.home / "mcp" / f"{name}.json"
        with suppress(OSError, ValueError):
            self._adopt(_Listing.validate_json(self._kept.read_bytes()))

    async def follow_forever(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        try:
            while True:
                self._changed.clear()
                with suppress(PlanloopError):
                    await self._answering_connection()
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause if self.problem else _LONGEST_PAUSE_SECONDS):
                        await self._changed.wait()
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS) if self.problem else _FIRST_PAUSE_SECONDS
        finally:
            for connection in self._connections:
                connection.end("was stopped")
            await asyncio.gather(*(connection.task for connection in self._connections))

    async def _call(self, tool: str, step: StepContext, arguments: dict[str, Any]) -> JsonValue | bytes:
        connection = await self._answering_connection()
        if self._listed[tool].withdrawn:
            raise PlanloopError("tool_refused", self._no_longer(tool))
        connection.holder.steps.append(who := f"{step.task_id}/{step.step_id}")
        try:
            return result_of(await connection.call(tool, arguments), self._name_of(tool), step)
        finally:
            connection.holder.steps.remove(who)

    async def _answering_connection(self) -> "Connection":
        """Listing its tools shows that it still lives, while starting it again can repeat nothing."""
        await asyncio.to_thread(import_module, f"{__package__}.connection")
        from planloop_executor.tools.outside.mcp_servers.connection import Connection

        tried = False
        while True:
            self._connections = [each for each in self._connections if not each.task.done()]
            if not self._connections or self._connections[-1].retired:
                self._connections.append(
                    Connection(self._name, self._config, self._home, self._proxy, self._changed.set)
                )
            connection = self._connections[-1]
            may_be_stale, tried = connection.started and not tried, True
            try:
                listed = await connection.list_tools()
            except PlanloopError as error:
                connection.retire()
                if may_be_stale:
                    continue
                self._learn(list(self._listed.values()), error.message)
                raise
            gone = {name: each.model_copy(update={"withdrawn": True}) for name, each in self._listed.items()}
            self._learn(list((gone | {each.name: each for each in listed}).values()), None)
            return connection

    def _learn(self, listing: list[Listed], problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("%s", problem)
        is_news = listing != list(self._listed.values()) or not self.known.is_set()
        if is_news:
            self._adopt(listing)
            with suppress(OSError):
                self._kept.parent.mkdir(mode=0o700, exist_ok=True)
                write_private(self._kept, hide(_Listing.dump_json(listing).decode()))
        if is_news or problem != self.problem:
            self.problem = problem
            self._on_news()

    def _adopt(self, listing: list[Listed]) -> None:
        self._listed = {each.name: each for each in listing}
        self.tools = [self._tool(each) for each in listing]
        self.known.set()

    def _tool(self, listed: Listed) -> Tool:
        config, name = self._config, self._name_of(listed.name)
        harmless, repeatable = (
            any(fnmatchcase(spelling, glob) for glob in globs for spelling in (listed.name, name))
            for globs in (config.harmless, config.repeatable)
        )
        told = Listed.model_validate_json(hide(listed.model_dump_json()))
        spec = ToolSpec(
            name=name,
            description=(told.description or told.name).strip()[:_DESCRIPTION_CHARACTERS],
            parameters=usable_schema(told.parameters),
            effects="none" if harmless else "outside",
            repeatable=harmless or repeatable,
            secrets=config.secrets,
            pool=self.pool,
            refusal=self._no_longer(listed.name) if listed.withdrawn else None,
        )
        values = partial(arguments_for, spec.parameters)
        return Tool(spec, partial(self._call, listed.name), values, meets_secrets=True, destination=config.url)

    def _no_longer(self, tool: str) -> str:
        return f"the MCP server {self._name} no longer has the tool {tool}"
