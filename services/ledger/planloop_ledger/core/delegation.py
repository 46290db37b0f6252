"""What a step hands to a child task, and the bounds on that."""

from dataclasses import dataclass

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import text_of
from planloop_contracts.team_tools import MATERIAL, SEND_MESSAGE
from planloop_ledger.core.arguments import preview_arguments
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import StepState, TaskState


@dataclass(frozen=True)
class Errand:
    objective: str
    agent: str | None
    """With none, the parent's own agent does it."""
    material: str
    is_message: bool


def errand_of(state: TaskState, step: StepState) -> Errand:
    args = {name: text_of(value) for name, value in preview_arguments(state, step).items() if value is not None}
    is_message = step.step.tool == SEND_MESSAGE
    agent = args["agent"].strip() if "agent" in args else None
    return Errand(args.get("text" if is_message else "objective", ""), agent, args.get(MATERIAL, ""), is_message)


def check_errand(state: TaskState, errand: Errand, context: Context) -> None:
    if errand.agent is None:
        return
    registry, mandate, limit = context.policy.registry, state.origin.mandate, context.rules.max_agent_messages
    registry.agent(errand.agent)
    above = mandate.above if mandate else []
    if state.team and errand.agent not in (*registry.team(state.team).members, *above, state.goal.agent):
        raise PlanloopError("role_refused", f"the agent {errand.agent} is not in the team {state.team}")
    if errand.is_message and state.origin.messages_before + state.usage.messages >= limit:
        raise too_many_messages(limit)
    if not errand.is_message and errand.agent in above:
        chain = " -> ".join([*above, state.goal.agent or "", errand.agent])
        raise PlanloopError("delegation_loop", f"the work would go round in a loop: {chain}")


def too_many_messages(limit: int) -> PlanloopError:
    return PlanloopError("message_limit", f"the agents have sent their {limit} messages (setting max_agent_messages)")
