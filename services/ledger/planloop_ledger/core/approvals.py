"""Who must agree before a plan runs, a step starts, or its changes count."""

import re
from collections import ChainMap
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import JsonValue

from planloop_contracts import events as e
from planloop_contracts.base import Problem
from planloop_contracts.events import Event
from planloop_contracts.files import FileChange, digest_of
from planloop_contracts.task import ApprovalRequest, Concern
from planloop_contracts.team_tools import ADMIN_TOOLS, ASK_USER, runs_as_child
from planloop_ledger.core import concerns, protection, review, roles
from planloop_ledger.core.arguments import is_spelled_out, preview, preview_arguments
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import EACH_STEP, FINISHED, PLAN_FIRST, READ_ONLY, UNATTENDED, StepState, TaskState

_ONLY_A_PERSON = ("confirm", "loss", "secret", "protected", "bounds", "build")
"""Neither trust nor a saved plan's approval covers these."""


def plan_is_cleared(state: TaskState) -> bool:
    return not _asks_about_plan(state) or state.plan_approver is not None


def screen_plan(state: TaskState, context: Context) -> Event | None:
    if not _asks_about_plan(state) or state.plan_request or state.plan_approver == "human":
        return None
    version = state.versions[-1]
    if not (actor := "saved plan" if concerns.grant_for(state, context) else _earlier_approval(state, context)):
        request = new_request(
            state,
            "plan",
            concerns=foreseen(state, context),
            more_to_plan=not version.final or any(map(runs_as_child, version.plan.all_steps)),
            alternatives=version.alternatives,
            chosen=version.chosen,
        )
        return e.ApprovalRequested(request=request)
    if state.plan_approver is None:
        return e.ApprovalGranted(request=new_request(state, "plan"), by="validator", actor=actor)
    return None


def _asks_about_plan(state: TaskState) -> bool:
    if not state.versions or state.autonomy == READ_ONLY:
        return False
    return state.autonomy == PLAN_FIRST or (state.goal.choose == "person" and bool(state.versions[-1].alternatives))


def _earlier_approval(state: TaskState, context: Context) -> str | None:
    """The approval that covers this version, if the planner wrote it unasked and it stays within the task's copy.

    What it does to the user's files is asked about with the task's diff.
    """
    version = state.versions[-1]
    if state.goal_approver is None or version.author != "planner" or version.reason == "comment":
        return None
    to_run = (step for step in version.plan.all_steps if state.steps[step.id].status not in FINISHED)
    specs = filter(None, (context.fleet.tools.get(step.tool or "") for step in to_run))
    if any(spec.effects == "outside" or spec.name in ADMIN_TOOLS for spec in specs):
        return None
    if any(concern.kind not in review.DEFERRED for concern in foreseen(state, context)):
        return None
    return f"earlier approval by {state.goal_approver}"


def screen_step(state: TaskState, step: StepState, context: Context) -> Event | None:
    """What must happen before the step may start, if anything."""
    spec = context.fleet.tools.get(step.step.tool or "")
    if spec and spec.refusal:
        error = Problem(code="tool_refused", message=spec.refusal)
        return e.StepFailed(step_id=step.id, tool=spec.name, attempt=step.attempts, error=error)
    if refusal := roles.refusal_of_step(state, step, context):
        return e.StepFailed(step_id=step.id, tool=step.step.tool, attempt=step.attempts, error=refusal)
    found: list[Concern] = []
    if state.autonomy < UNATTENDED:
        found += concerns.before_running(state, step, context, partial(state.file_seen_by, step))
    # What code changes shows only once it has run, in a sandbox that keeps it from the user's files.
    harmless = spec and (spec.effects == "none" or (spec.effects == "workspace" and spec.sandboxed))
    if state.autonomy == READ_ONLY and (not harmless or _unapproved(state, step, context, found)):
        return e.StepWithheld(step_id=step.id)
    if not any(approver == "human" for _, approver in step.approvals):
        if step.step.confirm:
            found.append(Concern(kind="confirm", step_id=step.id, message="the plan says to confirm it"))
        elif state.autonomy == EACH_STEP and step.step.tool != ASK_USER:
            found.append(Concern(kind="autonomy", step_id=step.id, message="at autonomy 1, every step needs approval"))
    found = _unapproved(state, step, context, found)
    # What is sent or announced outside cannot be taken back if the changes are then rejected.
    shows_changes = spec and spec.effects == "outside" and (spec.uses_files or not spec.only_reads)
    unseen = review.due(state, step) if shows_changes else []
    if not unseen and not _needs_answer_now(state, found):
        return None
    changes = [each.change for each in unseen]
    found += review.concerns_about(state, unseen, changes)
    return _ask(state, step, context, "step", concerns=found, args=preview_arguments(state, step), changes=changes)


def screen_secret(state: TaskState, step: StepState, reason: str) -> Event:
    """Only the step's executor knows which hosts a secret is bound to, so it is the one that calls for this."""
    concern = Concern(kind="secret", step_id=step.id, message=reason)
    about = {"step_id": step.id, "tool": step.step.tool, "args": preview_arguments(state, step)}
    return e.ApprovalRequested(request=new_request(state, "step", concerns=[concern], **about))


def is_call_approved(state: TaskState, step: StepState, context: Context) -> bool:
    """Whether a person saw this outside call, or bounded its hosts in approving the saved plan."""
    approvers = (by for request, by in step.approvals if request.kind == "step")
    if any(by == "human" or concerns.grant_for(state, context) for by in approvers):
        return True
    return not step.caller and ("outside", None) in state.steps[step.step.id].shown


def screen_changes(state: TaskState, step: StepState, context: Context, changes: list[FileChange]) -> Event | None:
    """What must happen before these changes count, if anything. A child task has answered for its own."""
    if not changes or step.child or state.autonomy == UNATTENDED:
        return None
    if state.autonomy == READ_ONLY:
        return e.StepWithheld(step_id=step.id)
    found = list(concerns.about_changes(state, step, context, changes))
    # Leave to read a protected file must not make changing it a matter for the validator.
    if not _needs_answer_now(state, unapproved := _unapproved(state, step, context, found)):
        return None
    open_paths = {concern.path for concern in unapproved}
    found = [concern for concern in found if concern.path in open_paths]
    return _ask(state, step, context, "changes", concerns=found, changes=changes)


def screen_result(state: TaskState, unseen: list[review.Unseen]) -> Event | None:
    """The one request about all that the task changed. At autonomy 0 nobody is asked, and it stays a draft."""
    if state.autonomy == READ_ONLY:
        return None
    changes = state.file_changes()
    found = list(review.concerns_about(state, unseen, changes))
    return e.ApprovalRequested(request=new_request(state, "changes", concerns=found, changes=changes))


def _needs_answer_now(state: TaskState, found: list[Concern]) -> bool:
    return any(not state.generated or concern.kind not in review.DEFERRED for concern in found) if found else False


def screen_build(
    state: TaskState, step: StepState, context: Context, found: list[Concern], shown: dict[str, JsonValue]
) -> Event | None:
    if state.autonomy == UNATTENDED or not (found := _unapproved(state, step, context, found)):
        return None
    return _ask(state, step, context, "changes", concerns=found, args=shown)


def approved_concerns(state: TaskState, step: StepState, context: Context) -> Container[tuple[str, str | None]]:
    """What the validator approved stays approved only while it would approve it again."""
    standing = (request for request, by in step.approvals if by == "human" or _validator_for(state, request, context))
    own: dict[tuple[str, str | None], None] = {
        (concern.kind, concern.path): None for request in standing for concern in request.concerns
    }
    return own if step.caller else ChainMap(own, state.steps[step.step.id].shown)


def withheld_files(state: TaskState, step: StepState | None, context: Context) -> list[str]:
    """The protected files that a job does not get. A step gets those that it asks for, once a person approves."""
    protected = protection.protected_paths(state, context)
    given: Container[tuple[str, str | None]] = ()
    if step and state.autonomy < UNATTENDED:
        given = approved_concerns(state, step, context)
    elif step:
        asked = concerns.before_running(state, step, context, partial(state.file_seen_by, step))
        given = {(concern.kind, concern.path) for concern in asked}
    gets_excluded = ("protected", protection.ALL_EXCLUDED) in given
    return [
        path
        for path, reason in protected.items()
        if not (reason == "excluded" and gets_excluded) and ("protected", path) not in given
    ]


def trust_kinds(request: ApprovalRequest) -> set[str]:
    """The kinds of step that a request is about, or none if only a person may ever answer it."""
    if request.tool is None or any(concern.kind in _ONLY_A_PERSON for concern in request.concerns):
        return set()
    if request.kind == "step" and request.changes:
        return set()
    return {f"{request.tool}:{concern.kind}" for concern in request.concerns}


def trust_changes(state: TaskState, event: Event) -> Iterator[tuple[str, bool]]:
    """Each kind of step that this event speaks for, or against."""
    if type(event) is e.ApprovalRejected:
        yield from ((kind, False) for kind in trust_kinds(event.request))
    elif type(event) is e.StepResultEvent or type(event) is e.StepFailed:
        completed = type(event) is e.StepResultEvent
        for request, approver in state.steps[event.step_id].approvals:
            # Nobody looked at what was approved in advance.
            if (approver == "human" and not state.origin.approver) or not completed:
                yield from ((kind, completed) for kind in trust_kinds(request))


def _unapproved(state: TaskState, step: StepState, context: Context, found: Iterable[Concern]) -> list[Concern]:
    if not (found := [each for each in found if each.kind != "overwrite" or not state.is_in_a_folder(each.path or "")]):
        return []
    approved = approved_concerns(state, step, context)
    return [concern for concern in found if (concern.kind, concern.path) not in approved]


def foreseen(state: TaskState, context: Context) -> list[Concern]:
    """What is critical in the plan, as far as it shows."""
    return list(dict.fromkeys(_concerns_ahead(state, context)))


def _concerns_ahead(state: TaskState, context: Context) -> Iterator[Concern]:
    files = set(state.files_seen_by(None))
    for step in (state.steps[step.id] for step in state.versions[-1].plan.all_steps):
        spec = context.fleet.tools.get(step.step.tool or "")
        for call in _known_calls(state, step) if step.status not in FINISHED else ():
            for concern in concerns.before_running(state, call, context, files.__contains__):
                yield concern.model_copy(update={"step_id": step.id})
            if spec and (path := concerns.written_path(spec, preview_arguments(state, call))):
                files.add(path)


def _known_calls(state: TaskState, step: StepState) -> list[StepState]:
    """Each item of a `for_each` that the plan spells out, or else the step itself."""
    items = preview(state, step, step.step.for_each) if is_spelled_out(step.step) else None
    if not isinstance(items, list):
        return [step]
    one = step.step.model_copy(update={"for_each": []})
    return [replace(step, id=f"{step.id}[{index}]", step=one, item=item) for index, item in enumerate(items)]


def _ask(state: TaskState, step: StepState, context: Context, kind: str, **content: Any) -> Event:
    request = new_request(state, kind, step_id=step.id, tool=step.step.tool, **content)
    if actor := _validator_for(state, request, context):
        return e.ApprovalGranted(request=request, by="validator", actor=actor)
    return e.ApprovalRequested(request=request)


def _validator_for(state: TaskState, request: ApprovalRequest, context: Context) -> str | None:
    if not (kinds := trust_kinds(request)):
        return None
    if concerns.grant_for(state, context):
        return "saved plan"
    needed, counts = context.rules.trust_after, context.policy.clean_approvals
    if not needed or any(counts.get((state.goal.project, kind), 0) < needed for kind in kinds):
        return None
    if all(concern.kind != "outside" for concern in request.concerns):
        return "trust"
    # Any result may hold what an earlier step read in a protected file.
    return None if protection.is_private(state, context) or _may_follow_orders(state, request, context) else "trust"


def _may_follow_orders(state: TaskState, request: ApprovalRequest, context: Context) -> bool:
    """Whether a model, which may have read anything, chose an outside call beyond fetching from the goal's hosts."""
    if not (state.generated or state.steps[request.step_id or ""].caller):
        return False
    spec = context.fleet.tools.get(request.tool or "")
    named = set() if state.parent else set(re.findall(r"[\w-]+(?:\.[\w-]+)*", state.goal.goal.lower()))
    return not (spec and spec.only_reads and named.issuperset(concerns.hosts_in(request.args or {})))


def new_request(state: TaskState, kind: Any, **content: Any) -> ApprovalRequest:
    request_id = digest_of(f"{state.id}/{state.traceparent}/{state.sequence}".encode())[:10]
    return ApprovalRequest(id=request_id, task_id=state.id, kind=kind, plan_version=state.version, **content)
