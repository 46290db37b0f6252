"""The planner, run on scripted replies with the built-in tools."""

from planloop_contracts.jobs import PlanRequest
from planloop_executor.tools.builtin import TOOLS
from planloop_planner.case import Case
from tests.support.steps import make_step


def step(name, tool, **args):
    return {"id": name, "tool": tool, "args": args}


def steps(*written):
    return {"steps": list(written)}


def case_of(tmp_path, goal, replies, files=None, own_tools=(), lessons=(), **fields):
    context = make_step(tmp_path, files)
    tools = [tool.spec for tool in (*TOOLS, *own_tools)]
    request = PlanRequest(**{"goal": goal, "project": "p", "reason": "new", "tools": tools} | fields)
    return Case(request, context.files, replies.model, context.settings, list(lessons))


async def plan_for(*arguments, **fields):
    return await case_of(*arguments, **fields).direct_plan()
