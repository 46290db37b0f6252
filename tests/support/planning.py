"""The planner, run on scripted replies with the built-in tools."""

from planloop_contracts.jobs import PlanRequest
from planloop_executor.tools import ask, basic, compare, compute, python, query_table, search, sql
from planloop_planner.planning import write_plan
from tests.support.steps import make_step

_TOOLS = [basic.echo, basic.list_files, basic.read_file, basic.write_file, ask.ask, compute.compute, sql.sql]
_TOOLS += [compare.compare_files, query_table.query_table, python.python, search.search]


def step(name, tool, **args):
    return {"id": name, "tool": tool, "args": args}


def steps(*written):
    return {"steps": list(written)}


async def plan_for(tmp_path, goal, replies, files=None, own_tools=(), lessons=(), **fields):
    context = make_step(tmp_path, files)
    tools = [tool.spec for tool in (*_TOOLS, *own_tools)]
    request = PlanRequest(**{"goal": goal, "project": "p", "reason": "new", "tools": tools} | fields)
    return await write_plan(request, context.files, replies.model, context.settings, list(lessons))
