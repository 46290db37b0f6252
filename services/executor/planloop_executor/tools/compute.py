"""Arithmetic and word problems: the model reasons, and code redoes each of its calculations exactly."""

import re
from collections.abc import Callable
from fractions import Fraction

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.arithmetic import NUMBER, evaluate, number_text, rounded
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_MAX_TOKENS = 400
_TEMPERATURES = (0.0, 0.3, 0.6)
_ASKING = re.compile(r"^\s*(?:what(?: is|'s)|how much is|calculate|compute|work out|evaluate):?|[\s=?.]+$", re.I)
_STATED = re.compile(rf"[=\u2248]\s*[$€£]?(-?{NUMBER})(?![\d.,]*\s*[-+*/^\u00d7]\s*[\d($])(%?)")
_ANSWER = re.compile(r"^\W*(?:final )?answer\W*?:[\s*]*(.+)", re.I | re.M)


@tool(effects="none", uses_model=True)
async def compute(step: StepContext, question: str) -> str:
    """Solves an arithmetic or word problem, with exact numbers."""
    if len(question) < 2000 and (value := evaluate(_ASKING.sub("", question))) is not None:
        return number_text(value)
    given = question
    for temperature in _TEMPERATURES:
        prompt = load_prompt(__package__, "compute").fill(question=given)
        options = {"max_tokens": _MAX_TOKENS, "temperature": temperature, "seed": 0}
        try:
            reply = await step.model.ask(prompt, role="execute", on_text=_watch_numbers(), **options)
        except _EndlessNumber as endless:
            given += f"\nAlready worked out: {endless}"
            continue
        if not reply.truncated:
            return checked_answer(reply.text, question)
    raise PlanloopError("bad_output", "the model's working did not reach an answer; split the problem into steps")


class _EndlessNumber(Exception):
    """Holds the calculation that the model lost itself in, with its true result."""


def _watch_numbers() -> Callable[[str], None]:
    """A model that tries to multiply large numbers can write digits until its tokens run out."""
    working = ""

    def watch(piece: str) -> None:
        nonlocal working
        working += piece
        calculation, _, result = working.rpartition("\n")[2].rpartition("=")
        exact = _calculation_ending(calculation, {}) if re.fullmatch(r"[\d,. ]{20,}", result) else None
        if exact is not None and len(result) > 2 * len(number_text(exact)) + 4:
            raise _EndlessNumber(f"{calculation.strip()} = {number_text(exact)}")

    return watch


def checked_answer(working: str, question: str) -> str:
    """The working's answer, with every slip in its calculations corrected and carried forward."""
    given = {_value(number) for number in re.findall(NUMBER, question)}
    corrections: dict[Fraction, Fraction] = {}
    for line in working.splitlines():
        for stated in _STATED.finditer(line):
            carried = {wrong: right for wrong, right in corrections.items() if wrong not in given}
            if (exact := _calculation_ending(line[: stated.start()], carried)) is not None:
                said = _value(stated[1])
                is_percentage = stated[2] and abs(exact * 100 - said) < abs(exact - said)
                corrections[abs(said)] = abs(exact * 100 if is_percentage else exact)

    def corrected(number: re.Match[str]) -> str:
        said, places = _value(number[0]), len(number[0].partition(".")[2])
        exact = corrections.get(said, said)
        if rounded(exact, places) == said:
            return number[0].replace(",", "")
        return number_text(rounded(exact, max(places, 2)) if 10**6 % exact.denominator or places == 2 else exact)

    answers = _ANSWER.findall(working) or working.strip().splitlines()
    return re.sub(NUMBER, corrected, answers[-1].strip(" *"))


def _calculation_ending(text: str, corrections: dict[Fraction, Fraction]) -> Fraction | None:
    """The value of the calculation that ends the text, unless it is only the tail of one that code cannot read."""
    text = text[-400:]
    for start in re.finditer(r"(?<!\S)\S", text):
        if (value := evaluate(text[start.start() :], corrections)) is not None:
            return None if re.search(r"(?:[-+*/^\u00d7÷\d)%]|\b(?:x|of))\s*$", text[: start.start()]) else value
    return None


def _value(number: str) -> Fraction:
    return Fraction(number.replace(",", ""))
