"""How good a model is for a role, from its size until there are outcomes, and then from those."""

import re
from dataclasses import dataclass
from math import isclose

from planloop_contracts.fleet import Heartbeat
from planloop_contracts.inference import ModelInfo, Role
from planloop_contracts.outcomes import Availability, ModelOutcomes, RoleOutcomes

# A few millions, as in `qwen-turbo-1m`, are a window and no size.
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])e?(?:(\d+)x)?(\d+(?:\.\d+)?(?=b)|\d{3}(?=m))([bm])(?![a-z])", re.IGNORECASE)
_UNKNOWN_LOCAL_BILLIONS = 4.0
_UNKNOWN_HOSTED_BILLIONS = 100.0
_BILLIONS_FOR_EVEN_ODDS = 1.5
_ANSWERS_ON_CREDIT = 3
_CALLS_THAT_SIZE_IS_WORTH = 8
_CALLS_THAT_A_RATING_IS_WORTH = 3
_SECONDS_THAT_HALVE_A_SCORE = 1200
_COST_THAT_HALVES_A_SCORE = 0.1
_PROOFS_OF_GOOD_ENOUGH = 7.5
"""Eight, less what a few days take off their weight."""
_SHARE_OF_GOOD_ENOUGH = 0.85


def executor_name(member: Heartbeat) -> str:
    """Unlike its id, this outlasts a restart."""
    return f"{member.service}@{member.node}"


@dataclass(frozen=True)
class Candidate:
    member: Heartbeat
    model: ModelInfo
    outcomes: ModelOutcomes | None = None
    own_calls: int = 0
    """Those that this process has under way on its executor, which a heartbeat shows only later."""

    @property
    def key(self) -> tuple[str, str]:
        return executor_name(self.member), self.model.name

    @property
    def label(self) -> str:
        return f"{self.member.backend}/{self.model.name} ({self.member.service}@{self.member.node})"

    @property
    def billions(self) -> float:
        if self.model.billions:
            return self.model.billions
        unknown = _UNKNOWN_LOCAL_BILLIONS if self.model.tier == "local" else _UNKNOWN_HOSTED_BILLIONS
        if not (size := _SIZE_IN_NAME.search(self.model.name)):
            return unknown
        return int(size[1] or 1) * float(size[2]) / (1 if size[3] in "bB" else 1000) or unknown

    @property
    def loaded(self) -> bool:
        return bool(self.member.inference and self.model.name in self.member.inference.loaded)

    @property
    def calls(self) -> int:
        return max(self.member.model_calls, self.own_calls)

    @property
    def availability(self) -> Availability:
        return self.outcomes.availability if self.outcomes else Availability()

    @property
    def reliability(self) -> float:
        return (self.availability.answers + _ANSWERS_ON_CREDIT) / (self.availability.tries + _ANSWERS_ON_CREDIT)

    def is_copy_of(self, other: "Candidate") -> bool:
        """Backends name one model differently, but count the same parameters."""
        counts = self.model.billions, other.model.billions
        if counts[0] and counts[1]:
            return isclose(counts[0], counts[1], rel_tol=0.01)
        return self.model.name.lower().removesuffix(":latest") == other.model.name.lower().removesuffix(":latest")

    def results(self, role: Role) -> RoleOutcomes:
        return (self.outcomes.roles if self.outcomes else {}).get(role, RoleOutcomes())

    def merit(self, role: Role, seconds_if_untried: float) -> float:
        """Its score if it always answered: the odds of a good reply, less a little for time and cost."""
        results, (good, bad) = self.results(role), self._verdicts(role)
        expected = self.billions / (self.billions + _BILLIONS_FOR_EVEN_ODDS)
        # Failures always show and successes seldom do, so a reply with no verdict counts as what its size predicts.
        presumed = _CALLS_THAT_SIZE_IS_WORTH + results.unjudged
        quality = (good + expected * presumed) / (good + bad + presumed)
        seconds = results.mean_seconds if results.calls else seconds_if_untried
        expense = seconds / _SECONDS_THAT_HALVE_A_SCORE + results.mean_cost / _COST_THAT_HALVES_A_SCORE
        return quality / (1 + expense)

    def is_proven(self, role: Role) -> bool:
        """A step that merely ends proves nothing: checks or people must have confirmed its replies."""
        results, (good, bad) = self.results(role), self._verdicts(role)
        proofs = results.checked + results.liked * _CALLS_THAT_A_RATING_IS_WORTH
        return proofs >= _PROOFS_OF_GOOD_ENOUGH and good >= _SHARE_OF_GOOD_ENOUGH * (good + bad)

    def is_discredited(self, role: Role) -> bool:
        """Most of its replies are known to be bad. A few among many with no verdict do not show that."""
        good, bad = self._verdicts(role)
        return bad >= _CALLS_THAT_A_RATING_IS_WORTH - 0.5 and bad > good + self.results(role).unjudged

    def _verdicts(self, role: Role) -> tuple[float, float]:
        results, worth = self.results(role), _CALLS_THAT_A_RATING_IS_WORTH
        return results.passed + results.liked * worth, results.failed + results.disliked * worth
