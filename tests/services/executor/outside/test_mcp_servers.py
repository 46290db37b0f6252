import asyncio
import logging
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import violation
from planloop_executor.tools.outside.mcp_servers.server import McpServer
from planloop_executor.tools.outside.mcp_servers.translation import result_of, tool_name, usable_schema
from planloop_runtime.outside_settings import McpServerConfig
from planloop_runtime.secrets.store import set_secret
from tests.support.running import eventually
from tests.support.sites import LISTED, OURS, UNLISTED, Site
from tests.support.steps import call, make_step

SCRIPT = str(Path("tests/support/mcp_server.py").absolute())
STDIO = {"command": sys.executable, "args": ["-P", SCRIPT]}
name_of = partial(tool_name, "srv", servers=["srv"], built_in=[])


@asynccontextmanager
async def serving(outside, **config):
    tools = await outside(mcp_servers={"srv": McpServerConfig(**config)})
    set_secret(tools.home, "key", "open-sesame")
    server = McpServer("srv", tools.step.settings, tools.proxy, name_of, lambda: None)
    server.named = lambda: {tool.spec.name: tool for tool in server.tools}
    server.use = lambda tool, results=None, **args: call(server.named()[name_of(tool)], tools.step, results, **args)
    following = asyncio.create_task(server.follow_forever())
    try:
        await server.known.wait()
        yield server
    finally:
        following.cancel()
        await asyncio.wait([following])


async def test_a_stdio_server_is_used_changed_and_started_again(outside, site, caplog):
    caplog.set_level(logging.INFO)
    site.pages["/"] = "a page"
    async with serving(outside, **STDIO, env={"KEY": "{{secrets.key}}"}, harmless=["process.*"]) as server:
        add, harmless = server.named()["srv_add"].spec, server.named()[name_of("process.id")].spec
        assert (add.effects, add.repeatable, add.secrets, harmless.effects) == ("outside", False, ["key"], "none")
        assert await server.use("add", {"a": "[1, 2]"}, numbers="{{a}}", label=7) == b"73"

        assert await server.use("key") == b"[secret key]"
        with pytest.raises(PlanloopError, match=r"not with \[secret key\]"):
            await server.use("key", fail=True)
        await eventually(lambda: "my key is [secret key]" in caplog.text)
        assert "open-sesame" not in caplog.text

        with Site({"/": "private"}, UNLISTED) as inner:
            assert await server.use("get", url=site.url) == b"a page"
            assert b"private address" in await server.use("get", url=inner.url) and not inner.visits
        assert "server=srv task=task step=step GET" in caplog.text

        await server.use("swap")
        await eventually(lambda: "srv_fresh" in server.named())
        assert server.named()["srv_swap"].spec.refusal == "the MCP server srv no longer has the tool swap"
        assert await server.use("fresh") == b"new"

        with pytest.raises(PlanloopError, match=r"srv closed the connection.*out of luck"):
            await server.use("die")
        os.kill(second := int(await server.use("process.id")), signal.SIGKILL)
        await eventually(lambda: not psutil.pid_exists(second))
        last = int(await server.use("process.id"))
    assert last != second and not psutil.pid_exists(last)

    async with serving(outside, command="./no-such-program") as server:
        with pytest.raises(PlanloopError, match=r"srv did not start.*no-such-program"):
            await server.use("add", numbers=[1])


async def test_an_http_server_gets_its_headers_and_may_hang_or_go_away(outside):
    with subprocess.Popen([sys.executable, "-P", SCRIPT, "http"], stdout=subprocess.PIPE, text=True) as process:
        OURS.add(address := (LISTED, int(process.stdout.readline())))
        try:
            url = "http://{}:{}/mcp".format(*address)
            async with serving(outside, url=url, headers={"X-Key": "{{secrets.key}}"}) as server:
                assert await server.use("key") == b"[secret key]"
                with pytest.MonkeyPatch.context() as patch, pytest.raises(PlanloopError, match=r"hang within 0\.2 s"):
                    patch.setitem(server._config.__dict__, "timeout", 0.2)
                    await server.use("hang")
                assert await server.use("add", numbers=[1, 2]) == b"3"
                OURS.discard(address)
                process.kill()
                process.wait()
                with pytest.raises(PlanloopError, match=r"cannot connect to 127\.0\.0\.1"):
                    await server.use("add", numbers=[1, 2])
        finally:
            OURS.discard(address)
            process.kill()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"args": ["-c", "import sys; sys.stdin.read()"], "start_timeout": 0.2}, "did not start within 0.2 s"),
        ({"args": ["-c", "print('hello'); raise SystemExit('no licence')"]}, "no licence"),
        ({"env": {"KEY": "{{secrets.absent}}"}}, "no secret absent"),
    ],
)
async def test_a_server_that_never_starts_says_why(outside, config, cause):
    async with serving(outside, **STDIO | config) as server:
        assert cause in server.problem and server.tools == []


def test_names_are_valid_and_never_clash():
    servers = ["a", "a_b", "read"]
    pairs = [("a", "b_c"), ("a_b", "c"), ("a", "x.y"), ("a", "x_y"), ("a", "x y"), ("read", "file"), ("a", "é" * 99)]
    names = [tool_name(*pair, servers, ["read_file"]) for pair in pairs]
    assert len({*names, "read_file"}) == len(pairs) + 1 and (names[1], names[3]) == ("a_b_c", "a_x_y")
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in names)


@pytest.mark.parametrize("odd", [True, {"type": "text"}, {"$ref": "#/definitions/x"}, {"$ref": "#/$defs/absent"}])
def test_a_schema_that_cannot_be_used_still_names_the_arguments(odd):
    schema = usable_schema({"properties": {"a": odd}, "required": ["b"], "definitions": {"x": {}}})
    assert list(schema["properties"]) == ["a", "b"] and violation({"a": 1, "b": 2}, schema) is None


def test_an_image_alone_is_its_bytes_and_beside_text_a_warning(tmp_path):
    step, image = make_step(tmp_path), {"type": "image", "data": "AAE="}
    assert result_of({"content": [image]}, "t", step) == b"\0\1" and not step.warnings
    assert result_of({"content": [image, {"type": "text", "text": "A cat"}]}, "t", step) == "A cat" and step.warnings
