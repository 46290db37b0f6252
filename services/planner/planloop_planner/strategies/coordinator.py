"""The coordinator picks or asks for agents, forms their team, and delegates a part of the goal to each."""

from string import punctuation
from typing import Any

from pydantic import JsonValue

from planloop_contracts.agents import ALWAYS_ALLOWED, COORDINATOR, Agent
from planloop_contracts.jobs import Answered, Planned
from planloop_contracts.plan import Step
from planloop_contracts.references import escape
from planloop_contracts.schemas import object_of
from planloop_contracts.team_tools import ADMIN_TOOLS, DELEGATE, MANAGE_TEAM, runs_as_child
from planloop_contracts.words import share_of
from planloop_planner.job import PlanJob
from planloop_planner.loop import next_turn
from planloop_planner.strategies.parts import PartSteps, Reply, ask_for_parts, parts_schema
from planloop_planner.turns.replies import Schema
from planloop_planner.turns.steps import brief, result_of
from planloop_planner.turns.tools import listed_as
from planloop_runtime.inference.checked import Finding

NAME = "coordinator"
_MOST_PARTS = 5
_SHOWN_AGENTS = 8
_TEXT = {"type": "string", "minLength": 3}
_FLAG = {"type": "boolean"}


def is_wanted(job: PlanJob) -> bool:
    """For a first plan, and again after a comment or a part that failed. Otherwise the loop carries on."""
    request = job.request
    if request.plan:
        failed = request.failures[-1].step if request.reason == "failed" else None
        is_part = failed is not None and (runs_as_child(failed) or failed.tool == MANAGE_TEAM)
        return request.planned_by == NAME and (is_part or request.reason == "comment")
    is_called = request.mandate is None and not request.depth and bool(_called_on(job))
    return (_leads(job) or is_called) and request.strategy in ("auto", "hierarchical") and DELEGATE in job.tools


def _leads(job: PlanJob) -> bool:
    mandate = job.request.mandate
    return bool(mandate and mandate.agent.name == COORDINATOR.name and not mandate.above)


def _called_on(job: PlanJob) -> list[Agent]:
    """The agents that the goal addresses as `@name`."""
    words = {word.strip(punctuation.replace("@", "")).casefold() for word in job.goal.split()}
    return [agent for agent in job.request.agents if f"@{agent.name}".casefold() in words]


async def coordinate(job: PlanJob) -> Planned | Answered:
    team = _Team(job)
    if not (team.agents or team.may_hire):
        return await next_turn(job)
    reply = await ask_for_parts(job, "coordinate", team.schema(), team.describe(), team.check)
    if "parts" in reply:
        return team.steps(reply).planned(reply, NAME)
    tools = [listed_as(tool, "standing") for tool in job.request.tools if tool.name in ADMIN_TOOLS]
    return await next_turn(job.with_request(tools=[*tools, *(job.tools[n] for n in ALWAYS_ALLOWED if n in job.tools)]))


class _Team:
    def __init__(self, job: PlanJob) -> None:
        self.job, request, called = job, job.request, _called_on(job)
        fitting = sorted(request.agents, key=lambda agent: -share_of(f"{agent.name} {agent.persona}", job.goal))
        shown = called if called and not request.team else [*called, *fitting][:_SHOWN_AGENTS]
        self.agents = {agent.name: agent for agent in request.agents if agent in shown}
        self.may_manage = _leads(job) and MANAGE_TEAM in job.tools
        was_refused = any(failure.step.tool == MANAGE_TEAM for failure in request.failures)
        self.may_form = self.may_manage and not (request.team or was_refused)
        self.may_hire = self.may_form and not called

    def describe(self) -> list[str]:
        lines = []
        for name, agent in self.agents.items():
            can = [verb for verb, able in (("reads", self._reads), ("writes", self._writes)) if able(agent)]
            lines.append(f"Agent {name} ({' and '.join(can) or 'uses no'} files): {brief(agent.persona, 200)}")
        return lines or ["No agents."]

    def schema(self) -> Schema:
        rest: Schema = {"objective": _TEXT, "uses_earlier": _FLAG, "writes": {"type": "string"}}
        kinds = [object_of(agent={"enum": list(self.agents)}, **rest)] if self.agents else []
        if self.may_hire:
            name = {"type": "string", "pattern": "^[a-z][a-z_]{2,23}$"}
            kinds.append(object_of(new_agent=name, persona=_TEXT | {"maxLength": 400}, **rest))
        # A small model fills every place that it is given.
        most = min(max(len(self.agents), 2) + self.may_hire, _MOST_PARTS)
        parts = parts_schema({"anyOf": kinds}, most if self.job.model.profile.terse else _MOST_PARTS)
        return {"type": "object", "anyOf": [parts, object_of(manage={"enum": [True]})]} if self.may_manage else parts

    async def check(self, reply: Reply) -> list[Finding]:
        hints, known = [], {agent.name: agent for agent in (COORDINATOR, *self.job.request.agents)}
        for part in reply.get("parts", []):
            if not part["objective"].strip() or not part.get("persona", "none").strip():
                hints.append("no objective or persona may be blank")
            elif part.get("new_agent") in known:
                hints.append(f"there is an agent {part['new_agent']} already")
            elif "agent" in part and part["writes"] and not self._writes(known[part["agent"]]):
                hints.append(f"{part['agent']} cannot write files; results are passed on as text")
        if "parts" in reply and not hints:
            new, failed = self.steps(reply).new, [failure.step for failure in self.job.request.failures]
            if not new or any(step.action == other.action for step in new for other in failed):
                hints.append("it repeats what was tried; word the part anew, or pick another agent")
        return [Finding(hint) for hint in hints]

    def steps(self, reply: Reply) -> PartSteps:
        steps, parts = PartSteps(self.job), reply["parts"]
        names = {part["agent"]: part["agent"] for part in parts if "agent" in part} | self._hire(steps, parts)
        needs = []
        if self.may_form:
            forming: dict[str, JsonValue] = {"action": "form", "members": [*names.values()]}
            needs = [steps.add(Step(id="team", tool=MANAGE_TEAM, args=forming, title="Form the team"))]
        notes: list[str] = []
        for number, part in enumerate(parts, 1):
            name = part.get("agent") or part["new_agent"]
            # An agent that can read no file has nothing else to work from.
            uses_earlier = part["uses_earlier"] or (name in self.agents and not self._reads(self.agents[name]))
            objective = part["objective"]
            if part["writes"] not in objective:
                objective += f"\nThe file to write: {part['writes']}"
            args = {"agent": names[name], "objective": escape(objective)}
            if material := "\n\n".join([self.job.inputs_template, *notes * uses_earlier]).strip():
                args["material"] = material
            title = brief(f"{name}: {part['objective']}", 160)
            added = steps.add(Step(id=f"part{number}", tool=DELEGATE, args=args, needs=needs, title=title))
            notes.append(f"Notes from {name}:\n{result_of(added)}")
        return steps

    def _hire(self, steps: PartSteps, parts: list[dict[str, Any]]) -> dict[str, str]:
        """Adds a request for each new agent. Its result names one that serves, which may be another."""
        names = {}
        for name, part in {part["new_agent"]: part for part in parts if "new_agent" in part}.items():
            writes = any(each["writes"] for each in parts if each.get("new_agent") == name)
            args: dict[str, JsonValue] = {"action": "create_agent", "name": name, "persona": escape(part["persona"])}
            args["role"] = "read-write" if writes else "read-only"
            step = Step(id=f"new_{name}", tool=MANAGE_TEAM, args=args, title=f"Ask for a new agent, {name}")
            names[name] = result_of(steps.add(step))
        return names

    def _reads(self, agent: Agent) -> bool:
        tools = (tool for name, tool in self.job.tools.items() if agent.tools is None or name in agent.tools)
        return any(tool.uses_files and (tool.guide.reads or not tool.guide.writes) for tool in tools)

    def _writes(self, agent: Agent) -> bool:
        tools = (tool for name, tool in self.job.tools.items() if agent.tools is None or name in agent.tools)
        return agent.role != "read-only" and any(tool.effects == "workspace" for tool in tools)
