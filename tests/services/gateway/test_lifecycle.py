"""When the gateway starts, and its limit on requests."""

import json
import socket

from tests.support.gateway import GatewayStack, refusal


def test_only_up_starts_it_and_says_why_it_cannot(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        stack = GatewayStack(tmp_path, {"executors": [], "http_port": port, "http_requests_per_minute": 5})
        try:
            assert stack.cli("list").returncode == 0
            assert stack.status()["http_url"] is None
            failed = stack.cli("up", "--detach")
            assert failed.returncode == 1 and "http_port" in failed.stderr
            taken.close()
            again = stack.cli("up", "--detach", "--json")
            assert json.loads(again.stdout)["http_url"] == f"http://127.0.0.1:{port}", again.stderr
            with stack.up().http() as api:
                responses = [api.get("/api/me") for _ in range(11)]
            assert responses[0].status_code == 200
            assert any(refusal(each)[:2] == (429, "too_many_requests") for each in responses if each.is_error)
        finally:
            stack.down()
