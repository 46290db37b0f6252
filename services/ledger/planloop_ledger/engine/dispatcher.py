"""Offers and leases. Neither is stored: both count this ledger's ticks, and start afresh when one takes over."""

from collections import Counter, OrderedDict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import islice

from planloop_contracts.jobs import JobId
from planloop_ledger.core.context import Context
from planloop_ledger.core.schedule import next_offers
from planloop_ledger.core.state import TaskState
from planloop_ledger.core.status import may_run
from planloop_runtime.seat import process_of

TICK_SECONDS = 0.25
_TICKS_TO_CLAIM = int(2 / TICK_SECONDS)
_TICKS_TO_LINGER = int(1 / TICK_SECONDS)


@dataclass
class _Lease:
    task_id: str
    queue: str
    renewed_at: int
    live: bool = True


class Dispatcher:
    def __init__(self, lease_seconds: float) -> None:
        self.tick = 0
        self._lease_ticks = lease_seconds / TICK_SECONDS
        self._leases: dict[str, _Lease] = {}
        self._tokens_of: dict[str, set[str]] = {}
        self._offered: dict[JobId, tuple[str, int]] = {}
        self._waiting: OrderedDict[str, TaskState] = OrderedDict()

    @property
    def busy(self) -> int:
        return len(self._offered) + sum(lease.live for lease in self._leases.values())

    def follow(self, state: TaskState) -> set[str]:
        """Takes note of a committed state, and returns the tokens that it no longer honours."""
        ended = self._tokens_of.pop(state.id, set()) - state.claims.keys()
        for token in ended:
            del self._leases[token]
        for token, job in state.claims.items():
            self._leases.setdefault(token, _Lease(state.id, job.queue or "", self.tick)).live = state.is_live(job)
            self._offered.pop(job.id, None)
        if state.claims:
            self._tokens_of[state.id] = set(state.claims)
        self.note_waiting(state)
        return ended

    def note_waiting(self, state: TaskState) -> None:
        if state.queued:
            self._waiting[state.id] = state
        else:
            self._waiting.pop(state.id, None)

    def serve_first(self, state: TaskState) -> None:
        """Its next job goes before those of its equals."""
        self.note_waiting(state)
        if state.queued:
            self._waiting.move_to_end(state.id, last=False)

    def task_under(self, token: str) -> str | None:
        return lease.task_id if (lease := self._leases.get(token)) else None

    def forget(self, task_id: str) -> None:
        self._waiting.pop(task_id, None)
        for token in self._tokens_of.pop(task_id, ()):
            del self._leases[token]

    def answered(self, job_id: JobId, state: TaskState | None) -> None:
        """An offer was taken up. If its job merely has to wait, it is not offered again at once."""
        job = state.jobs.get(job_id) if state else None
        if state is None or job is None or job.token or not may_run(state, job_id.kind):
            self._offered.pop(job_id, None)

    def renew(self, tokens: list[str]) -> list[str]:
        """Returns those that are refused."""
        for token in tokens:
            if lease := self._leases.get(token):
                lease.renewed_at = self.tick
        return [token for token in tokens if token not in self._leases]

    def forget_offers(self) -> None:
        self._offered.clear()

    def advance(self, dead: Container[str]) -> list[tuple[str, str]]:
        """Counts one tick, and returns the task and token of each lease that has run out or whose holder is dead."""
        self.tick += 1
        self._offered = {job: offer for job, offer in self._offered.items() if self.tick - offer[1] <= _TICKS_TO_CLAIM}
        overdue = self.tick - self._lease_ticks
        return [
            (held.task_id, token)
            for token, held in self._leases.items()
            if held.live and (held.renewed_at < overdue or process_of(token) in dead)
        ]

    def offers(self, context: Context) -> Iterator[tuple[JobId, str]]:
        if not self._waiting:
            return
        taken = Counter(lease.queue for lease in self._leases.values() if lease.live)
        taken.update(queue for queue, _ in self._offered.values())
        found = next_offers(self._waiting.values(), lambda q: context.fleet.slots(q) - taken[q], self._offered, context)
        for job, queue in self._served(found):
            self._offered[job] = queue, self.tick
            yield job, queue

    def next_in(self, queues: Container[str], count: int, context: Context) -> list[tuple[JobId, str]]:
        """An offer that lingers counts too: it may wait behind shared slots, which never come free by themselves."""
        fresh = {job for job, (_, tick) in self._offered.items() if self.tick - tick < _TICKS_TO_LINGER}
        found = next_offers(self._waiting.values(), lambda queue: count if queue in queues else 0, fresh, context)
        return self._served(islice(found, count))

    def _served(self, found: Iterator[tuple[JobId, str]]) -> list[tuple[JobId, str]]:
        served = list(found)
        for job, _ in served:
            self._waiting.move_to_end(job.task_id)
        return served
