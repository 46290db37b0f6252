"""Has a small model's statement confirmed by further ones, since a change to a file has no other second opinion."""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from typing import TypeVar

from planloop_contracts.base import PlanloopError
from planloop_reasoning.asking import together
from planloop_runtime.inference.checked import Checked, Finding, Try, ask_checked
from planloop_runtime.inference.client import Model

T = TypeVar("T")
_FIRST_SAMPLE = 10
"""Past the numbers of the tries, so that each sample has a seed of its own."""
_FURTHER_SAMPLES = 2
_TRY_AS_HOT_AS_A_SAMPLE = 2


async def ask_and_vote(
    model: Model,
    write: Callable[[Try], Awaitable[str]],
    run: Callable[[str], Awaitable[T]],
    check: Callable[[T], Awaitable[Sequence[Finding]]],
    effect: Callable[[T], Hashable],
) -> Checked[T]:
    """`ask_checked` for a statement. With the aid `votes` a second is drawn, and two more if their effects differ.

    `run` works out what a statement would do, and changes nothing. One that fails or is doubted has no vote.
    An `effect` of None takes no vote, as where each sample would have the model read every row again.
    Samples are worse than the first statement, so they replace it only if all three agree, or it is a sample too.
    """
    written: list[tuple[Try, str]] = []

    async def ask(attempt: Try) -> T:
        written.append((attempt, await write(attempt)))
        return await run(written[-1][1])

    checked = await ask_checked(model, ask, check, code="sql_error")
    last, first = written[-1]
    if checked.warnings or effect(checked.value) is None or not last.model.profile.has("votes"):
        return checked
    sound, votes = {first: checked.value}, [first]

    async def sample(number: int) -> str | None:
        with suppress(PlanloopError):
            statement = await write(Try(last.model, _FIRST_SAMPLE + number, last.hints))
            if statement not in sound and not await check(value := await run(statement)):
                sound[statement] = value
            return statement if statement in sound else None
        return None

    def tally() -> list[tuple[Hashable, int]]:
        """Of equal counts, the earliest comes first."""
        return Counter(effect(sound[each]) for each in votes).most_common()

    votes += filter(None, [await sample(0)])
    if tally()[0][1] < 2:
        votes += filter(None, await together(sample(1 + number) for number in range(_FURTHER_SAMPLES)))
    (best, support), *_ = tally()
    is_sample = last.number >= _TRY_AS_HOT_AS_A_SAMPLE
    if support <= _FURTHER_SAMPLES and not is_sample:
        best = effect(checked.value)
        support = dict(tally())[best]
    value = next(sound[each] for each in votes if effect(sound[each]) == best)
    rivals = [each for each in votes if effect(sound[each]) != best]
    if len(rivals) < support - 1 and first not in rivals:
        return Checked(value, ["The model's first two tries failed; check what was changed."] * is_sample)
    doubt = (
        f"Another reading of the request was {rivals[0][:200]!r}" if rivals else "No second try confirmed this change"
    )
    return Checked(value, [f"{doubt}; check what was changed."])
