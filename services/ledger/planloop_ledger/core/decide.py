"""The core's one entrance: a message goes in, and facts come out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from planloop_contracts import events as e
from planloop_contracts.agents import Entry
from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Command
from planloop_contracts.events import Event
from planloop_contracts.files import Changes
from planloop_contracts.jobs import Failed, Report
from planloop_contracts.task import Status
from planloop_contracts.tool_calls import ToolCall
from planloop_ledger.core import approvals, creation, family, steps, tool_calls, workers
from planloop_ledger.core import messages as m
from planloop_ledger.core.context import Context
from planloop_ledger.core.evolve import begin, evolve
from planloop_ledger.core.facts import NewFact
from planloop_ledger.core.notifications import notification_for
from planloop_ledger.core.people import on_command
from planloop_ledger.core.progress import advance
from planloop_ledger.core.protection import folders_to_store
from planloop_ledger.core.state import TaskState
from planloop_ledger.core.status import TRANSITIONS


@dataclass(slots=True)
class Decision:
    state: TaskState
    facts: list[NewFact] = field(default_factory=list)
    messages: list[tuple[str, m.TaskMessage]] = field(default_factory=list)
    trust: list[tuple[str, bool]] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    folders: dict[str, Changes] = field(default_factory=dict)
    """These two are for the registry, which takes them before the next decision."""


def handle(task_id: str, state: TaskState | None, message: m.TaskMessage, context: Context) -> Decision:
    """Changes the state in place. A PlanloopError is a refusal, and leaves it as it was."""
    if state is not None:
        if isinstance(message, m.Create) and creation.fingerprint_of(message.goal) != state.created.fingerprint:
            raise PlanloopError("id_conflict", f"id: another goal already has the id {state.id}")
        decision = Decision(state)
    elif isinstance(message, m.Create):
        first = _fact(task_id, 1, message.traceparent, creation.accept(message, context), context, None)
        decision = Decision(state := begin(first), [first])
    else:
        raise PlanloopError("not_found", f"there is no task {task_id}")
    cause = message.id if isinstance(message, Command) else None
    for event in decide(state, message, context):
        _record(decision, event, context, cause)
        if notification := notification_for(state, event):
            _record(decision, notification, context, cause)
        if type(event) is e.PlanResultEvent:
            decision.folders = folders_to_store(state, context)
        if type(event) is e.RegistryChanged:
            # What comes next must see the change, so it is left to a decision of its own, in the same commit.
            decision.entries = event.entries
            decision.messages.append((task_id, m.Reconsider()))
            break
    return decision


def decide(state: TaskState, message: m.TaskMessage, context: Context) -> Iterator[Event]:
    """Lazy: the caller applies each event to the state before it asks for the next."""
    match message:
        case m.Claim():
            # Time, settings or a saved plan's approval may have changed since the job was offered.
            yield from advance(state, context)
            yield from workers.on_claim(state, message, context)
            # One more job under way gives a task that is executing nothing new to do.
            if message.token in state.claims and state.status is Status.EXECUTING and not state.calling:
                return
        case Report():
            yield from workers.on_report(state, message, context)
        case Command() if message.id not in state.commands_seen:
            yield from on_command(message, state, context)
        case ToolCall():
            yield from tool_calls.on_call(state, message, context)
        case m.LeaseExpired(token=token):
            yield from workers.on_expiry(state, token, context)
        case m.CallMade(call=call) if call.call_id not in state.calls_seen:
            yield e.ModelCalled(call=call)
        case m.ChildSpent(usage=usage) if not state.status.ended:
            yield e.ChildUsed(usage=usage)
        case m.ChildActed(child=child) if child in state.children and not state.status.ended:
            if not state.steps[state.children[child]].acted:
                yield e.ChildActed(step_id=state.children[child])
        case m.ChildReadProtected(child=child) if child in state.children and not state.status.ended:
            if not state.stays_local:
                yield e.ProtectedRead(step_id=state.children[child])
        case m.ChildEnded(child=child, outcome=outcome) if child in state.children and not state.status.ended:
            step = state.steps[state.children[child]]
            if isinstance(outcome, Failed):
                yield steps.failure(step, outcome.error)
            else:
                yield e.StepReported(step_id=step.id, output=outcome)
    yield from advance(state, context)


def _record(decision: Decision, event: Event, context: Context, cause: str | None) -> None:
    state, before = decision.state, decision.state.status
    fact = _fact(state.id, state.sequence + 1, state.traceparent, event, context, cause)
    decision.facts.append(fact)
    decision.trust += approvals.trust_changes(state, event)
    evolve(state, fact)
    assert state.status == before or state.status in TRANSITIONS[before], f"{before} cannot become {state.status}"
    if state.parent or state.children:
        decision.messages += family.messages_from(state, event)


def _fact(task_id: str, sequence: int, traceparent: str, event: Event, context: Context, cause: str | None) -> NewFact:
    # The span id tells a task from a deleted one that had its id, which the broker would take for a duplicate.
    fact_id = f"{task_id}-{traceparent[36:44]}-{sequence}"
    return NewFact(fact_id, task_id, traceparent, context.now, sequence, event, cause)
