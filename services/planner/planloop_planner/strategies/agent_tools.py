"""Offers the tools that reach other agents, or manage them, to the tasks that can use them."""

from planloop_contracts.agents import COORDINATOR
from planloop_contracts.team_tools import DELEGATE, MANAGE_TEAM, SEND_MESSAGE
from planloop_contracts.tools import ToolSpec
from planloop_planner.job import PlanJob
from planloop_planner.turns.tools import listed_as


def with_agent_tools(job: PlanJob) -> PlanJob:
    return job.with_request(tools=[_offered(tool, job) for tool in job.request.tools])


def _offered(tool: ToolSpec, job: PlanJob) -> ToolSpec:
    mandate = job.request.mandate
    is_listed = bool(mandate and tool.name in (mandate.agent.tools or ()))
    if tool.name == MANAGE_TEAM and mandate:
        return listed_as(tool, "ranked" if is_listed else "on_request")
    if tool.name not in (DELEGATE, SEND_MESSAGE):
        return tool
    names = [agent.name for agent in job.request.agents if agent.name != COORDINATOR.name]
    names += mandate.above if mandate and tool.name == SEND_MESSAGE else []
    if not names:
        return tool
    # With their names in its description, it ranks high for a goal that has one.
    names = list(dict.fromkeys(names))
    summary = f"{tool.description} Only for work that the goal gives to {', '.join(names)}."
    arguments = tool.arguments | {"agent": {"type": "string", "enum": names}}
    tool = tool.model_copy(update={"description": summary, "parameters": tool.parameters | {"properties": arguments}})
    return listed_as(tool, "ranked" if is_listed or tool.name == DELEGATE else "on_request")
