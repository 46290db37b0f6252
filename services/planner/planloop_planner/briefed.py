"""Which of the team's tools a plan job is offered, and in what shape."""

import re

from planloop_contracts.agents import Agent
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.team_tools import ASK_USER, CREATE_TOOL, DELEGATE, MANAGE_TEAM, SEND_MESSAGE
from planloop_contracts.tools import ToolSpec

_ALWAYS = ".?"
_MANAGES = r"\b(?:agents?|teams?|models?)\b"
_SHOWN_ARGUMENTS = {
    DELEGATE: ("agent", "objective", "material"),
    SEND_MESSAGE: ("agent", "text", "material"),
    ASK_USER: ("question",),
    MANAGE_TEAM: ("action", "name", "members", "persona", "role"),
    CREATE_TOOL: ("name", "description"),
}


def called_on(request: PlanRequest) -> list[Agent]:
    """The agents that the goal gives work to. Their names alone may be ordinary words."""
    said = "\n".join([request.goal, *request.constraints, *request.comments])
    order = r"(?:(?<!\w)@|\b(?:ask|have|let|get|tell|message|agent|delegate\b.{0,40}\bto)\s+(?:the\s+|our\s+)?)"
    return [
        agent
        for agent in request.agents
        if re.search(rf"{order}{agent.name}(?![\w'\u2019-]|\.\w)|\b{agent.name} agent\b", said, re.I)
    ]


def with_team_tools(request: PlanRequest) -> PlanRequest:
    """The tools of a plan that a person wrote keep all their arguments."""
    if request.plan and not request.planned_by:
        return request
    tools = [_fitted(tool, request) if tool.name in _SHOWN_ARGUMENTS else tool for tool in request.tools]
    return request.model_copy(update={"tools": tools})


def _fitted(tool: ToolSpec, request: PlanRequest) -> ToolSpec:
    shown = {name: tool.parameters["properties"][name] for name in _SHOWN_ARGUMENTS[tool.name]}
    changes: dict[str, object] = {}
    if mandate := request.mandate:
        is_listed = tool.name in (mandate.agent.tools or ())
        if "agent" in shown:
            names = [agent.name for agent in request.agents] + mandate.above * (tool.name == SEND_MESSAGE)
            if names and (is_listed or called_on(request)):
                shown["agent"] = {"type": "string", "enum": list(dict.fromkeys(names))}
                changes["cue"] = _ALWAYS
        elif tool.name == MANAGE_TEAM:
            changes["cue"] = _MANAGES
        elif is_listed:
            changes["cue"] = _ALWAYS
    return tool.model_copy(update={"parameters": tool.parameters | {"properties": shown}} | changes)
