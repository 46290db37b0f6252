import json
import logging
import os
import sys

import pytest

from planloop._host.notify import send
from planloop._sdk.notify_targets import load_targets, parse_targets, store_targets
from planloop_contracts.base import PlanloopError
from planloop_runtime.secrets.store import set_secret
from tests.support.running import webhook_receiver

TEXT = "$(touch made) `touch made` <b>@everyone</b> \\n a@b.org"
FIELDS = {"task": "t", "about": "failed", "goal": "the watch w", "message": TEXT, "trigger": "w", "file": "-a.pdf"}


def target(text, home):
    return parse_targets([text], home)[0]


def test_targets_are_labelled_without_their_addresses_and_kept_in_the_home(tmp_path):
    set_secret(tmp_path, "hook", "https://example.org/key-1")
    slack = "https://hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/key2key2key2key2key2key2"
    targets = parse_targets(["desktop", "command:true key-3", "secret:hook", slack], tmp_path)
    assert [each.label for each in targets] == ["desktop", "command", "webhook", "Slack"]
    store_targets(tmp_path, "Weekly", targets)
    store_targets(tmp_path, "weekly", [])
    assert load_targets(tmp_path, "Weekly") == targets
    store_targets(tmp_path, "Weekly", [])
    assert "key2" not in (tmp_path / "secrets.json").read_text()


@pytest.mark.parametrize("text", ["key-4", "nosuch://key-4", "https://", "http://host:key-4/", "command: "])
def test_a_bad_target_is_refused_without_being_repeated(tmp_path, caplog, text):
    with pytest.raises(PlanloopError, match="notify: number 2") as refusal:
        parse_targets(["desktop", text], tmp_path)
    assert "key-4" not in refusal.value.message + caplog.text


async def test_a_command_gets_the_text_as_data(tmp_path):
    assert (
        await send(target('command:cat > json; printf %s "$NOTIFY_MESSAGE" > text', tmp_path), FIELDS, tmp_path) is None
    )
    assert (json.loads((tmp_path / "json").read_text()), (tmp_path / "text").read_text()) == (FIELDS, TEXT)
    assert not (tmp_path / "made").exists()
    assert await send(target("command:exit 3 # key-5", tmp_path), FIELDS, tmp_path) == "command: it exited with 3"


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for notify-send")
async def test_the_desktop_gets_no_markup_and_no_options(tmp_path, monkeypatch):
    (tmp_path / "notify-send").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > arguments\n')
    (tmp_path / "notify-send").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert await send(target("desktop", tmp_path), FIELDS, tmp_path) is None
    body = "-a.pdf: $(touch made) `touch made` &lt;b&gt;@everyone&lt;/b&gt; \\\\n a@b.org"
    assert (tmp_path / "arguments").read_text().splitlines()[-3:] == ["--", "planloop: w failed", body]


async def test_a_service_gets_text_that_calls_nobody(tmp_path):
    with webhook_receiver() as server:
        assert await send(target(f"json://{server.address}/?format=html", tmp_path), FIELDS, tmp_path) is None
    ((_, sent),) = server.received
    assert sent["title"] == "planloop: w failed"
    assert "&lt;b&gt;@\u200beveryone" in sent["message"] and "a@b.org" in sent["message"]


@pytest.mark.parametrize("scheme", ["http", "json"])
async def test_a_refusal_is_reported_without_the_address(tmp_path, caplog, scheme):
    caplog.set_level(logging.INFO)
    logging.getLogger("httpx").setLevel(logging.WARNING)
    with webhook_receiver(403) as server:
        error = await send(target(f"{scheme}://{server.address}/key-6", tmp_path), FIELDS, tmp_path)
    assert server.received and ("403" in error or "refused" in error)
    assert "key-6" not in error + caplog.text
