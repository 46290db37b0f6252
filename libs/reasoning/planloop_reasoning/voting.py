"""Self-consistency: the answer that most attempts agree on."""

from collections.abc import Sequence

from planloop_contracts.figures import NUMBER, numbers_in
from planloop_contracts.words import plain_words
from planloop_reasoning.arithmetic import evaluate, rounded
from planloop_reasoning.asking import Attempt


def meaning(answer: str) -> object:
    """Equal for answers with the same figure, as "$1,200.00" and "1200 dollars", or else with the same words."""
    value = evaluate(answer)
    if value is None and len(numbers := numbers_in(answer)) == 1:
        lead = NUMBER.split(answer)[0].rstrip("$€£").rpartition(" ")[2]
        value = -numbers[0] if lead in ("-", "\u2212") else numbers[0]
    if value is None:
        return tuple(plain_words(answer))
    return rounded(value, 2) if abs(value) >= 1 else f"{float(value):.2g}"


def tally(attempts: Sequence[Attempt]) -> list[list[Attempt]]:
    """Groups that agree, largest first. Ties go to more methods, then to fewer doubts, then to the earlier."""
    groups: dict[object, list[Attempt]] = {}
    for attempt in attempts:
        if attempt.answer is not None and not attempt.fault:
            groups.setdefault(meaning(attempt.answer), []).append(attempt)

    def support(group: list[Attempt]) -> tuple[int, int, int]:
        return len(group), len({attempt.method for attempt in group}), sum(not attempt.doubt for attempt in group)

    return sorted(groups.values(), key=support, reverse=True)
