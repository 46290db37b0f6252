"""A task's status follows from what it has to do, and moves only as this table allows."""

from planloop_contracts.jobs import JobKind
from planloop_contracts.task import Blocker, Status
from planloop_ledger.core.approvals import plan_is_cleared
from planloop_ledger.core.context import Context
from planloop_ledger.core.reach import reach_of
from planloop_ledger.core.state import TaskState

_STOPS = {Status.PAUSED, Status.FAILED, Status.CANCELLED}
_WAITS = {Status.DRAFT, Status.PENDING_APPROVAL, Status.WAITING_APPROVAL, Status.ON_HOLD}
TRANSITIONS: dict[Status, set[Status]] = {
    Status.PENDING: {Status.PLANNING, Status.DRAFT, Status.PENDING_APPROVAL, Status.EXECUTING, Status.ON_HOLD, *_STOPS},
    Status.PLANNING: {Status.DRAFT, Status.PENDING_APPROVAL, Status.EXECUTING, Status.ON_HOLD, *_STOPS},
    Status.DRAFT: {Status.PENDING_APPROVAL, Status.EXECUTING, *_STOPS},
    Status.PENDING_APPROVAL: {Status.PLANNING, Status.EXECUTING, Status.ON_HOLD, *_STOPS},
    Status.EXECUTING: {Status.PLANNING, Status.COMPLETED, *_WAITS, *_STOPS},
    Status.WAITING_APPROVAL: {Status.PENDING_APPROVAL, Status.EXECUTING, *_STOPS},
    Status.ON_HOLD: {Status.PLANNING, Status.PENDING_APPROVAL, Status.EXECUTING, *_STOPS},
    Status.PAUSED: {Status.PENDING, Status.PLANNING, Status.EXECUTING, *_WAITS, Status.FAILED, Status.CANCELLED},
    Status.COMPLETED: set(),
    Status.FAILED: set(),
    Status.CANCELLED: set(),
}


def passes_through_executing(state: TaskState, status: Status) -> bool:
    """Only its steps can complete a task or make it wait for them, even if they do so at once."""
    return status != state.status and status not in TRANSITIONS[state.status]


def may_run(state: TaskState, kind: JobKind) -> bool:
    if state.paused:
        return False
    if kind in ("step", "expand", "gather"):
        return not state.held and state.halted_by is None and state.planning is None and plan_is_cleared(state)
    return True


def current_status(state: TaskState, context: Context) -> tuple[Status, Blocker | None]:
    if state.paused:
        return Status.PAUSED, None
    if not state.admitted:
        return Status.PENDING, None
    if state.plan_request:
        return Status.PENDING_APPROVAL, None
    working = Status.PLANNING if state.planning else Status.EXECUTING
    if state.children or any(map(state.is_at_work, state.claims.values())):
        return working, None
    reach = reach_of(state, context)
    places = [context.fleet.place(route, reach) for route in state.queued if may_run(state, route.kind)]
    blockers = [place for place in places if isinstance(place, Blocker) and context.fleet.complete]
    if len(blockers) < len(places):
        return working, None
    if state.unknown:
        step_id = state.unknown[0]
        remedy = f"planloop settle {state.id} --step {step_id} done|retry|fail"
        message = f"it is not known whether step {step_id} took effect; find out, then run: {remedy}"
        return Status.ON_HOLD, Blocker(code="unknown_outcome", message=message, needs_person=True)
    if state.requests:
        return Status.WAITING_APPROVAL, None
    return (Status.ON_HOLD, blockers[0]) if blockers else (Status.DRAFT, None)
