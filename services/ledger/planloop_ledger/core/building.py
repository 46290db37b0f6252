"""A step's proposal to change the registry: whether it may, who must agree, and what they are shown."""

from pydantic import JsonValue

from planloop_contracts import events as e
from planloop_contracts.agents import Change
from planloop_contracts.base import PlanloopError
from planloop_contracts.events import Event
from planloop_contracts.task import Concern
from planloop_ledger.core import approvals, roles
from planloop_ledger.core.context import Context
from planloop_ledger.core.registry import Registry
from planloop_ledger.core.state import READ_ONLY, StepState, TaskState


def judge(state: TaskState, step: StepState, change: Change, context: Context) -> Event:
    """Raises if the change is refused."""
    registry = context.policy.registry
    if refusal := roles.refusal_of_change(state, step, change, context):
        raise PlanloopError(refusal.code, refusal.message)
    registry.check(change, context.fleet.tools)
    if (change.agents or change.tools) and change.analysis is None:
        raise PlanloopError("bad_arguments", "a new agent or tool comes with its analysis")
    entries = registry.entries_for(change, f"{state.goal.agent or 'a step'} in task {state.id}")
    if entries and state.origin.replay:
        raise PlanloopError("not_replayed", "a replay changes no agent, team or tool")
    if entries and state.autonomy == READ_ONLY:
        return e.StepWithheld(step_id=step.id)
    # A new team only groups agents that there are.
    critical = [entry for entry in entries if entry.kind != "team" or entry.name in registry.teams]
    concerns = [
        Concern(
            kind="build",
            step_id=step.id,
            message=f"it {_verb(registry, entry.kind, entry.name, change)} the {entry.kind} {entry.name}",
            path=f"{entry.kind}:{entry.name}@{entry.version}",
        )
        for entry in critical
    ]
    team = change.teams[-1].name if change.teams else None
    gate = approvals.screen_build(state, step, context, concerns, _shown(change))
    return gate or e.RegistryChanged(step_id=step.id, entries=entries, team=team)


def _verb(registry: Registry, kind: str, name: str, change: Change) -> str:
    if (kind, name) in change.removed:
        return "deletes"
    exists = name in (registry.agents if kind == "agent" else registry.teams if kind == "team" else registry.tools)
    return "changes" if exists else "creates"


def _shown(change: Change) -> dict[str, JsonValue]:
    shown: dict[str, JsonValue] = {}
    for agent in change.agents:
        shown |= {"agent": agent.name} | agent.model_dump(mode="json", exclude={"name"}, exclude_none=True)
        shown.setdefault("tools", "all that its role allows")
    for team in change.teams:
        shown |= {"team": team.name, "members": [*team.members]}
    for tool in change.tools:
        shown |= {"tool": tool.name} | tool.model_dump(mode="json", exclude={"name"})
    if change.analysis:
        shown |= change.analysis.model_dump() | {"similar": ", ".join(change.similar) or "nothing in the registry"}
    return shown
