"""What code makes of a small model's ways of handing out work."""

import pytest

from planloop_contracts.agents import COORDINATOR, Agent, Mandate, Team
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.team_tools import LEDGER_TOOLS
from planloop_executor.tools.builtin import TOOLS
from planloop_planner import strategies
from planloop_planner.case import Case
from tests.support.replies import Replies
from tests.support.steps import make_step

READER = Agent(name="reader", persona="Reads.", role="read-only")
WRITER = Agent(name="writer", persona="Writes.", tools=["write_file"])
SPECS = [*(tool.spec for tool in TOOLS), *LEDGER_TOOLS.values()]
GOAL = "Write a report on the documents to report.md"
READ, WRITE = ("reader", "List the faults"), ("writer", "Write the report to report.md")


def parts(*pairs):
    return {"parts": [{"agent": agent, "objective": objective, "uses_earlier": False} for agent, objective in pairs]}


async def planned(tmp_path, *script, agent=COORDINATOR, tools=SPECS, **fields):
    context, replies = make_step(tmp_path, dict.fromkeys(("a.md", "b.md", "c.md"), "Text")), Replies(*script)
    team = {"team": Team(name="desk", members=["reader", "writer"]), "agents": [READER, WRITER]}
    mandate = Mandate(agent=agent, version=1, role=agent.role)
    request = PlanRequest(goal=GOAL, project="p", reason="new", tools=tools, mandate=mandate, **team, **fields)
    return (await strategies.answer(Case(request, context.files, replies.model, context.settings))).plan, replies


async def test_all_documents_are_read_their_notes_passed_on_and_nothing_follows_the_saving(tmp_path):
    plan, _ = await planned(tmp_path, parts(("reader", "In a.md and b.txt, list the faults"), WRITE, READ))
    reading, writing = plan.steps
    assert (reading.agent, reading.objective) == ("reader", "In all the documents, list the faults")
    assert writing.args["agent"] == "writer" and "{{part1}}" in writing.args["material"]


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        (parts(("writer", "Summarise a.md")), "cannot read files"),
        (parts(("reader", "Save the faults to report.md")), "cannot write files"),
        (parts(("reader", "Save the faults to faults.txt"), WRITE), "has no file faults.txt"),
    ],
)
async def test_a_part_that_its_agent_cannot_do_is_asked_for_again(tmp_path, wrong, reason):
    plan, replies = await planned(tmp_path, wrong, parts(READ, WRITE))
    assert reason in replies.questions[1] and len(plan.steps) == 2


async def test_an_agent_that_can_only_think_and_save_needs_no_planning_call(tmp_path):
    tools = [spec for spec in SPECS if spec.name in ("ask", "echo", "write_file")]
    plan, replies = await planned(tmp_path, agent=WRITER, tools=tools, depth=1, inputs={"material": "Notes"})
    assert [step.tool for step in plan.steps] == ["ask", "write_file"] and replies.calls == []
    assert plan.steps[0].args["prompt"].startswith("{{inputs.material}}\n\n" + GOAL)
