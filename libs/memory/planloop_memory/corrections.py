"""A person's correction may give the right answer, a rule, or both. Only a rule holds for other goals and files."""

from contextlib import suppress
from typing import NamedTuple

from planloop_contracts.base import PlanloopError
from planloop_contracts.memory import Memory
from planloop_contracts.words import figures_in, terms_in
from planloop_runtime.inference.checked import Finding, Try, ask_checked
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt

_GOAL_LENGTH = 600


class Correction(NamedTuple):
    """Both parts are the person's own words, and either may be empty."""

    answer: str
    rule: str


_SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in Correction._fields},
    "required": list(Correction._fields),
    "additionalProperties": False,
}


async def split_correction(model: Model, correction: str, goal: str) -> Correction | None:
    """Has the model quote the answer and the rule. Returns None where there is no model, or it could not."""

    async def ask(attempt: Try) -> Correction:
        blanks = {"goal": goal[:_GOAL_LENGTH], "correction": correction, "hints": "\n".join(attempt.hints)}
        prompt = load_prompt(__package__, "correction").fill(**blanks)
        reply = await attempt.model.ask_json(prompt, _SCHEMA, role="judge", max_tokens=400, **attempt.options)
        assert isinstance(reply, dict)
        return Correction(str(reply["answer"]).strip(), str(reply["rule"]).strip())

    async def check(parts: Correction) -> list[Finding]:
        is_quoted = all(part.casefold() in correction.casefold() for part in parts)
        return [] if is_quoted else [Finding("Copy the correction's words exactly.")]

    if model.available:
        with suppress(PlanloopError):
            return (await ask_checked(model, ask, check, tries=2)).value
    return None


def heeds(answer: str, memory: Memory) -> bool:
    """False only where the memory holds a person's own answer, and this is another."""
    if not memory.answer:
        return True
    if figures := figures_in(memory.answer):
        return figures <= figures_in(answer)
    return terms_in(memory.answer) <= terms_in(answer)
