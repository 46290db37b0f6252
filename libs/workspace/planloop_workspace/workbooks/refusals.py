"""The words in which an edit is refused, and in which remarks name cells."""

from collections.abc import Collection
from itertools import islice

from planloop_contracts.base import PlanloopError

_MOST_NAMED = 5


def cannot_keep(thing: str, why: str) -> PlanloopError:
    return PlanloopError("cannot_keep", f"{thing} {why}")


def listed(things: Collection[object]) -> str:
    named = ", ".join(map(str, islice(things, _MOST_NAMED)))
    return named if len(things) <= _MOST_NAMED else f"{named} and {len(things) - _MOST_NAMED:,} more"
