"""Finding and installing the stack's programs."""

import hashlib
import io
import json
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from planloop._stack import nats_sources, programs
from planloop_contracts.base import PlanloopError


def script(path, prints):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {prints}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def empty_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.mark.parametrize(("version", "used"), [("2.9.9", False), ("2.9.10", True), ("2.15.1", True)])
def test_a_nats_server_on_path_is_used_if_recent(tmp_path, version, used):
    program = script(tmp_path / "bin" / "nats-server", f"nats-server: v{version}")
    assert programs.NATS.find(tmp_path / "cache") == (program if used else None)


def test_a_program_is_installed_once_and_a_failed_try_leaves_no_trace(tmp_path):
    tries = []

    def fetch(prefix, scratch):
        tries.append(prefix)
        script(prefix / "bin" / "postgres", "")
        time.sleep(0.05)
        if len(tries) == 1:
            raise RuntimeError("the line dropped")

    program = replace(programs.POSTGRES, fetch=fetch)
    with pytest.raises(PlanloopError, match=r"the line dropped\n.*postgres_dsn"):
        program.ensure(tmp_path, print)
    assert program.find(tmp_path) is None
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda _: program.ensure(tmp_path, print), range(4))) == {program.find(tmp_path)}
    assert len(tries) == 2


def test_an_old_bwrap_is_shadowed_and_a_missing_one_is_not_fatal(tmp_path, monkeypatch):
    script(tmp_path / "bin" / "bwrap", "bubblewrap 0.6.1")
    said = []
    (tmp_path / "unwritable").touch()
    assert programs.path_with_sandbox(tmp_path / "unwritable", said.append) == str(tmp_path / "bin")
    assert "cannot install bwrap" in said[-1]
    newer = replace(programs.BUBBLEWRAP, fetch=lambda prefix, _: script(prefix / "bin" / "bwrap", ""))
    monkeypatch.setattr(programs, "BUBBLEWRAP", newer)
    assert programs.path_with_sandbox(tmp_path, print) == f"{newer.find(tmp_path).parent}:{tmp_path / 'bin'}"


def test_without_apt_the_release_is_used_only_if_its_checksum_matches(tmp_path, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    name = f"nats-server-{nats_sources.RELEASE}-darwin-arm64"
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as files:
        files.add(script(tmp_path / "program", nats_sources.RELEASE), f"{name}/nats-server")
    (tmp_path / nats_sources.RELEASE).mkdir()
    (tmp_path / nats_sources.RELEASE / f"{name}.tar.gz").write_bytes(archive.getvalue())
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(nats_sources, "RELEASES_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            with pytest.raises(PlanloopError, match=r"pinned checksum\nPut nats-server 2.9.10 or later on PATH"):
                programs.NATS.ensure(tmp_path / "cache", print)
            monkeypatch.setitem(nats_sources.CHECKSUMS, "darwin-arm64", hashlib.sha256(archive.getvalue()).hexdigest())
            installed = programs.NATS.ensure(tmp_path / "cache", print)
        finally:
            server.shutdown()
    assert installed.read_bytes() == (tmp_path / "program").read_bytes()


def test_a_registry_that_fails_for_a_moment_is_asked_again(tmp_path, monkeypatch):
    package = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
    (channel := tmp_path / "channel" / "noarch").mkdir(parents=True)
    (tmp_path / "index.json").write_text(json.dumps(package))
    (tmp_path / "files").write_text("bin/tool\n")
    with tarfile.open(channel / "tool-1-0.tar.bz2", "w:bz2") as files:
        files.add(script(tmp_path / "tool", "hello"), "bin/tool")
        for name in ("index.json", "files"):
            files.add(tmp_path / name, f"info/{name}")
    (channel / "repodata.json").write_text(json.dumps({"packages": {"tool-1-0.tar.bz2": package}}))
    asked = []

    class DropsTheFirstRequest(SimpleHTTPRequestHandler):
        def handle(self):
            asked.append(self.client_address)
            if len(asked) > 1:
                super().handle()

    with HTTPServer(("127.0.0.1", 0), partial(DropsTheFirstRequest, directory=channel.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(programs, "CONDA_FORGE", f"http://127.0.0.1:{server.server_port}")
        program = replace(programs.POSTGRES, command="tool", fetch=partial(programs._from_conda_forge, "tool"))
        try:
            assert "hello" in program.ensure(tmp_path / "cache", print).read_text()
        finally:
            server.shutdown()
