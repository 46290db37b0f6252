"""What every kind of sandbox must do. `SANDBOXES=podman scripts/test THIS_FILE` holds a real engine to it."""

import asyncio
import json
import os
import socket
import sys
from functools import partial

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.code.python import python
from planloop_executor.tools.code.shell import shell
from tests.support import container_engine
from tests.support.steps import call, make_step


@pytest.fixture(params=os.environ.get("SANDBOXES", "bubblewrap stand-in").split())
def step_with(request, tmp_path, monkeypatch):
    if request.param != "stand-in":
        return partial(make_step, tmp_path, sandbox=request.param)
    (docker := tmp_path / "bin" / "docker").parent.mkdir()
    docker.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -P "{container_engine.__file__}" "$@"\n')
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", f"{docker.parent}{os.pathsep}{os.environ['PATH']}")
    return partial(make_step, tmp_path, sandbox="docker")


async def test_code_reads_the_workspace_and_its_changes_come_back(step_with):
    step = step_with({"in.txt": "ä", "old.txt": "x"})
    code = "import os\nos.remove('old.txt')\nopen('out.txt', 'w').write(open('in.txt').read() * 2)\nprint({{n}})"
    assert await call(python, step, {"n": "'); 1"}, code=code) == b"'); 1"
    assert await call(shell, step, command="cat out.txt; chmod +x out.txt") == "ää".encode()
    changes = step.files.changes()
    assert (changes.keys(), changes["old.txt"], changes["out.txt"].mode) == ({"old.txt", "out.txt"}, None, 0o755)


async def test_a_failed_command_gives_its_status_and_words_and_changes_nothing(step_with):
    step = step_with()
    with pytest.raises(PlanloopError, match=r"(?s)3.*went wrong") as raised:
        await call(shell, step, command="touch made; echo went wrong >&2; exit 3")
    assert (raised.value.code, step.files.changes()) == ("shell_error", {})
    assert await call(shell, step, command="echo no >&2; false", may_fail=True) == b"no\nExit status 1"


async def test_a_reference_is_a_value_in_any_quotes(step_with):
    step, value = step_with(), "a b'; touch one; \"$(touch two)`touch three`"
    command = "printf '%s\\n' {{v}} \"{{v}}\" '{{v}}'\ncat <<END\n{{v}}\nEND"
    assert (await call(shell, step, {"v": value}, command=command)).decode().split("\n") == [value] * 4
    assert step.files.changes() == {}


async def test_the_host_its_variables_and_its_network_are_out_of_reach(step_with, tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    (tmp_path / "host.txt").write_text("host")
    with socket.create_server(("127.0.0.1", 0)) as server:
        probes = [
            f"os.path.exists('{tmp_path}/host.txt')",
            "'HOST_ONLY' in os.environ",
            f"socket.socket().connect_ex({server.getsockname()}) == 0",
            "os.access('/usr', os.W_OK)",
        ]
        code = f"import json, os, socket\nprint(json.dumps([{', '.join(probes)}]))"
        assert json.loads(await call(python, step_with(), code=code)) == [False] * 4


@pytest.mark.parametrize(
    ("command", "settings", "named"),
    [
        ("yes", {"max_result_bytes": 5000}, "max_result_bytes"),
        ("exec head -c 99999 /dev/zero >big", {"max_workspace_bytes": 1000}, "max_workspace_bytes"),
        ("touch a b c d", {"max_workspace_files": 3}, "max_workspace_files"),
        ("while :; do :; done", {"sandbox_cpu_seconds": 1}, "sandbox_cpu_seconds"),
    ],
)
async def test_a_limit_ends_a_command_and_is_named(step_with, command, settings, named):
    with pytest.raises(PlanloopError, match=named):
        await call(shell, step_with(**settings), command=command)


async def test_memory_is_limited(step_with):
    with pytest.raises(PlanloopError, match="sandbox_memory_mib"):
        await call(python, step_with(sandbox_memory_mib=100), code="x = b'x' * 500_000_000")


async def test_a_cancel_ends_a_command_that_would_go_on(step_with):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(call(shell, step_with(), command="trap '' TERM; sleep 600 & sleep 600"), 0.5)


async def test_a_host_folder_is_lent_read_only_and_only_if_the_node_lists_it(step_with, tmp_path):
    (lent := tmp_path / "lent").mkdir()
    (lent / "data").write_text("lent")
    files, command = {"planloop.yaml": f"folders: [{lent}]\nvariables: {{MODE: 2}}"}, f"cd {lent}; cat data; echo $MODE"
    with pytest.raises(PlanloopError, match="sandbox_folders"):
        await call(shell, step_with(files), command=command)
    step = step_with(files, sandbox_folders=[lent])
    assert await call(shell, step, command=f"{command}; ! touch new 2>/dev/null") == b"lent2"
