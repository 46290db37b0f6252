"""Corrections, and audits of chats, on the real stack with a scripted model."""

import pytest

from planloop import Agent
from tests.support.learning import Project
from tests.support.running import step

ASK = [step("answer", "ask", prompt="{{goal}}")]
FILES = {"memo.md": "Takings of 10 and 20"}
GOAL = "What were the takings in all?"
RULE = "Takings exclude refunds"


@pytest.fixture
def project(client, model):
    return Project(client, model)


@pytest.fixture
async def chat(project, client):
    """Sends a message to the coordinator, which hands it to a clerk in other words."""
    await client.agents.put(Agent(name="clerk", persona="Adds up"))
    project.parts = [{"agent": "clerk", "objective": "Sum the memo", "uses_earlier": False, "writes": ""}]

    async def send(goal, conversation="first", files=FILES):
        terms = {"agent": "coordinator", "conversation": f"{project.name}-{conversation}", "files": files}
        task = await project.run(goal, ASK, **terms)
        assert task.outcome == "done", task.error
        return task

    yield send
    await client.agents.delete("clerk")


async def test_a_correction_of_a_chats_answer_reaches_its_child_tasks_until_it_is_forgotten(project, chat, client):
    project.answer, project.correction = lambda _: "30", {"answer": "27", "rule": RULE}
    task = await chat(GOAL)
    await client.rate(task.id, good=False, correction=f"It is 27. {RULE}")
    (child,) = [each.child for each in task.steps if each.child]
    assert [(each.text, each.retired) for each in await project.memories() if each.task_id == child] == [("30", True)]
    said = {each.text: each.id for each in await project.memories() if each.source == "person"}
    assert said.keys() == {"27", RULE}

    await chat(GOAL, "second")
    assert "27" in project.asked[0] and RULE in project.asked[0]
    await chat(GOAL, "third", files={"memo.md": "Takings of 1 and 2"})
    assert "27" not in project.asked[0] and RULE in project.asked[0]

    await client.memory.forget(said[RULE])
    assert [each for each in await project.memories() if each.source == "person"] == []
    await chat(GOAL, "fourth")
    assert not any(part in "".join(project.asked + project.planning) for part in ("27", RULE))


async def test_a_corrected_follow_up_is_known_by_what_it_meant(project, client):
    async def converse(name, first, follow_up, meant):
        terms = {"conversation": f"{project.name}-{name}"}
        await project.run(first, ASK, **terms)
        project.restate = lambda _: {"request": meant}
        return await project.run(follow_up, ASK, **terms)

    project.answer, project.correction = lambda _: "30", {"answer": "27", "rule": ""}
    takings = "What were the takings in March?"
    task = await converse("a", "What were the takings in May?", "And in March?", takings)
    await client.rate(task.id, good=False, correction="It is 27")
    other = await converse("b", "Who was on leave in May?", "And in March?", "Who was on leave during March?")
    assert "27" not in "".join(project.asked + project.planning) and other.warnings == []
    again = await converse("c", "What were the takings in June?", "March?", takings)
    assert "It is 27" in project.asked[0] and again.warnings[0].endswith("It is 27")

    project.restate = lambda prompt: {"request": "Double the corrected sum" if "It is 27" in prompt else "Double it"}
    await project.run("Double it", ASK, conversation=f"{project.name}-a")
    assert "Double the corrected sum" in project.asked[0] and "It is 27" in project.asked[0]


async def test_an_audit_of_right_chat_answers_finds_them_the_same(project, chat, client):
    project.restate = lambda prompt: {"request": f"Takings, as asked after {len(prompt.splitlines())} lines"}
    project.answer = lambda request: f"{request['messages'][-1]['content'].count('User: ') + 30}"
    answers = [(await chat(goal)).answer for goal in (GOAL, "And in March?", "And in May?")]
    assert answers == ["30", "31", "32"]
    assert (await client.audits.run(project.name)).verdict == "0 better, 3 the same, 0 worse"


async def test_repeating_a_corrected_answer_is_no_gain_and_giving_the_right_one_is(project, client):
    project.answer, project.correction = lambda _: "30", {"answer": "27", "rule": ""}
    await client.rate((await project.run(GOAL, ASK)).id, good=False, correction="It is 27")
    repeated = await project.run(f"{GOAL} ", ASK)
    assert repeated.warnings
    audit = await client.audits.run(project.name)
    assert {(trial.change, trial.after.quality) for trial in audit.trials} == {("inconclusive", "bad")}
    project.answer = lambda _: "27"
    assert {trial.change for trial in (await client.audits.run(project.name)).trials} == {"better"}
