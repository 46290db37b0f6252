"""Who must agree before a plan runs, a step starts, or its changes count."""

from collections.abc import Iterable, Iterator
from typing import Any

from planloop_contracts import events as e
from planloop_contracts.events import Event
from planloop_contracts.files import FileChange, digest_of
from planloop_contracts.task import ApprovalRequest, Concern
from planloop_ledger.core import concerns
from planloop_ledger.core.arguments import preview_arguments
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import FINISHED, StepState, TaskState

READ_ONLY, EACH_STEP, PLAN_FIRST, NOTIFYING, UNATTENDED = range(5)
_ONLY_A_PERSON = ("confirm", "protected", "bounds")
"""Neither trust nor a saved plan's approval covers these."""


def plan_is_cleared(state: TaskState) -> bool:
    return state.autonomy != PLAN_FIRST or state.plan_approval is not None


def screen_plan(state: TaskState, context: Context) -> Event | None:
    if plan_is_cleared(state) or any(request.kind == "plan" for request in state.requests.values()):
        return None
    if concerns.grant_for(state, context):
        return e.ApprovalGranted(request=_request(state, "plan"), by="validator", actor="saved plan")
    return e.ApprovalRequested(request=_request(state, "plan", concerns=list(_foreseen(state, context))))


def screen_step(state: TaskState, step: StepState, context: Context) -> Event | None:
    """What must happen before the step may start, if anything."""
    spec = context.fleet.tools.get(step.step.tool or "")
    found: list[Concern] = []
    if state.autonomy < UNATTENDED:
        files = state.files_seen_by(step) if spec and spec.uses_files else {}
        found += _unapproved(state, step, concerns.before_running(state, step, context, files))
    # What code changes shows only once it has run, in a sandbox that keeps it from the user's files.
    harmless = spec and (spec.effects == "none" or (spec.effects == "workspace" and spec.sandboxed))
    if state.autonomy == READ_ONLY and (found or not harmless):
        return e.StepWithheld(step_id=step.id)
    if not step.approvals:
        if step.step.confirm:
            found.append(Concern(kind="confirm", step_id=step.id, message="the plan says to confirm it"))
        elif state.autonomy == EACH_STEP:
            found.append(Concern(kind="autonomy", step_id=step.id, message="at autonomy 1, every step needs approval"))
    if not found:
        return None
    return _ask(state, step, context, "step", concerns=found, args=preview_arguments(state, step))


def screen_changes(state: TaskState, step: StepState, context: Context, changes: list[FileChange]) -> Event | None:
    """What must happen before these changes count, if anything. A child task has answered for its own."""
    if not changes or step.child or state.autonomy == UNATTENDED:
        return None
    if state.autonomy == READ_ONLY:
        return e.StepWithheld(step_id=step.id)
    found = _unapproved(state, step, concerns.about_changes(state, step, context, changes))
    return _ask(state, step, context, "changes", concerns=found, changes=changes) if found else None


def approved_concerns(state: TaskState, step: StepState) -> set[tuple[str, str | None]]:
    shown = [concern for request, _ in step.approvals for concern in request.concerns]
    if state.plan_approval:
        # A plan shows an outside call only if it shows its arguments.
        whole = not step.step.steps_read() and not isinstance(state.steps[step.step.id].step.for_each, str)
        planned = (concern for concern in state.plan_approval.concerns if concern.step_id == step.step.id)
        shown += [concern for concern in planned if whole or concern.kind != "outside"]
    return {(concern.kind, concern.path) for concern in shown}


def trust_kinds(request: ApprovalRequest) -> set[str]:
    """The kinds of step that a request is about, or none if only a person may ever answer it."""
    if request.tool is None or any(concern.kind in _ONLY_A_PERSON for concern in request.concerns):
        return set()
    return {f"{request.tool}:{concern.kind}" for concern in request.concerns}


def trust_changes(state: TaskState, event: Event) -> Iterator[tuple[str, bool]]:
    """Each kind of step that this event speaks for, or against."""
    if isinstance(event, e.ApprovalRejected):
        yield from ((kind, False) for kind in trust_kinds(event.request))
    elif isinstance(event, e.StepResultEvent | e.StepFailed):
        completed = isinstance(event, e.StepResultEvent)
        for request, approver in state.steps[event.step_id].approvals:
            if approver == "human" or not completed:
                yield from ((kind, completed) for kind in trust_kinds(request))


def _unapproved(state: TaskState, step: StepState, found: Iterable[Concern]) -> list[Concern]:
    if not (found := list(found)):
        return []
    approved = approved_concerns(state, step)
    return [concern for concern in found if (concern.kind, concern.path) not in approved]


def _foreseen(state: TaskState, context: Context) -> Iterator[Concern]:
    files = set(state.files_seen_by(None))
    for step in (state.steps[step.id] for step in state.versions[-1].plan.all_steps):
        if step.status not in FINISHED:
            yield from concerns.before_running(state, step, context, files)
            spec = context.fleet.tools.get(step.step.tool or "")
            if spec and (path := concerns.written_path(spec, preview_arguments(state, step))):
                files.add(path)


def _ask(state: TaskState, step: StepState, context: Context, kind: str, **content: Any) -> Event:
    request = _request(state, kind, step_id=step.id, tool=step.step.tool, **content)
    if kinds := trust_kinds(request):
        if concerns.grant_for(state, context):
            return e.ApprovalGranted(request=request, by="validator", actor="saved plan")
        needed, counts = context.rules.trust_after, context.policy.clean_approvals
        if needed and all(counts.get((state.goal.project, kind), 0) >= needed for kind in kinds):
            return e.ApprovalGranted(request=request, by="validator", actor="trust")
    return e.ApprovalRequested(request=request)


def _request(state: TaskState, kind: Any, **content: Any) -> ApprovalRequest:
    request_id = digest_of(f"{state.id}/{state.traceparent}/{state.sequence}".encode())[:10]
    return ApprovalRequest(id=request_id, task_id=state.id, kind=kind, plan_version=state.version, **content)
