"""Which waiting jobs get the free slots: by priority, and in turn across tasks."""

import heapq
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from planloop_contracts.jobs import JobId
from planloop_ledger.core.context import Context
from planloop_ledger.core.reach import reach_of
from planloop_ledger.core.state import Job, Route, TaskState
from planloop_ledger.core.status import may_run

_PRIORITY = attrgetter("priority")


class _Slots:
    """The free ones, which each offer takes from."""

    def __init__(self, room: Callable[[str], int], offered: Container[JobId], context: Context) -> None:
        self._room, self._offered, self._context = room, offered, context
        self._free: dict[str, int] = {}
        self._full: set[Route] = set()

    def _free_in(self, queue: str) -> int:
        if queue not in self._free:
            self._free[queue] = self._room(queue)
        return self._free[queue]

    def may_serve(self, state: TaskState) -> bool:
        """Hundreds of tasks may wait for a few slots, so most must be passed over cheaply."""
        for route in state.queued:
            if route not in self._full:
                if isinstance(queue := self._context.fleet.queue_of(route), str) and self._free_in(queue) > 0:
                    return True
                self._full.add(route)
        return False

    def offers_for(self, state: TaskState) -> Iterator[tuple[JobId, str]]:
        reach = reach_of(state, self._context)
        lanes: dict[str, list[list[Job]]] = {}
        for route, jobs in state.queued.items():
            if isinstance(queue := self._context.fleet.place(route, reach), str) and may_run(state, route.kind):
                lanes.setdefault(queue, []).append(jobs)
        for queue, lists in lanes.items():
            for job in heapq.merge(*lists, key=lambda job: job.rank):
                if self._free_in(queue) <= 0:
                    break
                if job.id not in self._offered:
                    self._free[queue] -= 1
                    yield job.id, queue


def next_offers(
    tasks: Iterable[TaskState], room: Callable[[str], int], offered: Container[JobId], context: Context
) -> Iterator[tuple[JobId, str]]:
    """`tasks` come with the longest unserved first, and `room` counts a queue's free slots."""
    slots = _Slots(room, offered, context)
    for _, equals in groupby(sorted(tasks, key=_PRIORITY, reverse=True), _PRIORITY):
        turns: Iterable[Iterator[tuple[JobId, str]]] = map(slots.offers_for, filter(slots.may_serve, equals))
        while turns:
            served = []
            for turn in turns:
                if offer := next(turn, None):
                    yield offer
                    served.append(turn)
            turns = served
