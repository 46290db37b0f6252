"""Reads a model's written working: its steps, its answer, and the calculations in it that are wrong."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from planloop_contracts.figures import NUMBER, numbers_in
from planloop_reasoning.arithmetic import evaluate, number_text, rounded

# The last part refuses a number that only starts a result: "7.5x", "420 kg + 128 kg", "3 remainder 1", "1 1/2".
_RESULT = re.compile(
    rf"[=\u2248]\s*[$€£]?(?>(-?{NUMBER.pattern})(%?))"
    r"(?![\w(!]|\s*[*/^]|[-+:]\S|[^=,;.]*\s[-+*/x]\s|\s+(?:[^\W\d]+\s+){0,2}\d)"
)
_ANSWER = re.compile(r"(?:^\W*|\. )(?:the )?(?:final )?answer(?: is\b:?|\W*?:|\W*$)\s*(.+)", re.I | re.M)
# Only markup whose meaning plain text can keep. Any other stays as the model wrote it.
_LATEX_COMMAND = re.compile(r"\\(?:[dt]?frac\{([^{}]*)\}|(sqrt|boxed|text(?:bf|it)?|math(?:bf|rm)))\{([^{}]*)\}")
_BOLD = re.compile(r"(?<![\w)\]])\*\*(?=\S)(.{1,500}?)(?:(?<=:)\*\*|(?<=\S)\*\*(?![\w(]))", re.ASCII)
_SYMBOL = re.compile(r"\\(?:[a-z]+|.)|\{,\}|\$\$|[`\u00d7÷]")
_SYMBOLS = {
    "{,}": ",",
    **dict.fromkeys(("\\times", "\\cdot", "\u00d7"), "*"),
    **dict.fromkeys(("\\div", "÷"), "/"),
    "\\approx": "\u2248",
    **dict.fromkeys(("\\left", "\\right", "\\[", "\\]", "\\(", "\\)", "\\,", "\\!", "$$", "`"), ""),
    **dict.fromkeys(("\\quad", "\\;"), " "),
    "\\$": "$",
    "\\%": "%",
}
_LONGEST_CALCULATION = 60
"""In words."""
_RUNAWAY_CHARACTERS = 20


@dataclass(frozen=True)
class Slip:
    calculation: str
    right: str
    stated: str

    @property
    def hint(self) -> str:
        return f"Already worked out: {self.calculation} = {self.right}"

    def __str__(self) -> str:
        return f"{self.calculation} is {self.right}, not {self.stated}"


@dataclass(frozen=True)
class Working:
    steps: list[str]
    answer: str | None
    """None if it never states one."""
    slips: list[Slip]
    """A calculation on a wrong result is a slip too, and is given with the right number in it."""


def check_working(text: str, question: str) -> Working:
    """Redoes each calculation exactly. The steps and the answer lose their markup, and nothing else."""
    text, boxed = _without_markup(text)
    steps = [line for line in text.splitlines() if any(map(str.isalnum, line))]
    stated = boxed or _ANSWER.findall(text)
    answer = stated[-1].strip(" *:").removesuffix(".") if stated else None
    return Working(steps, answer or None, list(_slips(steps, set(numbers_in(question)))))


def runaway(text: str) -> Slip | None:
    """A model that tries to multiply large numbers can write digits without end. Gives that calculation, done."""
    before, _, result = text.rpartition("\n")[2].rpartition("=")
    if len(result) < _RUNAWAY_CHARACTERS or result.strip("0123456789,. "):
        return None
    exact = evaluate(calculation := _calculation_ending(_without_markup(before)[0]))
    if exact is None or len(result) <= 2 * len(number_text(exact)) + 4:
        return None
    return Slip(calculation, number_text(exact), "a number without end")


def _without_markup(text: str) -> tuple[str, list[str]]:
    """The text without LaTeX and Markdown, and what it had in boxes."""
    boxed = []

    def spelled(command: re.Match[str]) -> str:
        numerator, name, last = command.groups()
        if not name:
            # A space keeps the mixed number 2 (1/2) from reading as a product.
            space = " " * command.string[: command.start()][-1:].isdigit()
            return f"{space}({'/'.join(part if part.isalnum() else f'({part})' for part in (numerator, last))})"
        if name == "boxed":
            boxed.append(last)
        return f"sqrt({last})" if name == "sqrt" else last

    text = _SYMBOL.sub(lambda symbol: _SYMBOLS.get(symbol[0], symbol[0]), text)
    replaced = 1
    while replaced:
        text, replaced = _LATEX_COMMAND.subn(spelled, text)
    lines = (line.strip().lstrip("#").lstrip() for line in _BOLD.sub(r"\1", text).splitlines())
    return "\n".join(line[2:].lstrip() if line[:2] in ("- ", "* ", "• ") else line for line in lines), boxed


def _slips(steps: list[str], given: set[Fraction]) -> Iterator[Slip]:
    right: dict[Fraction, str] = {}
    for step in steps:
        for result in _RESULT.finditer(step):
            before, unit = step[: result.start()], step[result.end() :].strip(" .,;").partition(" ")[0].rstrip(".,;")
            calculation = _calculation_ending(f"{before} ".replace(f" {unit} ", " ") if unit.isalpha() else before)
            calculation = NUMBER.sub(lambda number: right.get(_value(number[0]), number[0]), calculation)
            if (exact := evaluate(calculation)) is None:
                continue
            said, places = _value(result[1]), len(result[1].partition(".")[2])
            if result[2] and abs(exact * 100 - said) < abs(exact - said):
                exact *= 100
            # Rounding either way is no slip: whole buses and boxes are rounded up or down on purpose.
            if abs(exact - said) < Fraction(1, 10**places):
                continue
            written = number_text(rounded(exact, max(places, 4)))
            if said not in given and exact >= 0:
                right[said] = written
            yield Slip(calculation, written + result[2], result[1] + result[2])


def _calculation_ending(text: str) -> str:
    """The calculation that ends the text. Empty if it may be only the tail of one, as in "20% of 50 + 10"."""
    words = text.split()[-_LONGEST_CALCULATION:]
    for start, word in enumerate(words):
        if word not in ("+", "-") and evaluate(calculation := " ".join(words[start:])) is not None:
            lead = " ".join(words[max(start - 2, 0) : start]).rpartition(":")[2].rpartition("=")[2]
            return "" if any(mark.isdigit() or mark in "+-*/^%)" for mark in lead) else calculation
    return ""


def _value(number: str) -> Fraction:
    return Fraction(number.replace(",", ""))
