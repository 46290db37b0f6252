"""`ask_user`: a step that a person's answer completes."""

from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.content import Content
from planloop_contracts.events import Event
from planloop_contracts.jobs import StepOutput
from planloop_contracts.references import text_of
from planloop_contracts.task import ApprovalRequest
from planloop_ledger.core import approvals
from planloop_ledger.core.arguments import preview_arguments
from planloop_ledger.core.notifications import is_unwatched
from planloop_ledger.core.state import UNATTENDED, StepState, TaskState


def is_attended(state: TaskState) -> bool:
    """Whether a person is expected to answer. Whoever approves everything in advance does not want to be asked."""
    return not (state.approver or state.autonomy == UNATTENDED or is_unwatched(state))


def ask(state: TaskState, step: StepState) -> Event:
    """Where nobody is expected to watch, a question with a default takes it."""
    args = preview_arguments(state, step)
    if args.get("default") is not None and (state.approver or state.autonomy == UNATTENDED):
        return answered(step.id, text_of(args["default"]))
    if state.origin.replay:
        raise PlanloopError("not_replayed", "a replay asks nobody")
    if not isinstance(args.get("choices") or [], list):
        raise PlanloopError("bad_arguments", "choices: it must be a list")
    request = approvals.new_request(state, "question", step_id=step.id, tool=step.step.tool, args=args)
    return e.ApprovalRequested(request=request)


def answer_to(request: ApprovalRequest, typed: str) -> str:
    """A choice may be given in any case, or by its number."""
    if request.kind != "question":
        raise PlanloopError("bad_input", f"request {request.id} is no question; approve or reject it")
    args = request.args or {}
    if not (typed := typed.strip()):
        if args.get("default") is None:
            raise PlanloopError("bad_input", "the answer is empty, and the question has no default")
        return text_of(args["default"])
    if not isinstance(listed := args.get("choices"), list) or not listed:
        return typed
    choices = [text_of(choice) for choice in listed]
    spellings = {str(number): choice for number, choice in enumerate(choices, 1)}
    spellings |= {choice.casefold(): choice for choice in choices} | {choice: choice for choice in choices}
    if (choice := spellings.get(typed, spellings.get(typed.casefold()))) is None:
        raise PlanloopError("bad_input", f"the answer must be one of: {', '.join(choices)}")
    return choice


def answered(step_id: str, text: str) -> e.StepReported:
    return e.StepReported(step_id=step_id, output=StepOutput(result=Content(text=text)))
