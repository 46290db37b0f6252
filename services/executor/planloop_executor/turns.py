"""Which waiting call gets a free slot: by priority, and a loaded model's calls first, without starving the others."""

from collections.abc import Collection
from dataclasses import dataclass

_MOST_OVERTAKES = 8


@dataclass
class Ticket:
    model: str
    priority: int
    overtaken: int = 0


def next_in_turn(waiting: list[Ticket], warm: Collection[str]) -> Ticket:
    """`waiting` is in the order of arrival, and `warm` names the models that can answer without a load."""
    highest = max(ticket.priority for ticket in waiting)
    equals = [ticket for ticket in waiting if ticket.priority == highest]
    if equals[0].model in warm or equals[0].overtaken >= _MOST_OVERTAKES:
        return equals[0]
    equals[0].overtaken += 1
    return next((ticket for ticket in equals if ticket.model in warm), equals[0])
