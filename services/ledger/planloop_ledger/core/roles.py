"""What the agent that does a task may do. It is asked afresh for each step, so a change to an agent holds at once."""

from collections.abc import Iterable
from dataclasses import dataclass

from planloop_contracts.agents import ALWAYS_ALLOWED, Agent, AgentRole, Change, lesser_role
from planloop_contracts.base import Problem
from planloop_contracts.team_tools import ADMIN_TOOLS, CREATE_TOOL, DELEGATE, MANAGE_TEAM
from planloop_contracts.tools import ToolSpec
from planloop_ledger.core.arguments import preview_arguments
from planloop_ledger.core.concerns import written_path
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import StepState, TaskState


@dataclass(frozen=True)
class Rights:
    holder: str
    role: AgentRole
    tools: frozenset[str] | None

    def has_tool(self, name: str) -> bool:
        return self.tools is None or name in self.tools or name in ALWAYS_ALLOWED

    def refusal_of(self, spec: ToolSpec) -> str | None:
        if not self.has_tool(spec.name):
            return f"{spec.name} is not among the tools of {self.holder}"
        if spec.name in ADMIN_TOOLS and self.role != "admin":
            return f"{spec.name} needs the role admin, and {self.holder} is {self.role}"
        if spec.effects == "outside" and not spec.only_reads and self.role == "read-only":
            return f"{spec.name} acts outside the workspace, and {self.holder} is read-only"
        return None

    def lack_for(self, agent: Agent) -> str | None:
        """What that agent has, and the holder does not."""
        if lesser_role(self.role, agent.role) != agent.role:
            return f"the role {agent.role}"
        if agent.tools is None:
            return None if self.tools is None else "every tool"
        return next((f"the tool {name}" for name in agent.tools if not self.has_tool(name)), None)


def rights_of(state: TaskState, context: Context) -> Rights:
    """A task that no agent does has the rights of the person who gave it."""
    mandate, agents = state.origin.mandate, context.policy.registry.agents
    tools = None if state.origin.tools is None else frozenset(state.origin.tools)
    if mandate is None:
        return Rights("this task", "admin", tools)
    role, holder = mandate.role, f"the agent {mandate.agent.name}"
    for agent in (agents[name] for name in (*mandate.above, mandate.agent.name) if name in agents):
        role = lesser_role(role, agent.role)
        if agent.tools is not None:
            tools = frozenset(agent.tools) if tools is None else tools & frozenset(agent.tools)
    return Rights(f"{holder}, working for {mandate.above[-1]}," if mandate.above else holder, role, tools)


def refusal_of_step(state: TaskState, step: StepState, context: Context) -> Problem | None:
    if (mandate := state.origin.mandate) is None:
        return None
    if gone := [name for name in (*mandate.above, mandate.agent.name) if name not in context.policy.registry.agents]:
        return Problem(code="agent_deleted", message=f"the agent {gone[0]} was deleted")
    if (spec := context.fleet.tools.get(DELEGATE if step.step.agent else step.step.tool or "")) is None:
        return None
    if refusal := rights_of(state, context).refusal_of(spec):
        return _refused(refusal)
    path = written_path(spec, preview_arguments(state, step))
    return refusal_of_changes(state, [path], context) if path else None


def refusal_of_changes(state: TaskState, paths: Iterable[str], context: Context) -> Problem | None:
    if state.origin.mandate is None or (rights := rights_of(state, context)).role != "read-only":
        return None
    others = [path for path in paths if not state.is_in_a_folder(path)]
    return _refused(f"it changes {', '.join(others[:10])}, and {rights.holder} is read-only") if others else None


def refusal_of_change(state: TaskState, step: StepState, change: Change, context: Context) -> Problem | None:
    """No agent grants more than it has, or touches an agent that has more."""
    rights, registry = rights_of(state, context), context.policy.registry
    tool = CREATE_TOOL if change.tools else MANAGE_TEAM
    if step.step.tool != tool:
        return _refused(f"only {tool} may propose this")
    if refusal := rights.refusal_of(context.fleet.tools[tool]):
        return _refused(refusal)
    if change.tools and not rights.has_tool("python"):
        return _refused(f"a made tool runs Python, and python is not among the tools of {rights.holder}")
    for agent in change.agents:
        if lack := rights.lack_for(agent):
            return _refused(f"{rights.holder} cannot give {agent.name} {lack}, which it does not have itself")
    touched = [*(agent.name for agent in change.agents), *(name for kind, name in change.removed if kind == "agent")]
    for name in touched:
        if name in registry.agents and (lack := rights.lack_for(registry.agents[name])):
            return _refused(f"{rights.holder} cannot change {name}, which has {lack}")
    return None


def _refused(message: str) -> Problem:
    return Problem(code="role_refused", message=message)
