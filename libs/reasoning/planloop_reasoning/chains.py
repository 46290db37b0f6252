"""The methods that follow one line of thought: chain of thought, least-to-most, and critique."""

from dataclasses import replace

from planloop_reasoning.asking import Ask, Attempt, Request, Response
from planloop_reasoning.templates import Template
from planloop_reasoning.working import check_working, runaway

CHAIN_TOKENS = 768
_PART_TOKENS = 200
_MAX_RESTARTS = 2
_PARTS = {"type": "array", "items": {"type": "string", "minLength": 8}, "minItems": 1, "maxItems": 5}
_VERDICT = {
    "type": "object",
    "properties": {"check": {"type": "string", "maxLength": 400}, "sound": {"type": "boolean"}},
    "required": ["check", "sound"],
    "additionalProperties": False,
}


async def chain_of_thought(ask: Ask, question: str, template: Template, sample: int = 0) -> Attempt:
    given = f"{question}\n{template.advice}".strip()
    for _ in range(1 + _MAX_RESTARTS):
        request = Request("cot", {"question": given}, CHAIN_TOKENS, template.examples_for(question), sample=sample)
        response = await ask(replace(request, cut_short=runaway))
        if not (done := runaway(response.text)):
            break
        given += f"\nAlready worked out: {done}"
    return _checked("cot", response, question)


async def least_to_most(ask: Ask, question: str, template: Template, sample: int = 0) -> Attempt:
    """Splits the question into easier ones, and answers each with the earlier answers in sight."""
    given = f"{question}\n{template.advice}".strip()
    split = await ask(Request("split", {"question": given}, _PART_TOKENS, sample=sample, schema=_PARTS))
    known: list[str] = []
    steps: list[str] = []
    attempt = Attempt("least-to-most", fault="the model did not split the question")
    # The last part is the question itself, whatever the model made of it.
    for part in [*dict.fromkeys(split.value[:-1]), "What is the answer to the problem?"] if split.value else []:
        blanks = {"question": given, "known": "\n".join(known) or "Nothing yet.", "part": part}
        response = await ask(Request("part", blanks, _PART_TOKENS, sample=sample, cut_short=runaway))
        attempt = _checked("least-to-most", response, "\n".join([question, *known]))
        steps += [part, *attempt.steps]
        if attempt.answer is None:
            break
        known.append(f"{part} {attempt.answer}")
    return replace(attempt, steps=steps)


async def criticise(ask: Ask, question: str, attempt: Attempt) -> str | None:
    """What the model, as a judge, objects to."""
    blanks = {"question": question, "working": "\n".join(attempt.steps), "answer": attempt.answer or ""}
    verdict = (await ask(Request("critique", blanks, _PART_TOKENS, role="judge", schema=_VERDICT))).value
    return None if verdict is None or verdict["sound"] else str(verdict["check"]) or "it gave no reason"


def _checked(method: str, response: Response, question: str) -> Attempt:
    working = check_working(response.text, question)
    steps = working.steps + [f"Corrected: {slip}" for slip in working.slips]
    if response.truncated or not working.steps:
        return Attempt(method, steps=steps, fault="the working did not reach an answer")
    if working.answer is None:
        last_line = check_working(f"{response.text}\nAnswer: {working.steps[-1]}", question).answer
        return Attempt(method, last_line, steps, doubt="the working marks no line as its answer")
    doubt = f"the model's arithmetic slipped: {working.slips[0]}" if working.answer_changed else None
    return Attempt(method, working.answer, steps, doubt)
