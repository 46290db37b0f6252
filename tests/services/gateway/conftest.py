"""One real stack with a gateway, a scripted model and a receiver of webhooks."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.gateway import GatewayStack
from tests.support.scripted_model import ScriptedModel

expect.set_options(timeout=30_000)


class _Hook(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.status_for(body)
        self.server.received.append((status, dict(self.headers), body))
        self.send_response(status)
        self.end_headers()


@pytest.fixture(scope="session")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hook) as server:
        server.received, server.status_for = [], lambda _: 204
        server.secret = "whsec_" + "a2V5" * 8
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def scripted():
    with ScriptedModel(lambda _: "A reply.") as server:
        yield server


@pytest.fixture(scope="session")
def served(tmp_path_factory, scripted, receiver):
    config = {
        "executors": [{"backend": "openai", "url": scripted.url, "api_key": "key-of-the-model"}],
        "webhook_url": f"http://127.0.0.1:{receiver.server_port}/hook?key=key-of-the-hook",
        "webhook_secret": receiver.secret,
        "notify_command": "true key-of-the-command",
        "trace_url": "http://127.0.0.1:16686/trace/{trace_id}",
        "max_request_bytes": 500_000,
        "http_requests_per_minute": 1_000_000,
        # Whatever plan a fuzzer makes up, it reaches nothing outside.
        "egress_deny": ["*"],
    }
    with GatewayStack(tmp_path_factory.mktemp("home"), config) as stack:
        yield stack


@pytest.fixture
def model(scripted):
    yield scripted
    scripted.reply = lambda _: "A reply."


@pytest.fixture
def api(served):
    with served.http() as owner:
        yield owner


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, served):
    """Signed in by the link. A script error, or anything that the security policy blocks, fails the test."""
    with browser.new_context(base_url=served.url) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(served.url) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog))
        page.goto(f"/login?token={served.token}")
        yield page
        assert faults == []
