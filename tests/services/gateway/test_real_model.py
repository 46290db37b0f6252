"""A stack whose model is the real SmolLM2-135M."""

import pytest
from playwright.sync_api import expect

from planloop import connect
from tests.support.browser import press
from tests.support.gateway import GatewayStack
from tests.support.running import eventually, goal_with, step


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    # So small a model picks a tool by chance, and one that acts outside would wait for approval.
    outside = ["fetch_page", "http", "web_search", "github_*", "ask_user"]
    config = {"executors": [{"backend": "llamacpp", "model": "smollm2-135m"}], "disabled": outside}
    with GatewayStack(tmp_path_factory.mktemp("real"), config) as stack:
        yield stack


async def _has_loaded(client):
    return any(beat.inference and beat.inference.loaded for beat in await client.models.fleet())


async def test_a_real_model_is_warmed_answers_and_is_held_to_a_schema(served, tmp_path):
    schema = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}, "required": ["colour"]}
    async with connect(served.home) as client:
        await client.models.warm_up(tmp_path)
        await eventually(lambda: _has_loaded(client))
        asked = step("a", "ask", prompt="What is the capital of France? Answer in one sentence.")
        assert "Paris" in (await client.run(goal_with(asked))).answer
        said = step("a", "echo", text="The sky is blue.")
        task = await client.run(goal_with(said, output_schema=schema | {"additionalProperties": False}))
        assert task.output["colour"] in ("red", "blue")
        (record,) = await client.calls(task.id)
        assert (record.summary.backend, record.summary.reply_tokens > 0) == ("llamacpp", True)


def test_a_goal_from_home_shows_the_models_progress_and_how_it_ended(page, api):
    """So small a model may well fail the goal, and the page must then say that."""
    page.get_by_label("Autonomy").select_option("3", force=True)
    page.get_by_label("Message").fill("What is the capital of France?")
    press(page, "Send")
    expect(page.locator("#model-progress")).to_contain_text("The model is")
    expect(answer := page.locator(".answer")).to_be_visible(timeout=120_000)
    path = f"/api/tasks/{page.url.rpartition('/')[2]}"
    task, calls = api.call("GET", path), api.call("GET", f"{path}/calls")["items"]
    assert {call["summary"]["backend"] for call in calls} == {"llamacpp"}
    expect(answer).to_contain_text("This was not done" if task["error"] else task["answer"].split()[0])
