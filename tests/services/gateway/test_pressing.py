"""What a press on the dashboard sends, and what it does not, in real Chromium."""

import json
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.gateway import refusal
from tests.support.running import step

SAY = step("say", "echo", text="Hi")


@pytest.fixture
def sent(page):
    """The routes that the page posts to."""
    routes = []
    page.on("request", lambda request: request.method == "POST" and routes.append(request.url.partition("/api/")[2]))
    return routes


def waiting(api):
    return api.until(api.submit(SAY), "pending_approval")


def middle_of(button):
    expect(button).to_be_enabled()
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_no_request_slides_under_the_pointer(page, api, sent):
    for each in api.call("GET", "/api/approvals", limit=200)["items"]:
        api.post(f"/api/tasks/{each['task']['id']}/cancel")
    first, second, third = (waiting(api) for _ in range(3))
    page.set_viewport_size({"width": 1200, "height": 1200})
    page.goto("/approvals")
    buttons = page.get_by_role("button", name="Approve", exact=True)
    top, middle, bottom = (middle_of(button) for button in buttons.all())
    page.mouse.click(*top)
    expect(buttons).to_have_count(2)
    api.call("POST", f"/api/tasks/{second['id']}/cancel")
    expect(buttons).to_have_count(1)
    assert middle_of(buttons) == pytest.approx(bottom, abs=1)
    page.mouse.click(*top)
    page.mouse.click(*middle)
    expect(page.locator(".gone")).to_have_count(2)
    assert sent == [f"tasks/{first['id']}/approve"]
    assert api.call("GET", f"/api/tasks/{third['id']}")["status"] == "pending_approval"


def test_a_second_click_does_not_approve_the_request_that_follows_in_its_place(page, api, sent):
    steps = [step(name, "echo", {"confirm": True}, text=text) for name, text in (("a", "A"), ("b", "{{a}}"))]
    task = api.until(api.submit(*steps, autonomy=4), "waiting_approval")
    page.goto(f"/tasks/{task['id']}")
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
    # The second click comes as soon as the page has changed, however slow the machine is.
    page.evaluate("""() => {
        const click = () => document.querySelector(".request .main")?.click();
        click();
        document.addEventListener("htmx:afterSwap", click);
    }""")
    expect(page.locator(".request h2")).to_contain_text("step b")
    assert len(sent) == 1


def test_what_is_typed_holds_an_approval_back_and_outlives_its_page_and_its_request(page, api, sent):
    task = waiting(api)
    page.goto(f"/tasks/{task['id']}")
    comment, editor = page.get_by_label("Comment"), page.get_by_label("The plan, in YAML")
    comment.press("Enter")
    comment.press("Control+Enter")
    page.get_by_text("Edit the plan").click()
    editor.fill("steps: []")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("Your edit of the plan is not saved")
    press(page, "Discard the edit")
    comment.fill("Say hello instead")
    page.reload()
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("A comment goes only with Reject")
    assert sent == []
    api.call("POST", f"/api/tasks/{task['id']}/cancel")
    expect(page.locator("#unsent textarea")).to_have_value("Say hello instead")


def test_a_double_click_or_a_second_try_after_a_lost_answer_makes_one_task(page, api, sent):
    task = api.run(SAY, goal=(goal := f"Greet {uuid4().hex}"))
    page.goto(f"/tasks/{task['id']}")
    page.route("**/rerun", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Rerun", exact=True).dblclick()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    press(page, "Rerun")
    expect(page.locator("#about")).not_to_contain_text(task["id"])
    assert len(sent) == 2 and api.call("GET", "/api/tasks", q=goal)["total"] == 2


def test_write_back_says_what_it_wrote_and_what_it_could_not(page, api, served, tmp_path):
    (tmp_path / "plan.yaml").write_text(
        "steps: [{id: a, tool: write_file, args: {path: a.txt, text: A}},"
        " {id: b, tool: write_file, args: {path: b.txt, text: B}}]"
    )
    (folder := tmp_path / "folder").mkdir()
    done = served.cli("run", "--plan", str(tmp_path / "plan.yaml"), "--workspace", str(folder), "--yes", "--json")
    (folder / "b.txt").write_text("Mine now")
    page.goto(f"/tasks/{json.loads(done.stdout)['id']}")
    page.get_by_role("button", name="Undo in").click()
    expect(page.get_by_role("alert")).to_contain_text("Not all of it was done. Files: 1 removed, 1 skipped.")
    expect(page.get_by_role("alert")).to_contain_text("b.txt")
    assert [path.name for path in folder.iterdir()] == ["b.txt"]


def test_a_submitter_steers_only_its_own_tasks_and_releases_nothing(served, api):
    theirs = f"/api/tasks/{waiting(api)['id']}"
    with served.http(served.new_token("submitter")[1]) as other:
        own = f"/api/tasks/{waiting(other)['id']}"
        api.call("POST", f"{own}/pause")
        for path, body in (
            *((f"{theirs}/{verb}", None) for verb in ("pause", "cancel")),
            *((path, {"autonomy": 0}) for path in (f"{theirs}/autonomy", f"{theirs}/fork", f"{own}/autonomy")),
            (f"{own}/resume", None),
        ):
            assert refusal(other.post(path, json=body))[0] == 403, path
        assert other.call("POST", f"{own}/cancel")["status"] == "cancelled"
