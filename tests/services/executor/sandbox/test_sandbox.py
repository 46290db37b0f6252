import asyncio
import json
import os
import socket
import sys
import tempfile
import uuid

import psutil
import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.code.python import python
from planloop_executor.tools.tables.sql import sql
from planloop_runtime.sandbox import bubblewrap
from tests.support.steps import call, make_step


@pytest.fixture(autouse=True)
def leaves_no_folder(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    yield
    assert list(temporary.iterdir()) == []


@pytest.fixture
def no_bubblewrap(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    bubblewrap._probe.cache_clear()
    yield
    bubblewrap._probe.cache_clear()


def running(token):
    return [process for process in psutil.process_iter(["cmdline"]) if token in (process.info["cmdline"] or [])]


def spawning(token):
    """Code that starts a process in a session of its own."""
    command = f"[sys.executable, '-S', '-c', 'import time; time.sleep(60)', '{token}']"
    return f"import subprocess, sys, time\nsubprocess.Popen({command}, start_new_session=True)\n"


async def test_the_host_is_out_of_sight(tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    (tmp_path / "host.txt").write_text("host")
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"""
import json, os, socket
print(json.dumps([
    [path for path in {[str(tmp_path / "host.txt"), __file__, "/etc/passwd"]} if os.path.exists(path)],
    "HOST_ONLY" in os.environ or "HOST_ONLY" in open("/proc/1/environ").read(),
    socket.socket().connect_ex({server.getsockname()}) == 0,
    int(open("/proc/self/status").read().split("CapEff:")[1].split()[0], 16),
    [path for path in ["/", "/dev", os.path.dirname(os.__file__)] if os.access(path, os.W_OK)],
    os.getpid(),
]))
"""
        assert json.loads(await call(python, make_step(tmp_path), code=code)) == [[], False, False, 0, [], 2]


async def test_links_are_not_followed(tmp_path):
    (tmp_path / "host.txt").write_text("host")
    step = make_step(tmp_path)
    code = f"import os; os.symlink('{tmp_path}/host.txt', 'a'); os.symlink('{tmp_path}', 'b'); os.mkfifo('c')"
    await call(python, step, code=code)
    assert step.files.changes() == {}
    assert "'a', 'b', 'c'" in step.warnings[0]
    assert (tmp_path / "host.txt").read_text() == "host"


FORKS = "import os, time\nfor _ in range(3):\n    if not os.fork(): x = b'x' * 50_000_000; break\ntime.sleep(30)"
FILES = "import time\nfor n in range(50): open(str(n), 'w').write('x' * 900)\n"


@pytest.mark.parametrize(
    ("code", "settings", "error", "named"),
    [
        ("x = b'x' * 500_000_000", {"sandbox_memory_mib": 100}, "out_of_memory", "sandbox_memory_mib"),
        (FORKS, {"sandbox_memory_mib": 100}, "out_of_memory", "sandbox_memory_mib"),
        ("while True: print('x' * 999)", {"max_result_bytes": 5000}, "limit_exceeded", "max_result_bytes"),
        ("open('a', 'w').write('x' * 99999)", {"max_workspace_bytes": 1000}, "limit_exceeded", "max_workspace_bytes"),
        (FILES, {"max_workspace_files": 10}, "limit_exceeded", "max_workspace_files"),
        (FILES + "time.sleep(30)", {"max_workspace_bytes": 1000}, "limit_exceeded", "max_workspace_bytes"),
        ("open('/tmp/a', 'wb').write(bytes(30_000_000))", {"sandbox_memory_mib": 100}, "limit_exceeded", "/tmp"),
        ("import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')", {}, "limit_exceeded", "deep"),
    ],
)
async def test_limits_are_named(tmp_path, code, settings, error, named):
    with pytest.raises(PlanloopError, match=named) as raised:
        await call(python, make_step(tmp_path, **settings), code=code)
    assert raised.value.code == error


async def test_cancelling_ends_every_process(tmp_path):
    token = uuid.uuid4().hex
    task = asyncio.create_task(call(python, make_step(tmp_path), code=spawning(token) + "time.sleep(60)"))
    while not running(token) and not task.done():
        await asyncio.sleep(0.02)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert running(token) == []


@pytest.mark.parametrize("delay", [0, 0.002, 0.005, 0.01, 0.02])
async def test_cancelling_during_the_start_leaves_nothing(tmp_path, delay):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(call(python, make_step(tmp_path), code="import time; time.sleep(60)"), delay)
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(tmp_path) in " ".join(p.info["cmdline"] or [])]


async def test_no_process_outlives_its_step(tmp_path):
    token = uuid.uuid4().hex
    assert await call(python, make_step(tmp_path), code=spawning(token) + "print('done')") == b"done"
    assert running(token) == []


async def test_the_sandbox_dies_with_its_executor(tmp_path):
    token = uuid.uuid4().hex
    executor = await asyncio.create_subprocess_exec(
        sys.executable,
        "-c",
        "import asyncio, pathlib, sys\n"
        "from planloop_executor.tools.code.python import python\n"
        "from tests.support.steps import call, make_step\n"
        "asyncio.run(call(python, make_step(pathlib.Path(sys.argv[1])), code=sys.argv[2]))",
        str(tmp_path),
        spawning(token) + "time.sleep(60)",
        env={"TMPDIR": str(tmp_path), "PATH": os.environ["PATH"], "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    while not running(token):
        assert executor.returncode is None
        await asyncio.sleep(0.05)
    executor.kill()
    await executor.wait()
    async with asyncio.timeout(20):
        while running(token):
            await asyncio.sleep(0.05)


async def test_without_a_sandbox_code_is_refused_and_sql_runs(tmp_path, no_bubblewrap):
    step = make_step(tmp_path, {"t.csv": "n\n1\n2\n"})
    (tmp_path / "host.csv").write_text("n\n5\n")
    with pytest.raises(PlanloopError, match="install it") as raised:
        await call(python, step, code="print(1)")
    assert raised.value.code == "no_sandbox"
    assert await call(sql, step, path="t.csv", query="SELECT sum(n) FROM t") == b"3"
    with pytest.raises(PlanloopError, match="disabled"):
        await call(sql, step, path="t.csv", query=f"SELECT * FROM '{tmp_path}/host.csv'")
