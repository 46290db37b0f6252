"""How the events about steps and jobs change a task."""

from functools import singledispatch

from planloop_contracts import events as e
from planloop_contracts.events import Event
from planloop_contracts.jobs import JobId, JobKind, Setback
from planloop_contracts.task import StepStatus
from planloop_ledger.core import graph
from planloop_ledger.core.state import Route, StepState, TaskState

_STEP_JOBS: tuple[JobKind, ...] = ("step", "expand", "gather", "check")
_SETBACKS_KEPT = 3
_SETBACK_CHARACTERS = 4000


@singledispatch
def apply(event: Event, state: TaskState) -> None:
    """An event with no rule, here or in evolve.py, is for the record alone."""


@apply.register
def _(event: e.JobQueued, state: TaskState) -> None:
    step = take(state, event.step_id).step if event.step_id else None
    tool = step.tool if step and event.kind == "step" else None
    engine = (step and step.engine) or state.goal.engine
    route = Route(event.kind, tool, engine, event.uses_model, event.sandboxed, tuple(step.folders if step else ()))
    state.open_job(route, event.step_id, step.priority if step else 0)
    if event.step_id and event.makes_calls:
        state.steps[event.step_id].calls = []


@apply.register
def _(event: e.StepWithheld, state: TaskState) -> None:
    take(state, event.step_id).status = StepStatus.PENDING
    state.withheld.append(event.step_id)


@apply.register
def _(event: e.StepEvent, state: TaskState) -> None:
    step = state.steps[event.step_id]
    step.status, step.attempts, step.repeatable = StepStatus.RUNNING, event.attempt, event.repeatable
    step.acted = not event.repeatable
    if event.child:
        take(state, step.id).child = event.child
        state.children[event.child] = step.id
    elif event.token:
        _claim(state, "step", step.id, event.token, event.queue)


@apply.register
def _(event: e.JobStarted, state: TaskState) -> None:
    _claim(state, event.kind, event.step_id, event.token, event.queue)


@apply.register
def _(event: e.ReflectionEvent, state: TaskState) -> None:
    _claim(state, "evaluate", None, event.token, event.queue)


@apply.register
def _(event: e.JobStopped, state: TaskState) -> None:
    job = state.jobs[JobId(state.id, event.kind, event.step_id)]
    job.losses += event.error is not None
    state.detach(job)
    state.enqueue(job)
    if event.step_id and event.kind == "step":
        state.steps[event.step_id].status = StepStatus.PENDING


@apply.register
def _(event: e.StepExpanded, state: TaskState) -> None:
    graph.expand(state, take(state, event.step_id), event.items)


@apply.register
def _(event: e.ToolCalled, state: TaskState) -> None:
    graph.add_call(state, state.steps[event.caller], event.step_id, event.step)


@apply.register
def _(event: e.ToolCallWithdrawn, state: TaskState) -> None:
    state.requests = {key: request for key, request in state.requests.items() if request.step_id != event.step_id}
    state.withheld = [step_id for step_id in state.withheld if step_id != event.step_id]
    graph.finish(state, take(state, event.step_id), StepStatus.SKIPPED)


@apply.register
def _(event: e.StepReported, state: TaskState) -> None:
    step = take(state, event.step_id)
    step.proposal, step.checked, step.seconds = event.output, False, event.seconds
    step.built = False
    graph.reopen(state, step)


@apply.register
def _(event: e.CheckPassed, state: TaskState) -> None:
    if event.step_id is None:
        state.close_jobs(None, "check")
        state.answer_checked, state.output = True, event.output
    else:
        step = take(state, event.step_id)
        step.checked = True
        graph.reopen(state, step)


@apply.register
def _(event: e.StepResultEvent, state: TaskState) -> None:
    step = take(state, event.step_id)
    step.output, step.proposal, step.error = step.proposal, None, None
    if step.output and event.unseen:
        step.output = step.output.model_copy(update={"unseen": event.unseen})
    state.replans_without_progress = 0
    graph.accept_changes(state, step)
    graph.finish(state, step, StepStatus.COMPLETED)


@apply.register
def _(event: e.StepFailed, state: TaskState) -> None:
    step = take(state, event.step_id)
    made = step.proposal or step.output
    setback = Setback(error=event.error, result=made and made.result.text[:_SETBACK_CHARACTERS])
    step.setbacks = [*step.setbacks, setback][-_SETBACKS_KEPT:]
    step.error, step.proposal, step.errors = event.error, None, step.errors + 1
    step.approvals = [approval for approval in step.approvals if approval[0].kind == "step"]
    if event.will_retry:
        graph.reopen(state, step)
        return
    if step.status == StepStatus.COMPLETED:
        # The answer failed the goal's check. The next plan decides what stays.
        state.close_jobs(None, "check")
        step.status = StepStatus.FAILED
    else:
        graph.finish(state, step, StepStatus.FAILED)
    already_stopping = state.halted_by is not None and state.on_error(state.steps[state.halted_by]) == "stop"
    if (state.on_error(step) == "stop" and not already_stopping) or (
        state.on_error(step) == "replan" and state.halted_by is None
    ):
        state.halted_by = step.id


@apply.register
def _(event: e.StepSkipped, state: TaskState) -> None:
    graph.finish(state, take(state, event.step_id), StepStatus.SKIPPED)


@apply.register
def _(event: e.StepOutcomeUnknown, state: TaskState) -> None:
    step = state.steps[event.step_id]
    step.status, step.error = StepStatus.UNKNOWN, event.error
    state.unknown.append(step.id)


@apply.register
def _(event: e.StepSettled, state: TaskState) -> None:
    if event.verdict == "retry":
        step = take(state, event.step_id)
        step.acted = False
        graph.reopen(state, step)


@apply.register
def _(event: e.ChildActed, state: TaskState) -> None:
    step = state.steps[event.step_id]
    step.repeatable, step.acted = False, True


def take(state: TaskState, step_id: str) -> StepState:
    """Ends whatever the step was waiting for."""
    step = state.steps[step_id]
    state.to_start.pop(step_id, None)
    state.to_judge.pop(step_id, None)
    state.close_jobs(step_id, *_STEP_JOBS)
    state.children.pop(step.child or "", None)
    if step.status == StepStatus.UNKNOWN:
        state.unknown.remove(step_id)
    return step


def _claim(state: TaskState, kind: JobKind, step_id: str | None, token: str, queue: str | None) -> None:
    job = state.jobs[JobId(state.id, kind, step_id)]
    state.detach(job)
    job.token, job.queue = token, queue
    state.claims[token] = job
    state.tokens_seen.add(token)
