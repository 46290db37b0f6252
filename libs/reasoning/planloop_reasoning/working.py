"""A model's written working: its steps and its answer are picked out, and code redoes each calculation exactly."""

import re
from dataclasses import dataclass
from fractions import Fraction

from planloop_reasoning.arithmetic import NUMBER, evaluate, number_text, rounded

_STATED = re.compile(rf"[=\u2248]\s*[$€£]?(-?{NUMBER})(%?)")
# What follows a number that is only the start of a result: "7.5x", "420 kg + 128 kg", "3 remainder 1", "1 1/2".
_GOES_ON = re.compile(r"[\w(!]|\s*[*/^\u00d7÷]|[-+:]\S|[^=,;.]*\s[-+*/x\u00d7÷]\s|\s+(?:[^\W\d]+\s+)?(?:and\s+)?\d")
_ANSWER = re.compile(r"(?:^\W*|\. )(?:the )?(?:final )?answer(?: is\b:?|\W*?:|\W*$)\s*(.+)", re.I | re.M)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})+)\}")
_MARKUP = {
    r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}": r"\1",
    r"\{,\}": ",",
    r"\^\{([^{}]*)\}": r"^(\1)",
    r"\\sqrt\{([^{}]*)\}": r"sqrt(\1)",
    r"\\[dt]?frac\{([\d.]+)\}\{([\d.]+)\}": r"(\1/\2)",
    r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}": r"((\1)/(\2))",
    r"\\(?:times|cdot)(?![a-z])|\u00d7": "*",
    r"\\div(?![a-z])|÷": "/",
    r"\\approx": "\u2248",
    _BOXED.pattern: r"\1",
    r"\\(?:left|right|quad|[][(),;!])|\$\$|`|(?<![\d)\s])\*\*|\*\*(?![\d(\s])|^\s*(?:[-*•]|#+)\s+": "",
    r"\\([$%])": r"\1",
}


@dataclass(frozen=True)
class Working:
    steps: list[str]
    """With each slip put right."""
    answer: str | None
    """None if it never states one."""
    slips: list[str]
    answer_changed: bool


def plain(text: str) -> str:
    """Without LaTeX and Markdown."""
    text = re.sub(r"(?<![\w)])\*\*(?=\S)([^\n]+?)(?<=\S)\*\*(?![\d(])", r"\1", text)
    for written, meant in _MARKUP.items():
        text = re.sub(written, meant, text, flags=re.M)
    return text


def numbers_in(text: str) -> list[Fraction]:
    return [_value(number) for number in re.findall(NUMBER, text)]


def check_working(text: str, question: str) -> Working:
    """Corrects every slip in its calculations, and carries the correction forward to the answer."""
    given = set(numbers_in(question))
    corrections: dict[Fraction, Fraction] = {}
    slips: list[str] = []

    def redone(stated: re.Match[str]) -> str:
        before, after = stated.string[: stated.start()], stated.string[stated.end() :]
        carried = {wrong: right for wrong, right in corrections.items() if wrong not in given}
        calculation = before
        if unit := re.match(r" (?!dozen|hundred|thousand|[mb]illion)[^\W\d]{2,}", after):
            calculation = re.sub(rf"(?<=\d){unit[0]}\b", "", before)
        if _GOES_ON.match(after) or (exact := _calculation_ending(calculation, carried)) is None:
            return stated[0]
        said = _value(stated[1])
        if stated[2] and abs(exact * 100 - said) < abs(exact - said):
            exact *= 100
        # Whole buses and boxes are rounded up or down on purpose.
        is_rounded = "." not in stated[1] and abs(exact - said) < 1
        corrections[abs(said)] = abs(said if is_rounded else exact)
        if is_rounded or (written := _written_like(stated[1], exact)) == stated[1].replace(",", ""):
            return stated[0]
        slips.append(f"{before.strip()[-80:]} is {written}, not {stated[1]}")
        return f"= {written}{stated[2]}"

    def corrected(number: re.Match[str]) -> str:
        return _written_like(number[0], corrections.get(_value(number[0]), _value(number[0])))

    steps = [_STATED.sub(redone, line.strip()) for line in plain(text).splitlines() if re.search(r"\w", line)]
    if (said := _stated_answer(text)) is None:
        return Working(steps, None, slips, answer_changed=False)
    if evaluate(said.partition("=")[0]) is not None and len(numbers_in(said)) > 2:
        # An expression is the answer as it stands: putting other numbers into it would make it another one.
        return Working(steps, said, slips, answer_changed=False)
    answer = re.sub(NUMBER, corrected, said)
    return Working(steps, answer, slips, answer_changed=numbers_in(answer) != numbers_in(said))


def runaway(text: str) -> str | None:
    """A model that tries to multiply large numbers can write digits without end. Gives that calculation, done."""
    calculation, _, result = text.rpartition("\n")[2].rpartition("=")
    if not re.fullmatch(r"[\d,. ]{20,}", result):
        return None
    exact = _calculation_ending(calculation := plain(calculation).strip(), {})
    if exact is None or len(result) <= 2 * len(number_text(exact)) + 4:
        return None
    return f"{calculation} = {number_text(exact)}"


def _stated_answer(text: str) -> str | None:
    if found := [plain(boxed) for boxed in _BOXED.findall(text)] or _ANSWER.findall(plain(text)):
        return str(found[-1]).strip(" *:").removesuffix(".") or None
    return None


def _written_like(said: str, exact: Fraction) -> str:
    places = len(said.partition(".")[2])
    if rounded(exact, places) == _value(said):
        return said.replace(",", "")
    return number_text(rounded(exact, max(places, 2)) if 10**6 % exact.denominator or places == 2 else exact)


def _calculation_ending(text: str, corrections: dict[Fraction, Fraction]) -> Fraction | None:
    """The value of the calculation that ends the text, unless it is only the tail of one that code cannot read."""
    text = text[-400:]
    for start in re.finditer(r"(?<!\S)(?![-+]\s)\S", text):
        if (value := evaluate(text[start.start() :], corrections)) is not None:
            return None if re.search(r"(?:[-+*/^\u00d7÷\d)%]|\b(?:x|of))\s*$", text[: start.start()]) else value
    return None


def _value(number: str) -> Fraction:
    return Fraction(number.replace(",", ""))
