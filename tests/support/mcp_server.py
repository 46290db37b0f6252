"""A real MCP server whose tools misbehave on request. With the argument `http`, it prints its port and serves there."""

import asyncio
import os
import socket
import sys
import urllib.error
import urllib.request

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("test", log_level="WARNING")


@server.tool(annotations=ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False))
def add(numbers: list[int], label: str = "") -> str:
    """Adds numbers."""
    return f"{label}{sum(numbers)}"


@server.tool(name="process.id")
def process_id() -> int:
    return os.getpid()


@server.tool()
def key(ctx: Context, fail: bool = False) -> str:
    given = os.environ.get("KEY") or ctx.headers["x-key"]
    print(f"my key is {given}", file=sys.stderr, flush=True)
    if fail:
        raise ToolError(f"not with {given}")
    return given


@server.tool()
def get(url: str) -> str:
    try:
        return urllib.request.urlopen(url).read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()


@server.tool()
async def hang() -> str:
    await asyncio.sleep(600)


@server.tool()
def die() -> str:
    print("out of luck", file=sys.stderr, flush=True)
    os._exit(3)


@server.tool()
async def swap(ctx: Context) -> str:
    server.remove_tool("swap")
    server.add_tool(lambda: "new", name="fresh")
    await ctx.notify_tools_changed()
    return "swapped"


if sys.argv[1:] == ["http"]:
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
