"""The words in which an edit is refused, and in which remarks name cells."""

from planloop_contracts.base import PlanloopError


def cannot_keep(thing: str, why: str) -> PlanloopError:
    return PlanloopError("cannot_keep", f"{thing} {why}")
