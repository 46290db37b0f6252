"""The coordinator's plans: it picks or asks for agents, forms their team, delegates a part to each, and reports."""

import re
from dataclasses import dataclass, replace
from typing import Any

from pydantic import JsonValue

from planloop_contracts.agents import ALWAYS_ALLOWED, COORDINATOR, Agent
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Planned, PlanRequest
from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.references import escape, text_of
from planloop_contracts.team_tools import ADMIN_TOOLS, DELEGATE, MANAGE_TEAM
from planloop_planner.briefed import called_on
from planloop_planner.case import STALLED, Case, Schema, object_of
from planloop_planner.draft import result_of
from planloop_planner.hierarchical import merged_results
from planloop_planner.material import SEVERAL
from planloop_planner.replanning import same_action
from planloop_planner.situation import Situation, brief
from planloop_planner.wording import key_words, read_goal
from planloop_runtime.prompts import load_prompt

NAME = "coordinator"
_MAX_PARTS = 5
_SHOWN_AGENTS = 8
_WRITING_TOOLS = frozenset({"write_file", "save_table", "draw_chart", "python", "shell"})
_READING_TOOLS = frozenset({"read_file", "search", "grep", "query_texts", "query_table", "sql", "python", "shell"})
_FILE = r"\w[\w/-]*\.(?:md|txt|pdf|docx|html?)\b"
_FILE_LIST = re.compile(rf"(?:all )?(?:the )?{_FILE}(?:(?:,? and |, ){_FILE})+(?: files)?")
_NEW_NAME = "^[a-z][a-z_]{2,23}$"
_MANAGES = re.compile(
    r"^\W*(?:please )?(?:create|make|add|hire|form|list|show|rate|rank|delete|remove|update|change|disband|wh\w+)\b"
    r"[^.]{0,40}\b(?:agents?|teams?|models?|tool)\b(?!,? (?:and|to) )",
    re.I,
)


@dataclass(frozen=True)
class _Part:
    agent: Agent
    is_new: bool
    objective: str
    uses_earlier: bool


def is_wanted(case: Case) -> bool:
    request = case.request
    if request.plan:
        return request.planned_by == NAME
    leads = _leads(request) or (request.mandate is None and not request.depth and bool(called_on(request)))
    return leads and request.strategy in ("auto", "hierarchical") and case.has_tool(DELEGATE)


def _leads(request: PlanRequest) -> bool:
    return bool(request.mandate and request.mandate.agent.name == COORDINATOR.name and not request.mandate.above)


async def coordinate(case: Case) -> Planned:
    request, situation = case.request, await case.situation()
    wording = situation.wording
    if _leads(request) and _MANAGES.search(request.goal) and not (wording.named or wording.targets):
        tools = [tool for tool in request.tools if tool.name in (*ADMIN_TOOLS, *ALWAYS_ALLOWED)]
        managing = replace(case, request=request.model_copy(update={"tools": tools}))
        return await managing.planned_directly()
    briefing = _Briefing(case, situation)
    if not (briefing.agents or briefing.may_hire):
        return await case.planned_directly()
    template = load_prompt(__package__, "coordinate")
    plan = await case.ask_until_sound(template, briefing.describe(), briefing.schema, briefing.read)
    return Planned(plan=plan, strategy=NAME)


class _Briefing:
    def __init__(self, case: Case, situation: Situation) -> None:
        self.request, self.situation = case.request, situation
        request, called = case.request, called_on(case.request)
        listed = called if called and not request.team else _fitting(request.agents, situation.goal)
        self.agents = {agent.name: agent for agent in listed}
        self.may_form = _leads(request) and case.has_tool(MANAGE_TEAM)
        was_refused = any(failure.step.tool == MANAGE_TEAM for failure in request.failures)
        self.may_hire = self.may_form and not (request.team or called or was_refused)
        targets = situation.wording.targets
        self.target = targets[0] if situation.wording.must_write and len(targets) == 1 else None

    def describe(self) -> str:
        request = self.request
        lines = [f"Agent {name} ({agent.role}): {brief(agent.persona, 200)}" for name, agent in self.agents.items()]
        # Shown its own tools and folders, a small model hands out parts about those.
        lines = [*(lines or ["No agents."]), self.situation.survey.describe(), *self.situation.describe_goal()]
        lines += [f"Change it so: {brief(said, 600)}" for said in request.comments]
        for failure in request.failures[-2:]:
            tried = failure.step.objective or text_of(failure.step.args.get("objective") or failure.step.title)
            lines.append(f"Failed: {brief(tried, 200)} Error: {brief(failure.error.message, 300)}")
        return "\n".join(lines)

    def schema(self) -> Schema:
        rest: Schema = {"objective": {"type": "string", "minLength": 3}, "uses_earlier": {"type": "boolean"}}
        kinds = [object_of(agent={"enum": list(self.agents)}, **rest)] if self.agents else []
        if self.may_hire:
            name = {"type": "string", "pattern": _NEW_NAME}
            kinds.append(object_of(new_agent=name, persona={"type": "string", "minLength": 3}, **rest))
        # A small model fills every place that it is given.
        most = min(max(len(self.agents), 2) + self.may_hire, _MAX_PARTS)
        return object_of(parts={"type": "array", "items": {"anyOf": kinds}, "minItems": 1, "maxItems": most})

    def read(self, reply: dict[str, Any]) -> Plan:
        written = reply.get("parts")
        if not isinstance(written, list) or not 1 <= len(written) <= _MAX_PARTS:
            raise PlanloopError("bad_output", f"it needs a list of 1 to {_MAX_PARTS} parts")
        parts = list({(p.agent.name, p.objective): p for p in map(self._part, written)}.values())
        saving = [number for number, part in enumerate(parts, 1) if self.target and self.target in part.objective]
        plan = self._plan(self._with_material(self._with_target(parts[: saving[-1]] if saving else parts)))
        for step in plan.steps:
            if any(same_action(step, failure.step) for failure in self.request.failures):
                raise PlanloopError(STALLED, "it repeats the part that failed; word it anew, or pick another agent")
        return plan

    def _part(self, written: object) -> _Part:
        if not isinstance(written, dict) or not (objective := text_of(written.get("objective") or "").strip()):
            raise PlanloopError("bad_output", "each part needs an agent and an objective")
        objective = self._on_the_right_files(objective)
        name, persona = text_of(written.get("agent") or written.get("new_agent")), text_of(written.get("persona") or "")
        known = self.agents | ({agent.name: agent for agent in self.request.agents} if self.may_hire else {})
        if name in known:
            return _Part(known[name], False, objective, bool(written.get("uses_earlier")))
        if not (self.may_hire and re.fullmatch(_NEW_NAME, name) and name != COORDINATOR.name and persona.strip()):
            raise PlanloopError("invalid_plan", f"{name} is not among the agents ({', '.join(self.agents) or 'none'})")
        new = Agent(name=name, persona=brief(persona, 400), role="read-only")
        return _Part(new, True, objective, bool(written.get("uses_earlier")))

    def _on_the_right_files(self, objective: str) -> str:
        """Asked about "the documents", a model lists some of them, and misspells others."""
        situation, wording = self.situation, self.situation.wording
        if SEVERAL.search(situation.goal) and not (wording.named or situation.survey.tables):
            objective = _FILE_LIST.sub(
                lambda listed: listed[0] if listed[0] in situation.goal else "all the documents", objective
            )
        said = read_goal(objective, situation.files)
        made_up = [path for path in (*said.missing, *said.targets) if path not in situation.goal]
        if made_up and (wording.targets or not wording.may_write):
            raise PlanloopError("invalid_plan", f"the goal has no file {made_up[0]}; results are passed on as text")
        return objective

    def _with_material(self, parts: list[_Part]) -> list[_Part]:
        """An agent that can read no file would make up what one holds."""
        blind = [part for part in parts if not _has_one_of(part, _READING_TOOLS) and self.situation.files]
        if parts[0] in blind and read_goal(parts[0].objective, self.situation.files).named:
            raise PlanloopError("invalid_plan", f"{parts[0].agent.name} cannot read files; another must go first")
        return [parts[0], *(replace(part, uses_earlier=True) if part in blind else part for part in parts[1:])]

    def _with_target(self, parts: list[_Part]) -> list[_Part]:
        """The part that saves the file has all before it to work from. A new agent may write only if it has to."""
        last, wording = parts[-1], self.situation.wording
        if (
            self.target
            and last.uses_earlier
            and _can_write(last)
            and all(self.target not in p.objective for p in parts)
        ):
            parts[-1] = replace(last, objective=f"{last.objective.rstrip('.')}. Save it to {self.target}")
        for number, part in enumerate(parts):
            saved = [path for path in wording.targets if path in part.objective]
            if saved and not _can_write(part):
                raise PlanloopError(
                    "invalid_plan", f"{part.agent.name} cannot write files, so it cannot save {saved[0]}"
                )
            writes = part.is_new and bool(saved or (wording.may_write and not wording.targets and part is last))
            agent = part.agent.model_copy(update={"role": "read-write"}) if writes else part.agent
            parts[number] = replace(part, agent=agent, uses_earlier=number > 0 and (part.uses_earlier or bool(saved)))
        return parts

    def _plan(self, parts: list[_Part]) -> Plan:
        steps, names = self._team_steps(parts)
        needs = [step.id for step in steps[-1:]]
        results: list[str] = []
        given = self.situation.inputs_template.strip()
        for number, part in enumerate(parts, 1):
            name, objective = names[part.agent.name], escape(part.objective)
            material = "\n\n".join(filter(None, [given, *(results if part.uses_earlier else [])]))
            fields: dict[str, Any] = {"id": f"part{number}", "needs": needs, "title": brief(part.objective, 100)}
            if material or part.is_new:
                args = {"agent": name, "objective": objective} | ({"material": material} if material else {})
                steps.append(Step(tool=DELEGATE, args={**args}, **fields))
            else:
                steps.append(Step(objective=objective, agent=name, **fields | {"title": None}))
            results.append(f"Notes from {part.agent.name}:\n{result_of(steps[-1].id)}")
        is_whole = len(parts) == 1 or parts[-1].uses_earlier
        is_saved = self.target is None or any(self.target in part.objective for part in parts)
        if is_whole and is_saved:
            report = Step(id=MERGE, tool="echo", args={"text": result_of(steps[-1].id)}, title="Report back")
            return Plan(steps=steps, merge=report)
        return merged_results(steps, results, None if is_saved else self.target, self.situation)

    def _team_steps(self, parts: list[_Part]) -> tuple[list[Step], dict[str, str]]:
        """A request for a new agent is answered with the name of one that serves, which may be another's."""
        request, names = self.request, {part.agent.name: part.agent.name for part in parts}
        if request.team or not self.may_form:
            # After a failure, the steps that formed the team stay, so that the finished parts can too.
            return [step for step in request.plan.steps if step.tool == MANAGE_TEAM] if request.plan else [], names
        steps = []
        writers_last = sorted((part.agent for part in parts if part.is_new), key=lambda new: new.role != "read-only")
        for agent in {agent.name: agent for agent in writers_last}.values():
            args: dict[str, JsonValue] = {"action": "create_agent", "name": agent.name}
            args |= {"persona": escape(agent.persona), "role": agent.role}
            steps.append(Step(id=f"new_{agent.name}", tool=MANAGE_TEAM, args=args, title="Ask for a new agent"))
            names[agent.name] = result_of(steps[-1].id)
        args = {"action": "form", "members": [*names.values()]}
        return [*steps, Step(id="team", tool=MANAGE_TEAM, args=args, title="Form the team")], names


def _can_write(part: _Part) -> bool:
    return part.is_new or (part.agent.role != "read-only" and _has_one_of(part, _WRITING_TOOLS))


def _has_one_of(part: _Part, tools: frozenset[str]) -> bool:
    return part.agent.tools is None or not tools.isdisjoint(part.agent.tools)


def _fitting(agents: list[Agent], goal: str) -> list[Agent]:
    """Of many, those whose names and personas share the most words with the goal."""
    wanted = key_words(goal)
    best = sorted(agents, key=lambda agent: -len(key_words(f"{agent.name} {agent.persona}") & wanted))[:_SHOWN_AGENTS]
    return [agent for agent in agents if agent in best]
