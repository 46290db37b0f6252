"""The one place where a model's strength matters: its budgets, and the aids that it gets."""

from dataclasses import dataclass, replace
from typing import get_args

from planloop_contracts.aids import Aid
from planloop_runtime.inference.ranking import Candidate
from planloop_runtime.routing_settings import RoutingSettings

_LARGE_BILLIONS = 20
_SAMPLES_IN_A_BATCH = 3


@dataclass(frozen=True)
class Profile:
    name: str
    look_tokens: int
    """For the description of the workspace, or of the tables that a query is on."""
    result_tokens: int
    """For the results or passages that one prompt shows."""
    reply_tokens: int
    thinking_tokens: int
    samples: int
    """How many candidates to draw at once."""
    ranked_tools: int
    """How many tools a prompt shows beside the standing ones."""
    terse: bool
    """Tools are shown by their summaries, without their advanced arguments."""
    aids: frozenset[Aid]

    def has(self, aid: Aid) -> bool:
        return aid in self.aids


SMALL = Profile(
    name="small",
    look_tokens=400,
    result_tokens=600,
    reply_tokens=900,
    thinking_tokens=0,
    samples=1,
    ranked_tools=5,
    terse=True,
    aids=frozenset(get_args(Aid)) - {"thinking"},
)
LARGE = Profile(
    name="large",
    look_tokens=5000,
    result_tokens=10_000,
    reply_tokens=6000,
    thinking_tokens=0,
    samples=1,
    ranked_tools=40,
    terse=False,
    aids=frozenset({"links", "values"}),
)


def profile_for(candidate: Candidate | None, window: int, settings: RoutingSettings) -> Profile:
    """Chooses by the model's size, cuts the budgets to its window, and applies the settings."""
    is_large = settings.profile == "large" if settings.profile else candidate and candidate.billions >= _LARGE_BILLIONS
    profile = LARGE if is_large else SMALL
    aids = frozenset(aid for aid in get_args(Aid) if settings.aids.get(aid, profile.has(aid)))
    # Only there do several samples of one prompt cost little more than one.
    batches = candidate and candidate.member.backend == "llamacpp" and candidate.member.model_slots > 2
    return replace(
        profile,
        look_tokens=min(profile.look_tokens, window // 6),
        result_tokens=min(profile.result_tokens, window // 3),
        reply_tokens=min(profile.reply_tokens, window // 4),
        samples=_SAMPLES_IN_A_BATCH if batches and "votes" in aids else 1,
        aids=aids,
    )
