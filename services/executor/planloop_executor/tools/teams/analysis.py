"""Validate, then build: what is already there, and what a person should know of something new."""

from collections.abc import Mapping

from planloop_contracts.agents import Analysis
from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import object_of
from planloop_contracts.words import likeness, plain_words
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

_SIMILAR = 0.3
_SHOWN = 3
_BLANK = {"type": "string", "minLength": 2, "maxLength": 200}
_SCHEMA = object_of(**dict.fromkeys(Analysis.model_fields, _BLANK))
_SAME_JOB = object_of(same_job={"type": "boolean"})


def alike(purpose: str, others: Mapping[str, str]) -> list[str]:
    """The names of those that are described in much the same words, the closest first."""
    scores = {name: likeness(purpose, text) for name, text in others.items()}
    return sorted((name for name in scores if scores[name] >= _SIMILAR), key=lambda name: -scores[name])[:_SHOWN]


async def serving(step: StepContext, purpose: str, others: Mapping[str, str]) -> str | None:
    """The name of one that does the job already. Like words can say the opposite, so the model judges the closest."""
    if same := [name for name, text in others.items() if plain_words(text) == plain_words(purpose)]:
        return same[0]
    if not (step.model.available and (closest := alike(purpose, others))):
        return None
    prompt = load_prompt(__package__, "same_job").fill(wanted=purpose, existing=others[closest[0]])
    try:
        reply = await step.model.ask_json(prompt, _SAME_JOB, role="judge", max_tokens=16)
    except PlanloopError as error:
        if error.code != "bad_output":
            raise
        return None
    return closest[0] if reply == {"same_job": True} else None


async def analysed(step: StepContext, subject: str, given: Analysis | None, known_risks: list[str]) -> Analysis:
    """The risks that code knows of come first, whoever wrote the rest."""
    if given is None:
        require_model(step, "analysis")
        prompt = load_prompt(__package__, "analyse").fill(subject=subject)
        given = Analysis.model_validate(await step.model.ask_json(prompt, _SCHEMA, role="judge", max_tokens=450))
    return given.model_copy(update={"risks": "\n".join([*known_risks, given.risks])})


def require_model(step: StepContext, argument: str) -> None:
    if not step.model.available:
        raise PlanloopError("no_model", f"no model is available to write the {argument}; give it as an argument")
