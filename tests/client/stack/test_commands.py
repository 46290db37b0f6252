"""The stack's commands, where no stack runs."""

import json
import socket

import pytest

from planloop._stack import logs
from planloop._stack.control import ensure_stack, hide_password, hold_stack
from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import load_settings
from tests.support.stack import Stack


def test_status_starts_nothing(tmp_path):
    assert Stack(tmp_path, {}).status() == {
        "running": False,
        "nats_url": None,
        "postgres_dsn": None,
        "http_url": None,
        "token": None,
        "services": [],
    }
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]


def test_a_configured_broker_is_used_and_nothing_supervised(tmp_path):
    settings = Stack(tmp_path, {"nats_url": "nats://127.0.0.1:1"}).settings
    with hold_stack(settings):
        info = ensure_stack(settings, print)
    assert (info.nats_url, info.services) == ("nats://127.0.0.1:1", [])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.yaml", "node"]


def test_an_unusable_home_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PlanloopError, match="PLANLOOP_HOME"):
        ensure_stack(load_settings(tmp_path / "file"), print)


def test_bad_settings_fail_doctor_but_not_down(tmp_path):
    stack = Stack(tmp_path, {"exectors": []})
    assert stack.cli("down").returncode == 0
    result = stack.cli("doctor")
    assert result.returncode == 1
    assert "no such setting: exectors" in result.stdout


def test_doctor_gives_the_remedy_for_a_silent_model_server(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        result = Stack(tmp_path, {"executors": [{"backend": "openai", "url": url}]}).cli("doctor", "--json")
    [failure] = [check for check in json.loads(result.stdout)["checks"] if check["status"] == "failed"]
    assert (result.returncode, failure["name"]) == (1, "model")
    assert "Start that server" in failure["remedy"]


def test_logs_shows_the_end_as_harmless_text(tmp_path):
    stack = Stack(tmp_path, {})
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "ledger.log").write_bytes(b"old\n[red]\x1b[2J\xff\nnew\n")
    assert stack.cli("logs", "ledger", "--lines", 2).stdout == "[red]\\x1b[2J\ufffd\nnew\n"
    assert json.loads(stack.cli("logs", "-n", 1, "--json").stdout) == {"logs": {"ledger": ["new"]}}
    unknown = stack.cli("logs", "legder")
    assert unknown.returncode == 2
    assert "ledger" in unknown.stderr


def test_a_log_is_bounded_and_keeps_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "LIMIT_BYTES", 100)
    path = tmp_path / "planner.log"
    with logs.open_log(path) as writer:
        for number in range(500):
            writer.write(f"line {number}\n".encode())
            logs.rotate(path)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 200
    assert logs.last_lines(path, 10) == [f"line {number}" for number in range(490, 500)]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("nats://me:p@ss@host:1", "nats://me:***@host:1"),
        ("nats://token@host", "nats://***@host"),
        ("postgresql://host/db?password=secret&user=me", "postgresql://host/db?password=***&user=me"),
        ("nats://host:4222", "nats://host:4222"),
    ],
)
def test_passwords_are_hidden(url, shown):
    assert hide_password(url) == shown
