"""What scripts/run does to spare a new user the compile."""

import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from zipfile import ZipFile

import pytest

from planloop._stack.first_run import llamacpp_executors
from planloop_runtime.settings import load_settings
from scripts import _install
from tests.support.scripted_service import ScriptedService


@pytest.mark.parametrize(("models", "is_needed"), [([{"name": "m", "digest": "1"}], False), ([], True)])
def test_llamacpp_is_needed_unless_a_server_has_a_model(tmp_path, monkeypatch, models, is_needed):
    monkeypatch.setenv("PLANLOOP_CACHE", str(tmp_path / "cache"))
    with ScriptedService({"/api/tags": lambda _: {"models": models}}) as server:
        monkeypatch.setenv("PLANLOOP_DISCOVER_AT", json.dumps([server.url]))
        assert bool(llamacpp_executors(load_settings(tmp_path))) == is_needed


def write_wheel(folder, code):
    name = f"llama_cpp_python-{version('llama-cpp-python')}"
    with ZipFile(folder / f"{name}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("llama_cpp/__init__.py", code)
        metadata = f"Metadata-Version: 2.1\nName: llama-cpp-python\nVersion: {name.partition('-')[2]}\n"
        wheel.writestr(f"{name}.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}.dist-info/RECORD", f"llama_cpp/__init__.py,,\n{name}.dist-info/RECORD,,\n")


@pytest.mark.parametrize(("code", "is_kept"), [("", True), ("raise OSError('another libc')", False), (None, False)])
def test_the_makers_wheel_is_kept_only_if_it_loads(tmp_path, monkeypatch, code, is_kept):
    (project := tmp_path / "index" / "llama-cpp-python").mkdir(parents=True)
    if code is not None:
        write_wheel(project, code)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    uv = _install.find_uv()
    monkeypatch.setattr(_install, "find_uv", lambda: uv)
    monkeypatch.setattr(_install, "VENV", tmp_path / "venv")
    monkeypatch.setattr(_install, "PYTHON", tmp_path / "venv" / "bin" / "python")
    monkeypatch.setattr(_install, "install", lambda _extras: None)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=project.parent)) as index:
        threading.Thread(target=index.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("LLAMA_CPP_WHEELS", f"http://127.0.0.1:{index.server_port}")
        try:
            assert (_install.install_makers_wheel(), _install.has_llamacpp()) == (is_kept, is_kept)
        finally:
            index.shutdown()
