"""The planner on scripted replies: in this process with the built-in tools, or behind a scripted server."""

import json

from planloop_contracts.content import Content
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.plan import parse_plan
from planloop_contracts.team_tools import LEDGER_TOOLS
from planloop_executor.tools.builtin import TOOLS
from planloop_planner.job import PlanJob
from tests.support.scripted_model import wanted_fields
from tests.support.steps import make_step


def step(name, tool, **args):
    return {"id": name, "tool": tool, "args": args}


def steps(*written):
    return {"steps": list(written)}


def job_of(tmp_path, goal, replies, files=None, own_tools=(), lessons=(), **fields):
    context = make_step(tmp_path, files)
    tools = [*(tool.spec for tool in (*TOOLS, *own_tools)), *LEDGER_TOOLS.values()]
    defaults = {"goal": goal, "project": "p", "reason": "new", "tools": tools, "continuations_left": 12}
    return PlanJob(PlanRequest(**defaults | fields), context.files, replies.model, context.settings, list(lessons))


def after(*done):
    """The fields of a request that follows these steps. Each is given with its result, as text or `Content`."""
    results = {each["id"]: Content(text=result) if isinstance(result, str) else result for each, result in done}
    plan = parse_plan(steps(*(each for each, _ in done)))
    return {"reason": "continue", "plan": plan, "results": results, "planned_by": "auto", "continuations_left": 11}


def last_result(request):
    """The answer of a planner that passes on the last result as it is, or None if no step has finished."""
    lines = request["messages"][-1]["content"].splitlines()
    results = [line.partition(" =")[0] for line in lines if line.startswith("{{") and "}} =" in line]
    return {"answer": results[-1]} if results else None


def planner(*turns, otherwise="An answer."):
    """A scripted server's `reply`. Each turn is a list of steps, or a whole reply as a dict or as text.

    Asked to close a task, or with no turn left, it answers with the last result. `{"more": "..."}` as a turn has it go
    on instead. `otherwise` is the reply to all other calls, or a function of the request that gives it.
    """
    remaining = list(turns)

    def reply(request):
        wanted = wanted_fields(request)
        if not {"steps", "more"} & wanted.keys() and set(wanted) != {"language", "answer"} and "cannot" not in wanted:
            return otherwise(request) if callable(otherwise) else otherwise
        fits = remaining and ("steps" in wanted or (isinstance(remaining[0], dict) and remaining[0].keys() & wanted))
        turn = remaining.pop(0) if fits else last_result(request) or {"cannot": "The script has ended."}
        return turn if isinstance(turn, str) else json.dumps(steps(*turn) if isinstance(turn, list) else turn)

    return reply
