"""Rests a model that keeps failing, and probes it again. Its state is the stored calls, so all callers share it."""

from dataclasses import dataclass

from planloop_runtime.inference.ranking import Candidate

TRANSIENT = "model_unavailable"
TRIES_ON_ONE_MODEL = 3
_LONGEST_REST_SECONDS = 600


@dataclass(frozen=True)
class Breaker:
    rest_seconds: float

    def rest_left(self, candidate: Candidate) -> float:
        """A rest is as long as the outage so far, so it doubles with each probe that fails."""
        history = candidate.availability
        rest = max(self.rest_seconds, min(history.failing_seconds, _LONGEST_REST_SECONDS))
        return max(rest - history.idle_seconds, 0)

    def is_open(self, candidate: Candidate) -> bool:
        history = candidate.availability
        return history.failures_in_a_row >= (TRIES_ON_ONE_MODEL if history.last_outcome == TRANSIENT else 1)

    def may_probe(self, candidate: Candidate) -> bool:
        """One call at a time may go to it as if it had never failed."""
        return not self.rest_left(candidate) and not candidate.calls
