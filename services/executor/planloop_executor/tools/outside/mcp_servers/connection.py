"""One run of an MCP server, or one session with it. This is the only module that imports the SDK, which is slow."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from threading import Thread
from typing import Any, TextIO, TypeVar

import anyio
import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import _otel
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from opentelemetry.trace import NoOpTracer

from planloop_contracts.base import PlanloopError
from planloop_executor.support.tls import tls_context
from planloop_executor.tools.outside.gate import Pass
from planloop_executor.tools.outside.mcp_servers.translation import Listed
from planloop_executor.tools.outside.proxy import Proxy
from planloop_runtime.outside_settings import McpServerConfig
from planloop_runtime.secrets.filling import Filler, target_of
from planloop_runtime.secrets.hiding import hide
from planloop_runtime.secrets.store import Secret

log = logging.getLogger("mcp_servers")
Result = TypeVar("Result")
_MAX_PAGES = 100
_INHERITED = ("LANG", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "PLANLOOP_STACK_MARK")
"""By the last, the supervisor finds what a killed executor left running."""

# The SDK's spans quote servers' errors, which can hold secrets, and its client logs each URL.
_otel._tracer = NoOpTracer()
logging.getLogger("httpx2").setLevel(logging.WARNING)


class Connection:
    """The SDK's client lives in a task of its own, so that nothing it raises or waits for reaches a step's."""

    def __init__(self, name: str, config: McpServerConfig, home: Path, proxy: Proxy, on_change: Callable[[], None]):
        self.holder = Pass(server=name)
        self.retired = False
        """It takes no further steps, and ends with its last request."""
        self._name = name
        self._config = config
        self._home = home
        self._on_change = on_change
        self._requests = 0
        self._last_words: deque[str] = deque(maxlen=5)
        self._listener: Thread | None = None
        self._scope = anyio.CancelScope()
        self._client: asyncio.Future[mcp.Client] = asyncio.Future()
        self._ended: asyncio.Future[str] = asyncio.Future()
        self.task = asyncio.create_task(self._run(proxy))

    @property
    def started(self) -> bool:
        return self._client.done()

    async def list_tools(self) -> list[Listed]:
        async def every_page(client: mcp.Client) -> list[Listed]:
            found, cursor = [], None
            for _ in range(_MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                found += [Listed(name=t.name, description=t.description, parameters=t.input_schema) for t in page.tools]
                if not (cursor := page.next_cursor):
                    break
            return found

        return await self._request(every_page, "start_timeout", "list its tools")

    async def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        result = await self._request(lambda client: client.call_tool(tool, arguments), "timeout", f"answer {tool}")
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    def retire(self) -> None:
        self.retired = True
        if not self._requests:
            self.end("was stopped")

    def end(self, cause: str) -> None:
        self.retired = True
        self._scope.cancel()
        if not self._ended.done():
            self._ended.set_result(cause)

    async def _request(self, send: Callable[[mcp.Client], Awaitable[Result]], setting: str, what: str) -> Result:
        async def once_started() -> Result:
            return await send(await asyncio.shield(self._client))

        seconds, request = getattr(self._config, setting), asyncio.create_task(once_started())
        self._requests += 1
        self.holder.refusal = None
        try:
            ends: list[asyncio.Future[Any]] = [request, self._ended]
            await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if request.done():
                if (error := request.exception()) is None:
                    return request.result()
                if isinstance(error, ConnectionClosedError):
                    self.end("closed the connection")
                elif not self._ended.done():
                    raise await self._failure(f"could not {what}: {_cause(error)}")
            late = f"did not {what if self.started else 'start'} within {seconds:g} s (its setting `{setting}`)"
            raise await self._failure(self._ended.result() if self._ended.done() else late)
        finally:
            self._requests -= 1
            # One that left a request unanswered may be stuck, whoever gave up on it.
            if request.cancel() or self.retired:
                self.retire()

    async def _failure(self, cause: str) -> PlanloopError:
        if self._ended.done() and self._listener:
            await asyncio.to_thread(self._listener.join, 1)
        said = f"; it last said: {' | '.join(self._last_words)}" if self._last_words else ""
        refusal = f" ({self.holder.refusal.message})" if self.holder.refusal else ""
        return PlanloopError("mcp_failed", hide(f"the MCP server {self._name} {cause}{refusal}{said}")[:2000])

    async def _run(self, proxy: Proxy) -> None:
        try:
            with self._scope, proxy.url_for(self.holder) as proxy_url:
                async with AsyncExitStack() as held:
                    transport = await self._transport(proxy_url, held)
                    client = mcp.Client(transport, cache=None, message_handler=self._hear)
                    self._client.set_result(await held.enter_async_context(client))
                    await self._listen_for_changes(client)
                    await anyio.sleep_forever()
        except Exception as error:
            self.end(f"{'failed' if self.started else 'did not start'}: {_cause(error)}")
        finally:
            self.end("was stopped")

    async def _transport(self, proxy_url: str, held: AsyncExitStack) -> Any:
        config, secrets = self._config, Filler(self._home)
        if config.url:
            url, headers = secrets.fill(config.url), {name: secrets.fill(text) for name, text in config.headers.items()}
            secrets.check_destinations([url])
            self.holder.service = target_of(url)
            http = httpx2.AsyncClient(
                proxy=proxy_url, headers=headers, verify=tls_context(), timeout=None, trust_env=False
            )
            return streamable_http_client(url, http_client=await held.enter_async_context(http))
        variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        variables |= {name: secrets.fill(text) for name, text in config.env.items()}
        for name, value in {"http": proxy_url, "https": proxy_url, "all": proxy_url, "no": ""}.items():
            variables[f"{name}_proxy"] = variables[f"{name.upper()}_PROXY"] = value
        if bound := [secret for secret in secrets.used.values() if secret.hosts]:
            hosts = tuple(host for secret in bound for host in secret.hosts)
            self.holder.secrets = [Secret(" or ".join(secret.name for secret in bound), "", hosts)]
        command, *args = (_expanded(text) for text in (config.command or "", *config.args))
        parameters = mcp.StdioServerParameters(
            command=command,
            args=args,
            env={"NODE_USE_ENV_PROXY": "1"} | variables,
            cwd=self._home / _expanded(config.cwd or "."),
        )
        return stdio_client(parameters, held.enter_context(self._error_pipe()))

    def _error_pipe(self) -> TextIO:
        def listen(descriptor: int) -> None:
            with os.fdopen(descriptor, encoding="utf-8", errors="replace") as pipe:
                while line := pipe.readline(65536):
                    if said := hide(line).strip()[:300]:
                        self._last_words.append(said)
                        log.info("%s: %s", self._name, said)

        read_end, write_end = os.pipe()
        self._listener = Thread(target=listen, args=(read_end,), daemon=True)
        self._listener.start()
        return os.fdopen(write_end, "w")

    async def _hear(self, message: object) -> None:
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            self._on_change()

    async def _listen_for_changes(self, client: mcp.Client) -> None:
        """Newer servers tell of changes only when asked to. Older ones refuse this, and tell unasked."""
        with suppress(MCPError, RuntimeError):
            async with client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._on_change()


def _expanded(text: str) -> str:
    return str(Path(text).expanduser()) if text.startswith("~/") else text


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
