"""A person's correction may give the right answer, a rule, or both. Only a rule holds for other goals and files."""

import re

from planloop_contracts.memory import Memory
from planloop_contracts.values import split_values
from planloop_contracts.words import figures_in, terms_in, words_in

_CLAUSE_END = re.compile(r"[.,;!](?=\s|$)|[\n。]|\s-\s|\b(?:because|since)\b", re.I)
_VERDICTS = terms_in(
    "no not wrong right correct incorrect answer result total actually really instead expected got but"
)
_FEW_WORDS = 2


def split_correction(correction: str, goal: str) -> tuple[list[str], list[str]]:
    """The clauses that state an answer, and those that state a rule."""
    answers: list[str] = []
    rules: list[str] = []
    known = terms_in(goal) | _VERDICTS
    for clause in filter(None, (piece.strip() for piece in _CLAUSE_END.split(correction))):
        frame, values = split_values(clause)
        acronyms = [value.text for value in values if value.text.isupper()]
        new = {term for term in terms_in(" ".join([*frame, *acronyms])) - known if not term.isdigit()}
        if figures_in(clause) - figures_in(goal):
            (answers if len(new) <= _FEW_WORDS else rules).append(clause)
        elif new and len(words_in(clause)) > 1:
            rules.append(clause)
        elif new or values:
            answers.append(clause)
    return answers, rules


def states(answer: str, clause: str) -> bool:
    figures = figures_in(clause)
    return figures <= figures_in(answer) if figures else bool(terms_in(clause) & terms_in(answer))


def heeds(answer: str, memory: Memory) -> bool:
    """False only where the memory is a person's own answer, and this is another."""
    if not memory.is_corrected_answer:
        return True
    return any(states(answer, clause) for clause in split_correction(memory.text, memory.goal)[0])
