"""Why a step failed, and what to do instead. A model is asked only about what code and memory cannot explain."""

from dataclasses import dataclass

from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.jobs import Failure
from planloop_contracts.schemas import object_of
from planloop_contracts.words import likeness
from planloop_memory.recall import RELEVANT, MemoryStore
from planloop_reflection.causes import action_of, cause_of, general_advice, known_advice, needs_reading
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt

_ADVICE_SCHEMA = object_of(advice={"type": "string", "minLength": 1, "maxLength": 200})
_GOAL_LENGTH = 600


@dataclass(frozen=True)
class Finding:
    advice: str
    warning: str | None = None


async def examine(goal: str, error: Problem, failure: Failure | None, model: Model | None) -> Finding:
    advice = known_advice(error)
    if failure and failure.diagnosis:
        return Finding(failure.diagnosis)
    if failure is None or model is None or not model.available or (advice and not needs_reading(failure)):
        return Finding(advice or general_advice(failure))
    cause = cause_of(error, failure) + (f"\nIt gave: {failure.result[:_GOAL_LENGTH]}" if failure.result else "")
    prompt = load_prompt(__package__, "advise").fill(goal=goal[:_GOAL_LENGTH], action=action_of(failure), cause=cause)
    try:
        reply = await model.ask_json(prompt, _ADVICE_SCHEMA, role="judge", max_tokens=96)
    except PlanloopError as trouble:
        warning = f"reflection could not use the model's reply: {trouble}" if trouble.code == "bad_output" else None
        return Finding(advice or general_advice(failure), warning)
    assert isinstance(reply, dict)
    return Finding(str(reply["advice"]))


async def known_cure(store: MemoryStore, project: str, failures: list[Failure], protected: list[str]) -> str | None:
    """What cured much the same error before, unless this task has tried that already."""
    failure = failures[-1]
    cause, tried = cause_of(failure.error, failure), {earlier.diagnosis for earlier in failures}
    for episode in await store.recall(project, cause, ["episode"], protected):
        same_error = episode.failed == (failure.step.tool, failure.error.code)
        if (
            same_error
            and episode.cured_by
            and episode.text not in tried
            and likeness(episode.cause or "", cause) >= RELEVANT
        ):
            return episode.text
    return None
