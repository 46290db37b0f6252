"""A stack with a gateway, and HTTP clients for it."""

import time
from uuid import uuid4

import httpx

from tests.support.stack import Stack


class GatewayStack(Stack):
    def __init__(self, home, config):
        super().__init__(home, {"gateway": True, "audit_cron": "off"} | config)

    def up(self):
        status = super().up().status()
        self.url, self.token = status["http_url"], status["token"]
        return self

    def http(self, token=None):
        """As the owner, unless given a token."""
        return Http(base_url=self.url, headers={"Authorization": f"Bearer {token or self.token}"}, timeout=60)

    def new_token(self, role):
        """Its name, and the token."""
        with self.http() as owner:
            made = owner.call("POST", "/api/tokens", name=f"{role}-{uuid4().hex[:6]}", role=role)
        return made["name"], made["token"]


class Http(httpx.Client):
    def call(self, method, path, /, **fields):
        """The JSON of a request that must succeed."""
        response = self.request(method, path, **{"params" if method == "GET" else "json": fields or None})
        assert response.is_success, response.text
        return response.json() if response.content else None

    def submit(self, *steps, goal="A test's goal", **fields):
        plan = {"plan": {"steps": list(steps)}} if steps else {}
        return self.call("POST", "/api/tasks", goal=goal, **plan, **fields)

    def until(self, task, *statuses):
        return wait_for(lambda: (now := self.call("GET", f"/api/tasks/{task['id']}"))["status"] in statuses and now)

    def run(self, *steps, **fields):
        return self.until(self.submit(*steps, autonomy=4, **fields), "completed", "failed")


def wait_for(probe, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


def refusal(response):
    """Its status, code and message."""
    return response.status_code, *response.json()["error"].values()
