"""`manage_team`. It only proposes a change: the ledger checks it against the task's rights, and asks a person."""

from typing import Literal, get_args

from pydantic import ValidationError

from planloop_contracts.agent_queries import GET_REGISTRY, RegistryView
from planloop_contracts.agents import Agent, AgentRole, Analysis, Change, Team, lesser_role
from planloop_contracts.base import PlanloopError, describe_invalid
from planloop_contracts.endpoints import Nothing
from planloop_contracts.files import digest_of
from planloop_contracts.inference import Reach, Role, tiers_up_to
from planloop_contracts.outcomes import GET_OUTCOMES
from planloop_contracts.plan import Engine
from planloop_contracts.tools import Guide
from planloop_executor.tools.teams.analysis import alike, analysed, serving
from planloop_runtime.inference.breaker import Breaker
from planloop_runtime.inference.routing import Routing, candidates_among
from planloop_runtime.service import Service
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool, tool

Action = Literal["list", "models", "form", "disband", "create_agent", "update_agent", "delete_agent"]
_NAME_LENGTH = 64
_GUIDE = Guide(
    title="Manage the agents: {action}",
    summary="lists agents or models; creates, changes or deletes agents and teams",
    listing="never",
    advanced=("tools", "model", "capability", "analysis", "anyway"),
)
_RISKS: dict[AgentRole, str] = {
    "read-only": "It can read the workspace's files.",
    "read-write": "It can change files, and act outside the workspace with any such tool that it has.",
    "admin": "It can change files, act outside the workspace, and make further agents and tools.",
}


def manage_team_tool(service: Service) -> Tool:
    @tool(effects="none", guide=_GUIDE)
    async def manage_team(
        step: StepContext,
        action: Action,
        name: str = "",
        members: list[str] | None = None,
        persona: str | None = None,
        role: AgentRole | None = None,
        tools: list[str] | None = None,
        model: str | None = None,
        capability: Role | None = None,
        analysis: Analysis | None = None,
        anyway: bool = False,
    ) -> str:
        """Lists the agents, rates the models, forms or disbands a team, or creates, updates or deletes an agent."""
        if action == "models":
            return await _rated_models(service, capability)
        registry = await service.bus.request(GET_REGISTRY, Nothing())
        if action == "list":
            return _listed(registry)
        given = {"persona": persona, "role": role, "tools": tools, "model": model, "capability": capability}
        fields = {"name": name} | {field: value for field, value in given.items() if value is not None}
        try:
            if action == "form":
                return _form(step, registry, name, members or [])
            if action == "create_agent":
                return await _create(step, registry, Agent.model_validate(fields), analysis, anyway)
            if action == "disband":
                _require(name, "team", [team.name for team in registry.teams])
                step.proposal = Change(removed=[("team", name)])
            elif action == "delete_agent":
                _require(name, "agent", [agent.name for agent in registry.agents])
                step.proposal = Change(removed=[("agent", name)])
            else:
                _require(name, "agent", [agent.name for agent in registry.agents])
                old = next(agent for agent in registry.agents if agent.name == name)
                await _propose(step, registry, old.revised(fields), analysis)
        except ValidationError as error:
            raise PlanloopError("bad_arguments", describe_invalid(error)) from None
        return name

    return manage_team


def _require(name: str, kind: str, names: list[str]) -> None:
    if name not in names:
        raise PlanloopError("not_found", f"there is no {kind} {name!r} (there are: {', '.join(names) or 'none'})")


def _listed(registry: RegistryView) -> str:
    lines = [f"Agent {agent.name} ({agent.role}, {agent.state}): {agent.persona}" for agent in registry.agents]
    lines += [f"Team {team.name}: {', '.join(team.members)}" for team in registry.teams]
    return "\n".join([*lines, *(f"Tool {each.name}: {each.tool.description}" for each in registry.tools if each.tool)])


async def _rated_models(service: Service, only: Role | None) -> str:
    settings, outcomes = service.settings, (await service.bus.request(GET_OUTCOMES, Nothing())).models
    reach = Reach(tiers_up_to(settings.model_tier), None, tuple(settings.roles.items()), tuple(settings.disabled))
    candidates = candidates_among(service.fleet.members.values(), Engine(), reach, outcomes)
    routing = Routing(candidates, reach, Breaker(settings.model_rest_seconds))
    lines = [
        f"{category} {rank}. {each.member.backend}/{each.model.name}: score {routing.score(each, category):.2f}"
        for category in ([only] if only else get_args(Role))
        for rank, each in enumerate((choice.candidate for choice in routing.ranking(category)), 1)
    ]
    return "\n".join(lines) or "No model is available."


def _form(step: StepContext, registry: RegistryView, name: str, members: list[str]) -> str:
    """With no name, it is the team that has just these members, or a new one that is named for them."""
    members = list(dict.fromkeys(members))
    same = [team for team in registry.teams if set(team.members) == set(members) and name in ("", team.name)]
    if not (name or same):
        name = "-".join(members)
        if len(name) > _NAME_LENGTH or any(team.name == name for team in registry.teams):
            name = f"{name[: _NAME_LENGTH - 7]}-{digest_of(' '.join(members).encode())[:6]}"
    team = same[0] if same else Team(members=members, name=name or "team")
    step.proposal = Change(teams=[team])
    return team.name


async def _create(step: StepContext, registry: RegistryView, new: Agent, given: Analysis | None, anyway: bool) -> str:
    able = {agent.name: agent.persona for agent in registry.agents if _can_stand_in(agent, new)}
    if not anyway and (name := await serving(step, new.persona, able)):
        step.warn(f"The agent {name} already serves, so none was created. To have one, give `anyway: true`.")
        return name
    if any(agent.name == new.name for agent in registry.agents):
        raise PlanloopError("name_taken", f"another agent is named {new.name}; pick another name, or use update_agent")
    await _propose(step, registry, new, given)
    return new.name


def _can_stand_in(old: Agent, new: Agent) -> bool:
    has_tools = old.tools is None or (new.tools is not None and set(new.tools) <= set(old.tools))
    has_model = (new.model, new.capability) in ((None, None), (old.model, old.capability))
    return has_tools and has_model and lesser_role(old.role, new.role) == new.role


async def _propose(step: StepContext, registry: RegistryView, agent: Agent, given: Analysis | None) -> None:
    risks = [_RISKS[agent.role], *["Its tools are not limited to a list."] * (agent.tools is None)]
    analysis = await analysed(step, f"Agent {agent.name}: {agent.persona}", given, risks)
    others = {other.name: other.persona for other in registry.agents if other.name != agent.name}
    step.proposal = Change(agents=[agent], analysis=analysis, similar=alike(agent.persona, others))
