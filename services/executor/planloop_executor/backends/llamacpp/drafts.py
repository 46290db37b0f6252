"""Guesses a reply's next tokens from where its last ones appeared before, and chooses the guesses worth checking."""

from collections.abc import Sequence
from dataclasses import dataclass

from planloop_executor.backends.llamacpp.costs import PassCosts

LONGEST_DRAFT = 15
_LONGEST_MATCH = 64
_PLACES_TRIED = 16
# Text that has matched for this many tokens is as likely as not to match for one more.
_EVEN_MATCH = 4


@dataclass(frozen=True)
class Draft:
    tokens: list[int]
    matched: int
    """How many tokens agree before the place that it was taken from."""

    def chances(self) -> list[float]:
        """That each token, and all before it, will be right."""
        chances, chance = [], 1.0
        for matched in range(self.matched, self.matched + len(self.tokens)):
            chance *= matched / (matched + _EVEN_MATCH)
            chances.append(chance)
        return chances


class Drafter:
    """For one list of tokens, which only grows."""

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        self._after: dict[tuple[int, ...], list[int]] = {}
        self._indexed = 1

    def draft(self) -> Draft:
        tokens = self._tokens
        for place in range(self._indexed, len(tokens)):
            for key in self._keys(place):
                self._after.setdefault(key, []).append(place)
        self._indexed = len(tokens)
        places = next(filter(None, map(self._after.get, self._keys(len(tokens)))), None)
        if not places:
            # Nothing to go by, but any tokens serve to fill a pass.
            return Draft(tokens[-1:] * LONGEST_DRAFT, 0)
        matched, place = max((self._matched(place), place) for place in places[-_PLACES_TRIED:])
        return Draft((tokens[place : place + LONGEST_DRAFT] * LONGEST_DRAFT)[:LONGEST_DRAFT], matched)

    def _keys(self, place: int) -> list[tuple[int, ...]]:
        return [tuple(self._tokens[place - length : place]) for length in (4, 2, 1) if length <= place]

    def _matched(self, place: int) -> int:
        tokens, most = self._tokens, min(place, _LONGEST_MATCH)
        return next((back for back in range(most) if tokens[place - 1 - back] != tokens[-1 - back]), most)


def worth_checking(drafts: Sequence[Draft], width: int, widest: int, costs: PassCosts) -> list[int]:
    """How many tokens of each draft to add to a pass of `width`, for the most tokens at the least cost."""
    guesses = [(chance, index) for index, draft in enumerate(drafts) for chance in draft.chances()]
    guesses.sort(reverse=True)
    expected, best = float(len(drafts)), 0
    best_rate = expected / costs.of(width)
    for added, (chance, _) in enumerate(guesses[: max(0, widest - width)], 1):
        expected += chance
        if (rate := expected / costs.of(width + added)) > best_rate:
            best, best_rate = added, rate
    chosen = [index for _, index in guesses[:best]]
    return [chosen.count(index) for index in range(len(drafts))]
