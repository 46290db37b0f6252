"""Validate, then build: what is already there, and what a person should know of something new."""

from collections.abc import Mapping

from planloop_contracts.agents import Analysis
from planloop_contracts.base import PlanloopError
from planloop_contracts.words import likeness
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext

SERVES, SIMILAR = 0.75, 0.3
_SHOWN = 3
_BLANK = {"type": "string", "minLength": 2, "maxLength": 200}
_SCHEMA = {
    "type": "object",
    "properties": dict.fromkeys(Analysis.model_fields, _BLANK),
    "required": list(Analysis.model_fields),
    "additionalProperties": False,
}


def alike(purpose: str, others: Mapping[str, str], least: float) -> list[str]:
    """The names of those that are described in much the same words, the closest first."""
    scores = {name: likeness(purpose, text) for name, text in others.items()}
    return sorted((name for name in scores if scores[name] >= least), key=lambda name: -scores[name])[:_SHOWN]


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
