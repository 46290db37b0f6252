"""How each event changes a task. Replaying its events always gives the same state."""

from collections.abc import Iterable
from functools import cache

from planloop_contracts import events as e
from planloop_contracts.events import Fact
from planloop_contracts.guidance import SKILLS_FOLDER, is_guidance
from planloop_contracts.task import PlanVersion, Status, StepStatus
from planloop_ledger.core import graph
from planloop_ledger.core.arguments import is_spelled_out
from planloop_ledger.core.budgets import usage_of
from planloop_ledger.core.evolve_work import apply, take
from planloop_ledger.core.facts import NewFact
from planloop_ledger.core.state import FINISHED, Route, TaskState


def begin(fact: Fact | NewFact) -> TaskState:
    created = fact.data
    assert isinstance(created, e.TaskCreated)
    approver, paths = created.origin.approver, list(created.origin.snapshot)
    state = TaskState(fact.subject, created, fact.time, fact.time, fact.traceparent, created.autonomy, approver, paths)
    state.sequence, state.warnings = fact.sequence, list(created.warnings)
    state.held, state.goal_approver = created.request.draft, created.origin.reader
    for path in filter(is_guidance, paths):
        (state.skill_files if path.startswith(SKILLS_FOLDER) else state.rules_files).append(path)
    state.team, state.stays_local = created.request.team, created.origin.stays_local
    return state


def replay(facts: Iterable[Fact | NewFact]) -> TaskState:
    first, *rest = facts
    state = begin(first)
    for fact in rest:
        evolve(state, fact)
    return state


def evolve(state: TaskState, fact: Fact | NewFact) -> None:
    state.sequence, state.updated_at = fact.sequence, fact.time
    if fact.cause:
        state.commands_seen.add(fact.cause)
    if not isinstance(event := fact.data, dict):
        if usage := usage_of(event):
            state.usage += usage
        _applier(type(event))(event, state)


_applier = cache(apply.dispatch)


@apply.register
def _(event: e.PlanningRequested, state: TaskState) -> None:
    state.admitted, state.planning = True, event.reason
    state.open_job(Route("plan", engine=state.goal.engine, uses_model=True))


@apply.register
def _(event: e.ReplanEvent, state: TaskState) -> None:
    state.close_jobs(None, "diagnose", "check")
    graph.reopen_waiting_steps(state)
    state.planning, state.answered = event.reason, None
    state.open_job(Route("plan", engine=state.goal.engine, uses_model=True))
    if event.comment is not None:
        state.comments.append(event.comment)
    if event.step_id and event.error:
        state.failures.append(state.failure_of(state.steps[event.step_id], event.diagnosis))
        state.failed_version = event.from_version
        state.replans_without_progress += 1


@apply.register
def _(event: e.PlanEvent, state: TaskState) -> None:
    state.versions.append(PlanVersion(**{name: getattr(event, name) for name in PlanVersion.model_fields}))
    state.admitted, state.answer_checked = True, False
    state.restated = event.restated or state.restated
    state.titles |= event.titles
    state.generated |= event.author == "planner"
    state.planning = state.plan_approver = state.approved_by = state.halted_by = state.answered = None
    _drop_work(state)
    state.rejected_steps.clear()
    graph.adopt_plan(state, event.plan, event.kept)


@apply.register
def _(event: e.AnswerGiven, state: TaskState) -> None:
    _drop_work(state)
    graph.drop(state, event.dropped)
    state.answered, state.answer_checked = event, False
    state.planning = state.halted_by = None
    state.rejected_steps.clear()


@apply.register
def _(event: e.DraftReleased, state: TaskState) -> None:
    state.held = False


@apply.register
def _(event: e.ApprovalRequested, state: TaskState) -> None:
    state.requests[event.request.id] = event.request
    if event.request.step_id:
        step = take(state, event.request.step_id)
        step.status = StepStatus.WAITING_APPROVAL
        if any(concern.kind == "secret" for concern in event.request.concerns):
            # Its executor turned back before the call.
            step.repeatable, step.acted = True, False
    elif event.request.kind == "plan":
        state.plan_request, state.plan_approver = event.request.id, None


@apply.register
def _(event: e.ApprovalGranted, state: TaskState) -> None:
    state.requests.pop(event.request.id, None)
    state.approved_by = state.approved_by or event.by
    if event.by == "human":
        state.reviewed.update(event.request.changes)
    if event.request.kind == "plan":
        state.goal_approver = event.actor if event.by == "human" else state.goal_approver
        state.plan_request, state.plan_approver = None, event.by
        state.approved_by = "human" if state.goal_approver else event.by
        # A plan shows an outside call only if it shows its arguments.
        spelled_out = {step.id for step in state.versions[-1].plan.all_steps if is_spelled_out(step)}
        for concern in event.request.concerns:
            if concern.kind != "outside" or concern.step_id in spelled_out:
                state.steps[concern.step_id].shown[concern.kind, concern.path] = None
    elif event.request.step_id:
        step = take(state, event.request.step_id)
        step.approvals.append((event.request, event.by))
        graph.reopen(state, step)


@apply.register
def _(event: e.ApprovalRejected | e.QuestionAnswered, state: TaskState) -> None:
    del state.requests[event.request.id]
    if isinstance(event, e.ApprovalRejected) and event.comment and event.request.step_id is None:
        writers = (writer for change in event.request.changes for writer in state.writers_of[change.path])
        state.rejected_steps.update(state.steps[writer].step.id for writer in writers)


@apply.register
def _(event: e.ProtectedRead, state: TaskState) -> None:
    state.stays_local = True


@apply.register
def _(event: e.RegistryChanged, state: TaskState) -> None:
    state.steps[event.step_id].built = True
    state.team = event.team or state.team


@apply.register
def _(event: e.StatusChanged, state: TaskState) -> None:
    state.status, state.blocker, state.status_since = event.status, event.blocker, state.updated_at


@apply.register
def _(event: e.TaskPaused | e.TaskResumed, state: TaskState) -> None:
    state.paused = isinstance(event, e.TaskPaused)
    state.paused_by = event.actor if state.paused else None


@apply.register
def _(event: e.AutonomyChanged, state: TaskState) -> None:
    if event.autonomy < state.autonomy:
        # Whoever lowers it wants to be asked.
        state.approver = state.goal_approver = None
    state.autonomy = event.autonomy
    graph.reopen_waiting_steps(state)


@apply.register
def _(event: e.InstallAllowed, state: TaskState) -> None:
    state.install_allowed = True


@apply.register
def _(event: e.TaskRated, state: TaskState) -> None:
    state.rating = event.rating
    state.close_jobs(None, "evaluate")
    state.open_job(Route("evaluate"))


@apply.register
def _(event: e.ModelCalled, state: TaskState) -> None:
    state.calls_seen.add(event.call.call_id)


@apply.register
def _(event: e.GuidanceChosen, state: TaskState) -> None:
    state.guidance = event.guidance


@apply.register
def _(event: e.Warned, state: TaskState) -> None:
    (state.failure_warnings if event.about_failure else state.warnings).append(event.warning)


@apply.register
def _(event: e.PlanResultEvent, state: TaskState) -> None:
    state.result = event
    _end(state, Status.COMPLETED, StepStatus.SKIPPED)


@apply.register
def _(event: e.TaskFailed, state: TaskState) -> None:
    state.failure, state.error = event, event.error
    _end(state, Status.FAILED, StepStatus.SKIPPED)


@apply.register
def _(event: e.TaskCancelled, state: TaskState) -> None:
    state.error = event.error
    _end(state, Status.CANCELLED, StepStatus.CANCELLED)


@apply.register
def _(event: e.EvaluationEnded, state: TaskState) -> None:
    state.close_jobs(None, "evaluate")


@apply.register
def _(event: e.ChangesPulled, state: TaskState) -> None:
    state.last_pull = event


def _drop_work(state: TaskState) -> None:
    for work in (state.jobs, state.queued, state.claims, state.requests, state.to_start, state.to_judge):
        work.clear()
    state.withheld.clear()
    state.calling.clear()
    state.plan_request = None


def _end(state: TaskState, status: Status, never_started: StepStatus) -> None:
    for step in state.steps.values():
        if step.status == StepStatus.RUNNING:
            doubtful = not step.repeatable and step.proposal is None and step.child is None and step.calls is None
            step.status = StepStatus.UNKNOWN if doubtful else StepStatus.CANCELLED
        elif step.status not in (*FINISHED, StepStatus.UNKNOWN):
            step.status = never_started
    _drop_work(state)
    state.status, state.blocker, state.planning, state.paused = status, None, None, False
    state.open_job(Route("evaluate"))
