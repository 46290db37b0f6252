"""What to tell a person who is not watching: at autonomy 3, and when a scheduled run goes wrong."""

from typing import Any

from planloop_contracts import events as e
from planloop_contracts.events import Event
from planloop_contracts.wording import shortfall
from planloop_ledger.core.state import NOTIFYING, TaskState

_MESSAGE_LENGTH = 1000


def is_unwatched(state: TaskState) -> bool:
    return state.origin.schedule is not None or state.origin.unwatched


def notification_for(state: TaskState, event: Event) -> e.Notification | None:
    if state.origin.replay or (state.autonomy != NOTIFYING and not is_unwatched(state)):
        return None
    own = state.parent is None
    routine = own and state.autonomy == NOTIFYING
    match event:
        case e.PlanEvent(version=version, plan=plan) if routine and event.reason != "continue" and not state.held:
            return _note(state, "started", f"running version {version} of the plan: {len(plan.all_steps)} steps")
        case e.PlanResultEvent(answer=answer, outcome=outcome) if routine or (own and outcome != "done"):
            return _note(state, "completed", "\n".join(filter(None, [shortfall(outcome, event.left), answer])))
        case e.ApprovalRequested(request=request) if request.kind == "question":
            return _note(state, "approval", f"step {request.step_id} has a question: planloop show {state.id}")
        case e.ApprovalRequested(request=request) if not state.approver and len(state.requests) == 1:
            what = (
                f"step {request.step_id}" if request.step_id else "the plan" if request.kind == "plan" else "the diff"
            )
            return _note(state, "approval", f"{what} needs approval: planloop approve {state.id}")
        case e.StatusChanged(blocker=blocker) if blocker and blocker.needs_person:
            return _note(state, "blocked", blocker.message)
        case e.TaskFailed(error=error) if own:
            return _note(state, "failed", error.message)
    return None


def _note(state: TaskState, about: Any, message: str) -> e.Notification:
    return e.Notification(about=about, goal=state.goal.goal[:_MESSAGE_LENGTH], message=message[:_MESSAGE_LENGTH])
