"""The messages that one task's events send to its parent and its children."""

from collections.abc import Iterator

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.agents import AgentRole
from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.events import Event, Origin
from planloop_contracts.goal import Goal
from planloop_contracts.jobs import Failed, StepOutput
from planloop_contracts.references import text_of
from planloop_contracts.team_tools import MATERIAL
from planloop_ledger.core import budgets, review
from planloop_ledger.core.creation import agent_terms_of
from planloop_ledger.core.delegation import errand_of
from planloop_ledger.core.messages import ChildActed, ChildEnded, ChildReadProtected, ChildSpent, Create, TaskMessage
from planloop_ledger.core.notifications import is_unwatched
from planloop_ledger.core.state import StepState, TaskState

_ENDINGS = (e.PlanResultEvent, e.TaskFailed, e.TaskCancelled)
_PURPOSE_CHARACTERS = 4000


def messages_from(state: TaskState, event: Event) -> Iterator[tuple[str, TaskMessage]]:
    """They are decided in the same commit as the event."""
    if isinstance(event, e.StepEvent) and event.child:
        yield event.child, _child_of(state, state.steps[event.step_id], event.child)
    if parent := state.parent:
        if usage := budgets.usage_of(event):
            yield parent, ChildSpent(usage)
        if isinstance(event, e.ChildActed) or (isinstance(event, e.StepEvent) and not event.repeatable):
            yield parent, ChildActed(state.id)
        # A child can be private from its start, by what its agent's folder holds.
        if type(event) is e.ProtectedRead or (isinstance(event, _ENDINGS) and state.stays_local):
            yield parent, ChildReadProtected(state.id)
        if isinstance(event, _ENDINGS):
            yield parent, ChildEnded(state.id, _outcome_of(state, event))
    for child in (
        state.children if isinstance(event, (*_ENDINGS, e.TaskPaused, e.TaskResumed, e.AutonomyChanged)) else ()
    ):
        sender = {"id": f"{state.id}:{state.sequence}", "task_id": child, "actor": state.id}
        if isinstance(event, e.AutonomyChanged):
            yield child, c.SetAutonomy(**sender, autonomy=event.autonomy)
        else:
            yield child, {e.TaskPaused.TYPE: c.Pause, e.TaskResumed.TYPE: c.Resume}.get(event.TYPE, c.Cancel)(**sender)


def _child_of(state: TaskState, step: StepState, child: str) -> Create:
    allowed = state.origin.tools
    tools = allowed if step.step.tools is None else [t for t in step.step.tools if allowed is None or t in allowed]
    errand, mandate, engine = errand_of(state, step), state.origin.mandate, state.goal.engine
    if mandate and errand.agent and engine == mandate.agent.model:
        engine = None
    goal = Goal(
        id=child,
        goal=errand.objective,
        inputs={MATERIAL: errand.material} if errand.material else {},
        autonomy=state.autonomy,
        priority=state.goal.priority,
        read_only=state.goal.read_only,
        deadline=step.step.timeout and min(step.step.timeout, 1e9),
        budget=budgets.remaining(state),
        engine=step.step.engine or engine,
        constraints=state.goal.constraints,
        strategy=state.goal.strategy,
        project=state.goal.project,
        agent=errand.agent or state.goal.agent,
        team=state.team,
    )
    origin = Origin(
        snapshot=state.files_seen_by(step),
        unseen=[each.change for each in review.unseen_by(state, step)],
        submitter=state.origin.submitter,
        approver=state.approver,
        reader=state.goal_approver,
        depth=state.origin.depth + 1,
        tools=tools,
        unwatched=is_unwatched(state),
        as_of=state.as_of,
        replay=state.origin.replay,
        recorded=state.origin.recorded,
        purpose=state.origin.purpose or _purpose_of(state),
        handover="message" if errand.is_message else "delegation" if errand.agent else None,
        messages_before=state.origin.messages_before + state.usage.messages,
        **agent_terms_of(state),
    )
    role: AgentRole = "read-only" if errand.is_message else "admin"
    return Create(goal, origin, state.traceparent, created_by="planner", parent=state.id, role=role)


def _purpose_of(state: TaskState) -> str:
    inputs = f"\n{text_of(state.goal.inputs)}" if state.goal.inputs else ""
    return f"{state.restated or state.goal.goal.strip()}{inputs}"[:_PURPOSE_CHARACTERS]


def after_refusal(task_id: str, message: TaskMessage, refusal: PlanloopError) -> Iterator[tuple[str, TaskMessage]]:
    """A child that cannot be made fails its step."""
    if isinstance(message, Create) and message.parent:
        yield message.parent, ChildEnded(task_id, Failed(error=refusal.problem))


def _outcome_of(state: TaskState, ending: e.PlanResultEvent | e.TaskFailed | e.TaskCancelled) -> StepOutput | Failed:
    if isinstance(ending, e.PlanResultEvent):
        changes = {change.path: change.after for change in ending.files}
        return StepOutput(
            result=state.answer,
            changes=changes,
            losses=review.losses_of(state, changes),
            unseen=[each.change.path for each in review.unseen_by(state, None) if each.change.path in changes],
            sources=ending.sources,
            evidence=ending.evidence,
            outcome=ending.outcome,
            left=ending.left,
            warnings=ending.warnings,
        )
    error = ending.error or Problem(code="cancelled", message="its child task was cancelled")
    return Failed(error=Problem(code="timeout", message=error.message) if error.code == "deadline_exceeded" else error)
