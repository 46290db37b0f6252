"""Diagnoses a failed step, and evaluates an ended task. A model is asked only about what code cannot explain."""

from dataclasses import dataclass

from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.jobs import Diagnosed, Evaluated, Failure, ReviewRequest
from planloop_contracts.task import Status
from planloop_reflection.causes import action_of, cause_of, general_advice, known_advice
from planloop_runtime.bus.connection import Bus
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_runtime.recall import store_lesson

_ADVICE_SCHEMA = {
    "type": "object",
    "properties": {"advice": {"type": "string", "minLength": 1, "maxLength": 200}},
    "required": ["advice"],
    "additionalProperties": False,
}
_GOAL_LENGTH = 600


@dataclass(frozen=True)
class _Finding:
    cause: str
    advice: str
    warning: str | None = None


async def diagnose(request: ReviewRequest, model: Model) -> Diagnosed:
    failure = request.failures[-1]
    finding = await _examine(request.goal, failure.error, failure, model)
    return Diagnosed(diagnosis=finding.advice, warning=finding.warning)


async def evaluate(request: ReviewRequest, model: Model, bus: Bus) -> Evaluated:
    failure = request.failures[-1] if request.failures else None
    error = failure.error if failure else request.error
    verdict = f"{request.status}; steps completed: {request.steps_completed}, steps failed: {len(request.failures)}"
    if error is None or request.status == Status.CANCELLED:
        return Evaluated(verdict=verdict)
    # A task that brought its own plan and asked no model is not shown to one now.
    finding = await _examine(request.goal, error, failure, model if request.planned_by_model else None)
    lesson = await store_lesson(bus, request.project, request.goal, finding.cause, finding.advice)
    return Evaluated(verdict=verdict, lesson=lesson, warning=finding.warning)


async def _examine(goal: str, error: Problem, failure: Failure | None, model: Model | None) -> _Finding:
    cause = cause_of(error, failure)
    if advice := (failure and failure.diagnosis) or known_advice(error):
        return _Finding(cause, advice)
    if failure is None or model is None or not model.available:
        return _Finding(cause, general_advice(failure))
    prompt = load_prompt(__package__, "advise").fill(goal=goal[:_GOAL_LENGTH], action=action_of(failure), cause=cause)
    try:
        reply = await model.ask_json(prompt, _ADVICE_SCHEMA, role="judge", max_tokens=96)
    except PlanloopError as trouble:
        warning = f"reflection could not use the model's reply: {trouble}" if trouble.code == "bad_output" else None
        return _Finding(cause, general_advice(failure), warning)
    assert isinstance(reply, dict)
    return _Finding(cause, str(reply["advice"]))
