"""What the stored calls say about each model. Counts are weighted: a recent call is one, and older ones less."""

from planloop_contracts.base import Message
from planloop_contracts.endpoints import Endpoint, Nothing
from planloop_contracts.inference import Role

BAD_REPLIES = ("bad_output", "reasoning_only")
"""The model answered, but not usably."""
NOT_THE_MODELS_FAULT = ("cancelled", "context_overflow", "model_busy", "install_refused", "executor_gone")


class Availability(Message):
    """Whether a model answers at all, in any role."""

    tries: float = 0.0
    answers: float = 0.0
    failures_in_a_row: int = 0
    last_outcome: str = "ok"
    failing_seconds: float = 0.0
    """From the start of the first of those failures to the end of the last."""
    idle_seconds: float = 0.0
    """Since its last call ended."""


class RoleOutcomes(Message):
    calls: int = 0
    passed: float = 0.0
    """Replies that a `check` confirmed."""
    checked: float = 0.0
    """The tasks that those were for."""
    failed: float = 0.0
    """Replies that were unusable, or whose step or plan failed. A plan that left a part undone counts once."""
    unjudged: float = 0.0
    """Replies whose step or plan completed, with no check to say whether rightly."""
    liked: float = 0.0
    disliked: float = 0.0
    mean_seconds: float = 0.0
    mean_cost: float = 0.0


class ModelOutcomes(Message):
    executor: str
    model: str
    availability: Availability = Availability()
    roles: dict[Role, RoleOutcomes] = {}


class Outcomes(Message):
    models: list[ModelOutcomes]


GET_OUTCOMES = Endpoint("query.outcomes", Nothing, Outcomes)
