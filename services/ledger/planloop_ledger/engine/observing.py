"""Counts what was committed, and adds to each task's trace the time in which it waited."""

from datetime import datetime
from functools import cache, singledispatch
from typing import NamedTuple, TypeVar

from prometheus_client import Counter, Histogram

from planloop_contracts import events as e
from planloop_contracts.task import Status
from planloop_ledger.core.facts import NewFact
from planloop_ledger.core.state import TaskState
from planloop_runtime import telemetry

Metric = TypeVar("Metric", Counter, Histogram)
_SECONDS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
_TASKS = Counter("planloop_tasks_ended", "Tasks that ended.", ["status"])
_TASK_SECONDS = Histogram("planloop_task_seconds", "From a task's acceptance to its end.", buckets=_SECONDS)
_STEPS = Counter("planloop_steps", "Attempts at steps, by `ok` or an error's code.", ["tool", "outcome"])
_STEP_SECONDS = Histogram("planloop_step_seconds", "The work of steps that reported.", ["tool"], buckets=_SECONDS)
_QUEUE_SECONDS = Histogram("planloop_queue_wait_seconds", "Until a job was claimed.", ["kind"], buckets=_SECONDS)
_LOST = Counter("planloop_lost_attempts", "Attempts that ended with their worker, or with an unknown outcome.")
_MODEL = ["gen_ai_provider_name", "gen_ai_request_model"]
_CALL_SECONDS = Histogram(
    "gen_ai_client_operation_duration_seconds", "Model calls.", [*_MODEL, "error_type"], buckets=_SECONDS
)
_TOKENS = Counter("planloop_model_tokens", "Tokens that models read and wrote.", [*_MODEL, "gen_ai_token_type"])
_WAITS = {
    Status.PENDING: "wait to begin",
    Status.DRAFT: "wait as a draft",
    Status.PENDING_APPROVAL: "wait for approval",
    Status.WAITING_APPROVAL: "wait for approval",
    Status.PAUSED: "wait while paused",
    Status.ON_HOLD: "wait on hold",
}
for _ended in (status for status in Status if status.ended):
    # A rate misses the first increase of a counter that did not stand at zero before.
    _TASKS.labels(_ended.value)


@cache
def _labelled(metric: Metric, *labels: str) -> Metric:
    return metric.labels(*labels)


class Observation(NamedTuple):
    state: TaskState
    facts: list[NewFact]
    status_before: Status
    since: datetime


def observe(observation: Observation) -> None:
    state, facts, status, since = observation
    for fact in facts:
        if type(event := fact.data) is e.StatusChanged:
            if status in _WAITS and since < fact.time:
                telemetry.past_span(_WAITS[status], state.traceparent, since, fact.time, {"planloop.task.id": state.id})
            status, since = event.status, fact.time
        else:
            _observer(type(event))(event, state, fact.time)


@singledispatch
def _observe(event: e.Event, state: TaskState, time: datetime) -> None:
    """Most events count for nothing."""


_observer = cache(_observe.dispatch)


@_observe.register
def _(event: e.StepEvent | e.JobStarted, state: TaskState, time: datetime) -> None:
    if job := state.claims.get(event.token or ""):
        _labelled(_QUEUE_SECONDS, job.id.kind).observe((time - job.queued_at).total_seconds())
        about = {"planloop.task.id": state.id, "planloop.step.id": job.id.step_id, "planloop.queue": job.queue}
        telemetry.past_span("wait in the queue", state.traceparent, job.queued_at, time, about)


@_observe.register
def _(event: e.PlanResultEvent | e.TaskFailed | e.TaskCancelled, state: TaskState, time: datetime) -> None:
    _labelled(_TASKS, state.status.value).inc()
    _TASK_SECONDS.observe((time - state.created_at).total_seconds())
    agent = state.goal.agent
    about = {
        "planloop.task.id": state.id,
        "planloop.task.status": state.status.value,
        "gen_ai.operation.name": agent and "invoke_agent",
        "gen_ai.agent.name": agent,
    }
    name = f"invoke_agent {agent}" if agent else "child task" if state.parent else "task"
    problem = event.error if isinstance(event, e.TaskFailed) else None
    telemetry.past_span(name, state.traceparent, state.created_at, time, about, problem)


@_observe.register
def _(event: e.StepResultEvent | e.StepFailed, state: TaskState, time: datetime) -> None:
    _labelled(_STEPS, event.tool or "", event.error.code if type(event) is e.StepFailed else "ok").inc()


@_observe.register
def _(event: e.StepReported, state: TaskState, time: datetime) -> None:
    if step := state.steps.get(event.step_id):
        _labelled(_STEP_SECONDS, step.step.tool or "").observe(event.seconds)


@_observe.register
def _(event: e.JobStopped | e.StepOutcomeUnknown, state: TaskState, time: datetime) -> None:
    if event.error:
        _LOST.inc()


@_observe.register
def _(event: e.ModelCalled, state: TaskState, time: datetime) -> None:
    call = event.call
    _CALL_SECONDS.labels(call.backend, call.model, call.outcome.removeprefix("ok")).observe(call.seconds)
    _TOKENS.labels(call.backend, call.model, "input").inc(call.prompt_tokens)
    _TOKENS.labels(call.backend, call.model, "output").inc(call.reply_tokens)
