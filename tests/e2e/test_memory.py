"""Memory on the real stack, with a scripted model."""

import json
from urllib.parse import urlsplit

import pytest

from planloop._stack.control import stack_info
from planloop_reflection.patterns import review_memory
from tests.support.connections import recorded_connections
from tests.support.learning import Project
from tests.support.running import goal_with, step

ASK = [step("answer", "ask", prompt="{{goal}}")]
MISSING = goal_with(step("a", "read_file", path="gone.txt")).plan


def reading(path):
    return [step("file", "read_file", path=path), step("answer", "ask", prompt="{{goal}} {{file}}")]


@pytest.fixture
def project(client, model):
    return Project(client, model)


async def test_a_known_goal_reuses_its_plan_on_todays_files_and_is_approved_like_any(project, client):
    first = await project.run("Shorten memo.md", reading("memo.md"), files={"memo.md": "Monday"})
    again = await project.run("Shorten memo.md", files={"memo.md": "Tuesday"}, autonomy=2)
    assert (again.status, again.strategy, project.planning) == ("pending_approval", "known", [])
    (working,) = await project.memories("working")
    assert working.task_id == again.id and "To do" in working.text
    await client.approve(again.requests[0])
    assert (await client.wait(again.id)).status == "completed"
    assert "Tuesday" in project.asked[0] and first.answer not in project.asked[0]


async def test_a_goal_about_earlier_work_can_be_planned_with_recall(project):
    await project.run("Name the mascot of the bakery", ASK)
    looking = [step("seen", "recall", subject="bakery mascot", kind="result")]
    task = await project.run("What did you say last time on the mascot?", looking)
    assert task.answer.endswith("bakery': An answer.")


async def test_a_goal_that_is_only_alike_gets_the_plan_as_an_example(project):
    files = {"memo.md": "Monday"}
    await project.run("Translate memo.md into Italian", reading("memo.md"), files=files)
    await project.run("Translate memo.md into rhyming Italian", reading("memo.md"), files=files)
    assert "read_file(memo.md), then ask" in project.planning[0]


async def test_the_answer_of_a_known_plan_is_worded_from_todays_results(project):
    await project.run("Show the day", reading("memo.md")[:1], files={"memo.md": "Monday"})
    again = await project.run("Show the day", files={"memo.md": "Tuesday"})
    assert (again.strategy, again.answer, project.planning) == ("known", "Tuesday", [])


@pytest.mark.parametrize(
    "turns",
    [
        [[step("sum", "ask", prompt="{{goal}} It is 41.")]],
        [[step("save", "write_file", path="day.md", text="Monday")]],
        [[step("found", "search", query="zebra")], reading("memo.md")],
    ],
)
async def test_a_plan_that_may_hold_what_the_model_saw_is_not_kept(project, turns):
    task = await project.run("Note the day", *turns, files={"memo.md": "Monday, 41"})
    assert task.outcome == "done" and await project.memories("template") == []


@pytest.mark.parametrize("change", [{"stock.csv": "sku,price\na,1\n"}, {"stock_new.csv": "item,count\nb,2\n"}])
async def test_a_plan_is_not_reused_when_its_table_changed_shape_or_has_a_rival(project, change):
    files = {"stock.csv": "item,count\na,1\n"}
    await project.run("Describe the stock", reading("stock.csv"), files=files)
    assert await project.memories("template")
    await project.run("Describe the stock", reading("stock.csv"), files=files | change)
    assert project.planning


async def test_a_plan_that_made_a_file_does_not_replace_it(project):
    saving = [*ASK, step("save", "write_file", path="list.md", text="{{answer}}")]
    await project.run("Add milk to list.md", saving)
    await project.run("Add milk to list.md")
    assert project.planning == []
    await project.run("Add milk to list.md", [*reading("list.md"), saving[1]], files={"list.md": "eggs"})
    assert project.planning and "eggs" in project.asked[0]


async def test_a_reused_plan_that_fails_is_replanned_and_loses_its_standing(project):
    await project.run("Name a colour", ASK)
    failing = await project.run("Name a colour", ASK, check={"contains": "red"}, budget={"replans": 0})
    (template,) = await project.memories("template")
    assert (failing.status, template.retired) == ("failed", True)
    await project.run("Name a colour", ASK)
    assert project.planning
    project.answer = lambda request: "red" if "warm" in request["messages"][-1]["content"] else "blue"
    mended = await project.run("Name a colour", [step("b", "ask", prompt="A warm one")], check={"contains": "red"})
    assert (await project.client.versions(mended.id))[0].strategy == "known"
    assert mended.answer == "red"


async def test_a_bad_rating_withdraws_plan_and_result_and_its_correction_is_recalled(project, stack):
    goal, files = "Add up the costs in memo.md", {"memo.md": "10 and 20"}
    task = await project.run(goal, reading("memo.md"), files=files)
    project.correction = {"answer": "36", "rule": "prices exclude sales tax"}
    rated = stack.cli("rate", task.id, "bad", "--correction", "It should be 36, because prices exclude sales tax")
    assert rated.returncode == 0, rated.stderr
    assert {each.kind for each in await project.memories() if each.withdrawn} == {"template", "result"}
    await project.run(goal, reading("memo.md"), files=files)
    assert "exclude sales tax" in project.planning[0] and "36" in project.asked[0]
    assert all(each.withdrawn for each in await project.memories("template"))
    await project.run(goal, reading("memo.md"), files={"memo.md": "1 and 2"})
    assert "exclude sales tax" in project.asked[0] and "36" not in "".join(project.asked + project.planning)
    await project.client.rate(task.id, good=True)
    assert [each for each in await project.memories() if each.retired or each.source == "person"] == []


async def test_an_answer_that_goes_against_a_correction_gets_a_warning(project):
    goal = "How many legs do nine spiders have?"
    project.answer, project.correction = lambda _: "54", {"answer": "72", "rule": ""}
    await project.client.rate((await project.run(goal, ASK)).id, good=False, correction="It is 72")
    for _ in range(4):
        (warning,) = (await project.run(goal, ASK)).warnings
        assert warning.endswith("differs from your correction: It is 72")
    project.answer = lambda _: "They have 72 legs."
    assert (await project.run(goal, ASK)).warnings == []
    (corrected,) = [each for each in await project.memories() if each.is_corrected_answer]
    assert list(corrected.outcomes.values()) == [False] * 4 + [True]
    await project.client.memory.forget(corrected.id)
    assert not any("72" in each.text for each in await project.memories())


async def test_an_earlier_result_reaches_a_goal_that_builds_on_it_until_its_files_change(project):
    project.answer = lambda _: "Crumbs"
    files = {"idea.md": "A bakery"}
    await project.run("Name the bakery of idea.md", reading("idea.md"), files=files)
    later = "Write a cheerful jingle, four short rhyming lines, around my bakery name idea"
    await project.run(later, ASK, files=files)
    assert "Crumbs" in project.asked[0]
    await project.run(later, ASK, files={"idea.md": "A cake shop"})
    assert "Crumbs" not in project.asked[0]


async def test_the_cure_of_an_error_is_recalled_and_becomes_a_lesson_for_the_project(project, client):
    broken = goal_with(step("a", "read_file", {"on_error": "replan"}, path="gone.txt")).plan
    for number in range(3):
        task = await project.run(f"Greeting number {number}", ASK, plan=broken)
        assert task.status == "completed"
    assert "ask cured this error" in project.planning[0]
    await review_memory(client.memory._store, 100, project.name)
    await project.run("Something else entirely", ASK, files={"a.txt": "x"})
    assert "read_file often fails (file_not_found) where ask works" in project.planning[0]
    await review_memory(client.memory._store, 2, project.name)
    assert len(await project.memories()) == 2


async def test_a_lesson_that_does_not_help_is_retired(project):
    await project.run("Tally the harvest figures", plan=MISSING)
    terms = {"check": {"contains": "never"}, "budget": {"replans": 0}}
    for word in ("now", "soon", "today", "again"):
        await project.run(f"Tally the harvest figures {word}", ASK, **terms)
        retired = [each.goal for each in await project.memories("lesson") if each.retired]
        if word == "now":
            assert "only files that the workspace has" in project.planning[0] and retired == []
    assert "Tally the harvest figures" in retired


async def test_nothing_of_a_protected_file_is_remembered(project):
    project.answer = lambda _: "It is hunter2"
    files = {"secrets/key.txt": "hunter2"}
    await project.run("Tell me the key in secrets/key.txt", reading("secrets/key.txt"), files=files)
    leaking = goal_with(step("a", "read_file", path="secrets/key.txt"), step("b", "read_file", path="{{a}}")).plan
    assert "hunter2" in (await project.run("Open the key", plan=leaking, files=files)).error.message
    memories = await project.memories()
    assert memories and "hunter2" not in "".join(each.model_dump_json() for each in memories)


async def test_memory_is_searched_in_any_language_and_goes_with_its_task(project, client, stack):
    tasks = [await project.run(goal, ASK) for goal in ("总结上个月的销售数据", "Résume les dépenses du trimestre")]
    found = json.loads(stack.cli("memory", "search", "depense", "--project", project.name, "--json").stdout)
    assert {each["task_id"] for each in found} == {tasks[1].id}
    assert {each.task_id for each in await client.memory.search("销售", project.name)} == {tasks[0].id}
    await client.delete(tasks[0].id)
    await client.memory.forget(found[0]["id"])
    assert [each.id for each in await project.memories()] == [each["id"] for each in found[1:]]


async def test_a_project_without_memory_keeps_nothing(project):
    project.name = "forgetful"
    for _ in range(2):
        await project.run("Name a fruit", ASK)
        assert project.planning
    assert await project.memories() == []


async def test_a_retry_is_told_how_the_last_attempt_failed(project):
    project.answer = lambda request: "red" if "last attempt" in request["messages"][-1]["content"] else "blue"
    plan = goal_with(step("a", "ask", {"retries": 1, "check": {"contains": "red"}}, prompt="A colour")).plan
    assert (await project.run("A colour", plan=plan)).answer == "red" and "blue" in project.asked[1]


async def test_planning_running_reflecting_and_recalling_contact_nothing_else(project, stack, model, collector):
    with recorded_connections(stack) as attempted:
        failed = await project.run("List three rivers", ASK, check={"contains": "Nile"}, budget={"replans": 0})
        (lesson,) = await project.memories("lesson")
        task = await project.run("List three rivers", ASK)
    assert (failed.status, task.status) == ("failed", "completed") and lesson.text in project.planning[0]
    info = stack_info(stack.settings)
    own = {
        ("127.0.0.1", str(urlsplit(url).port)) for url in (model.url, collector.url, info.nats_url, info.postgres_dsn)
    }
    assert ("127.0.0.1", str(model.port)) in attempted <= own
