"""How work reaches agents."""

import pytest

from planloop_contracts.agents import COORDINATOR, Agent, Mandate, Team
from planloop_contracts.base import Problem
from planloop_contracts.content import Content
from planloop_contracts.jobs import Failure
from planloop_executor.tools.teams.manage_team import manage_team_tool
from planloop_planner import strategies
from tests.support.planning import job_of, step, steps
from tests.support.replies import Replies

READER = Agent(name="reader", persona="Reads.", role="read-only")
WRITER = Agent(name="writer", persona="Writes.", tools=["write_file"])
LEADING = {"mandate": Mandate(agent=COORDINATOR, version=1, role="admin")}
DESK = LEADING | {"team": Team(name="desk", members=["reader", "writer"])}
READ = {"agent": "reader", "objective": "In a.md, list the faults", "uses_earlier": False, "writes": ""}
WRITE = {"agent": "writer", "objective": "Write it up", "uses_earlier": False, "writes": "report.md"}


def parts(*written):
    return {"wanted": [{"make": "report.md"}], "parts": list(written)}


@pytest.fixture
def plan(tmp_path):
    async def ask(*script, goal="Write a report to report.md", **fields):
        ask.replies, own = Replies(*script), [manage_team_tool(None)]
        job = job_of(tmp_path, goal, ask.replies, {"a.md": "Text"}, own, agents=[READER, WRITER], **fields)
        return await strategies.answer(job)

    return ask


async def test_parts_go_out_as_written_and_an_agent_that_reads_no_file_gets_the_notes(plan):
    answer = await plan(parts(READ, WRITE), **DESK)
    reading, writing = answer.plan.steps
    assert reading.args == {"agent": "reader", "objective": READ["objective"]}
    assert writing.args["objective"] == "Write it up\nThe file to write: report.md"
    assert writing.args["agent"] == "writer" and "{{part1}}" in writing.args["material"]
    assert (answer.final, answer.wanted[0].what) == (False, "report.md")
    assert "reader (reads files)" in plan.replies.questions[0] and "writer (writes files)" in plan.replies.questions[0]


async def test_a_part_that_its_agent_cannot_do_is_asked_for_again(plan):
    answer = await plan(parts(WRITE | {"agent": "reader"}), parts(READ, WRITE), **DESK)
    assert "reader cannot write files" in plan.replies.questions[1] and len(answer.plan.steps) == 2


async def test_a_failed_part_is_given_anew_and_a_finished_one_is_kept(plan):
    first = (await plan(parts(READ, WRITE), **DESK)).plan
    failure = Failure(step=first.steps[1], error=Problem(code="no_plan", message="It gave up."))
    fields = {"plan": first, "planned_by": "coordinator", "results": {"part1": Content(text="Leaks")}}
    script = parts(READ, WRITE), parts(READ, WRITE | {"objective": "Save the notes as report.md"})
    kept, new = (await plan(*script, reason="failed", failures=[failure], **fields, **DESK)).plan.steps
    assert kept == first.steps[0] and new.steps_read() == ["part1"] and "repeats" in plan.replies.questions[1]


@pytest.mark.parametrize(("writes", "role"), [("poem.md", "read-write"), ("", "read-only")])
async def test_a_new_agent_may_write_only_if_its_part_does(plan, writes, role):
    new = {
        "new_agent": "poet",
        "persona": "Rhymes.",
        "objective": "Rhyme",
        "uses_earlier": True,
        "writes": writes,
    }
    hiring, forming, _, rhyming = (await plan(parts(READ, new), **LEADING)).plan.steps
    assert (hiring.args["role"], forming.args["members"]) == (role, ["reader", "{{new_poet}}"])
    assert (rhyming.args["agent"], rhyming.needs) == ("{{new_poet}}", ["team"])


async def test_the_coordinator_manages_when_the_model_says_that_the_goal_is_about_that(plan):
    answer = await plan({"manage": True}, steps(step("a", "manage_team", action="list")), goal="Wer ist da?", **LEADING)
    system = plan.replies.calls[1].messages[0].content
    assert answer.plan.steps[0].args == {"action": "list"} and "manage_team(" in system and "python(" not in system


async def test_an_agent_is_called_on_by_its_name_after_an_at_sign(plan):
    answer = await plan(parts(READ), goal="@Reader, was steht in a.md?")
    assert answer.strategy == "coordinator" and "writer" not in plan.replies.questions[0]


async def test_otherwise_the_model_chooses_whether_to_delegate(plan):
    handing = steps(step("a", "delegate", agent="reader", objective="List the faults"))
    answer = await plan(handing, goal="Lass reader die Mängel an me@writer.example auflisten")
    assert (answer.strategy, answer.plan.steps[0].tool) == ("auto", "delegate")
    assert "delegate(agent: reader|writer" in plan.replies.questions[0]
