"""Which waiting jobs get the free slots: by priority, and in turn across tasks."""

import heapq
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import groupby

from planloop_contracts.jobs import JobId
from planloop_ledger.core.context import Context
from planloop_ledger.core.reach import reach_of
from planloop_ledger.core.state import Job, TaskState
from planloop_ledger.core.status import may_run


def next_offers(
    tasks: Iterable[TaskState], taken: Callable[[str], int], offered: Container[JobId], context: Context
) -> Iterator[tuple[JobId, str]]:
    """`tasks` come with the longest unserved first, and `taken` counts a queue's running and offered jobs."""
    free: dict[str, int] = {}

    def waiting_jobs(state: TaskState) -> Iterator[tuple[JobId, str]]:
        reach = reach_of(state, context)
        lanes: dict[str, list[list[Job]]] = {}
        for route, jobs in state.queued.items():
            if isinstance(queue := context.fleet.place(route, reach), str) and may_run(state, route.kind):
                lanes.setdefault(queue, []).append(jobs)
        for queue, lists in lanes.items():
            if queue not in free:
                free[queue] = context.fleet.slots(queue) - taken(queue)
            for job in heapq.merge(*lists, key=lambda job: job.rank) if free[queue] > 0 else ():
                if free[queue] <= 0:
                    break
                if job.id not in offered:
                    free[queue] -= 1
                    yield job.id, queue

    for _, equals in groupby(sorted(tasks, key=lambda state: -state.goal.priority), lambda s: s.goal.priority):
        turns = deque(map(waiting_jobs, equals))
        while turns:
            if offer := next(turn := turns.popleft(), None):
                yield offer
                turns.append(turn)
