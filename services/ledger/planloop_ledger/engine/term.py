"""One term as the active ledger: take what has arrived, decide, commit once, then answer and offer."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Failed, Leases, Offer
from planloop_ledger.core.context import Context, Policy, Rules
from planloop_ledger.core.messages import ChildEnded, LeaseExpired, Reconsider, TaskMessage
from planloop_ledger.core.state import TaskState
from planloop_ledger.engine import loading
from planloop_ledger.engine.batch import Batch
from planloop_ledger.engine.dispatcher import TICK_SECONDS, Dispatcher
from planloop_ledger.engine.observing import observe
from planloop_ledger.engine.roster import Roster
from planloop_ledger.store import commits, damage, tasks
from planloop_ledger.store.database import DATABASE_ERRORS, Connection, as_refusal
from planloop_runtime.idling import news_or_timeout
from planloop_runtime.service import Service

log = logging.getLogger(__name__)
Result = TypeVar("Result")
_MAX_BATCH = 64
"""Messages. Workers then have the first answers to work on while the rest are decided."""
_HOPS_TO_THE_SOCKET = 3
_PING_SECONDS = 1.0


@dataclass
class _Request:
    task_id: str | None
    work: Callable[[Batch], Awaitable[Any]]
    done: asyncio.Future[Any]
    alone: bool = False
    """It writes by itself, so it shares a batch with nothing."""
    messages: int = 1


class Term:
    def __init__(self, service: Service, connection: Connection, roster: Roster, policy: Policy) -> None:
        settings = service.settings
        self.connection = connection
        self.states: dict[str, TaskState] = {}
        self.policy = policy
        self.dispatcher = Dispatcher(settings.lease_seconds)
        self.committed, self.status_changed = asyncio.Event(), asyncio.Event()
        """Set after a commit, for the outbox."""
        self.confirmed_at = self.worked_at = time.monotonic()
        self.max_at_work = settings.max_active_tasks
        self.ending: PlanloopError | None = None
        """Once the term is over, what senders are told."""
        self.bus = service.bus
        self._fleet = service.fleet
        self._roster = roster
        self.rules = Rules.model_validate(settings.model_dump(include=set(Rules.model_fields)))
        self._requests: deque[_Request] = deque()
        self._in_flight: list[_Request] = []
        self._wake = asyncio.Event()
        self._at_work: set[str] = set()
        self._unevaluated: set[str] = set()
        self._stored_backlog = {False: True, True: True}
        """Whether Postgres may hold tasks that wait to begin, and tasks that wait to be evaluated."""
        self._watchers: dict[str, set[asyncio.Event]] = {}
        self._ticked_at = time.monotonic()

    def context(self) -> Context:
        return Context(datetime.now(UTC), self.rules, self._roster.view, self.policy)

    @property
    def room_for_queued_goals(self) -> int:
        """None is left for a newcomer while earlier goals wait in Postgres, or it would overtake them for ever."""
        return 0 if self._stored_backlog[False] else self.max_at_work

    def wake(self) -> None:
        self._wake.set()

    async def send(
        self,
        task_id: str,
        message: TaskMessage,
        read: Callable[[TaskState, Context], Result],
        max_at_work: int | None = None,
    ) -> Result:
        """Returns what `read` saw once the message was decided, as soon as that is committed."""

        async def work(batch: Batch) -> Result:
            return read(await batch.decide(task_id, message, max_at_work), batch.context)

        return await self.run(work, task_id)

    async def run(
        self,
        work: Callable[[Batch], Awaitable[Result]],
        task_id: str | None = None,
        alone: bool = False,
        messages: int = 1,
    ) -> Result:
        if self.ending:
            raise PlanloopError(self.ending.code, self.ending.message)
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._requests.append(_Request(task_id, work, done, alone, messages))
        self.wake()
        return await done

    async def changed(self, task_id: str, seconds: float) -> None:
        """Returns after the task's next commit, or after that time."""
        self._watchers.setdefault(task_id, set()).add(signal := asyncio.Event())
        try:
            await news_or_timeout(signal, seconds)
        finally:
            self._watchers[task_id].discard(signal)
            if not self._watchers[task_id]:
                del self._watchers[task_id]

    def drop(self, task_id: str) -> None:
        self.states.pop(task_id, None)
        self._at_work.discard(task_id)
        self._unevaluated.discard(task_id)
        self.dispatcher.forget(task_id)

    async def recover(self) -> None:
        await self._roster.update(self.connection, 0, self.policy.registry)
        batch = self._new_batch()
        await self._reconsider(batch, await tasks.under_way(self.connection))
        await self._refill(batch)
        await self._commit(batch)

    async def serve_forever(self) -> None:
        while True:
            await self._turn()
            # Or the answers would not leave until the next batch had been decided.
            for _ in range(_HOPS_TO_THE_SOCKET if self._requests else 0):
                await asyncio.sleep(0)
            if not self._requests:
                pause = _PING_SECONDS if self._is_idle else TICK_SECONDS
                await news_or_timeout(self._wake, self._ticked_at + pause - time.monotonic())

    @property
    def _is_idle(self) -> bool:
        """Nothing waits for a tick."""
        return not self.states and self._roster.view.complete and not self._roster.view.lost_a_model

    def end(self, refusal: PlanloopError) -> None:
        """A commit that failed may yet have happened, so senders ask again, of a ledger that has read it back."""
        self.ending = refusal
        for request in (*self._in_flight, *self._requests):
            if not request.done.done():
                request.done.set_exception(refusal)

    async def _turn(self) -> None:
        fleet_changed = await self._roster.update(self.connection, self.dispatcher.tick, self.policy.registry)
        batch = self._new_batch()
        self._in_flight = list(self._next_requests())
        await batch.load({request.task_id for request in self._in_flight if request.task_id})
        answers = [await self._do(request, batch) for request in self._in_flight]
        if fleet_changed:
            await self._reconsider(batch, list(self.states))
        if time.monotonic() - self._ticked_at >= TICK_SECONDS:
            await self._tick(batch)
        await self._refill(batch)
        await self._commit(batch)
        for answer in answers:
            with suppress(asyncio.InvalidStateError):
                answer()
        for job, queue in self.dispatcher.offers(batch.context):
            await self.bus.publish(queue, Offer(job=job))

    def _next_requests(self) -> Iterator[_Request]:
        room = _MAX_BATCH
        if self._requests and self._requests[0].alone:
            yield self._requests.popleft()
            return
        while self._requests and not self._requests[0].alone and room > 0:
            room -= self._requests[0].messages
            yield self._requests.popleft()

    async def _do(self, request: _Request, batch: Batch) -> Callable[[], None]:
        """Returns what answers it. Only trouble with Postgres ends the term: a bad request would be sent again."""
        try:
            return partial(request.done.set_result, await request.work(batch))
        except PlanloopError as error:
            refusal = error
        except DATABASE_ERRORS as error:
            if (refusal := as_refusal(error)).code != "bad_input":
                raise
        except Exception:
            log.exception("a request about task %s failed", request.task_id)
            refusal = PlanloopError("internal", "the ledger could not take this; see `planloop logs ledger`")
        return partial(request.done.set_exception, refusal)

    async def _tick(self, batch: Batch) -> None:
        self._ticked_at = time.monotonic()
        # While the broker is away no worker can renew, so that time does not count against a lease.
        expired = self.dispatcher.advance(self._fleet.known_dead()) if self.bus.client.is_connected else []
        for task_id, token in expired:
            with suppress(PlanloopError):
                await batch.decide(task_id, LeaseExpired(token), None)
        timed = (state for state in self.states.values() if state.deadline and not state.status.ended)
        await self._reconsider(batch, [s.id for s in timed if s.deadline and s.deadline <= batch.context.now])
        if self.dispatcher.busy:
            self.worked_at = time.monotonic()

    async def _refill(self, batch: Batch) -> None:
        """Brings tasks in from Postgres, once there is room for a good many."""
        for ended, held in ((False, self._at_work), (True, self._unevaluated)):
            room = self.max_at_work - len(held)
            if self._stored_backlog[ended] and room > self.max_at_work // 10:
                skip = [*self.states, *damage.task_ids()]
                found = await tasks.backlog(self.connection, ended=ended, skip=skip, limit=room)
                self._stored_backlog[ended] = len(found) == room
                await self._reconsider(batch, found)

    async def _reconsider(self, batch: Batch, task_ids: list[str]) -> None:
        await batch.load(set(task_ids))
        for task_id in task_ids:
            if task_id not in self.states and not damage.of_task(task_id):
                damage.report_task(task_id, "it has no events")
                batch.set_aside.add(task_id)
            with suppress(PlanloopError):
                await batch.decide(task_id, Reconsider(), self.max_at_work)

    async def _go_on_without(self, batch: Batch, task_id: str) -> None:
        """The step that waits for a damaged child fails. A damaged parent's children go on to their own ends."""
        self.drop(task_id)
        failure = ChildEnded(task_id, Failed(error=loading.absence_of(task_id).problem))
        for parent in [state.id for state in self.states.values() if task_id in state.children]:
            with suppress(PlanloopError):
                await batch.decide(parent, failure, None)

    async def _commit(self, batch: Batch) -> None:
        while batch.set_aside:
            await self._go_on_without(batch, batch.set_aside.pop())
        if batch.writes.events:
            await commits.commit(self.connection, batch.writes)
            self.confirmed_at = self.worked_at = time.monotonic()
            self.committed.set()
            if batch.writes.tasks:
                self.status_changed.set()
            for observation in batch.observations:
                observe(observation)
        elif time.monotonic() - self.confirmed_at > _PING_SECONDS - TICK_SECONDS:
            await self.connection.execute("SELECT")
            self.confirmed_at = time.monotonic()
        revoked: set[str] = set()
        for task_id in batch.touched & self.states.keys():
            revoked |= self.dispatcher.follow(self.states[task_id])
            self._keep_or_drop(self.states[task_id])
            for signal in self._watchers.get(task_id, ()):
                signal.set()
        if revoked := revoked - batch.reported:
            await self.bus.publish(subjects.CANCEL, Leases(tokens=sorted(revoked)))

    def _keep_or_drop(self, state: TaskState) -> None:
        """Memory holds the tasks under way, and a bounded number that wait to be evaluated."""
        ended = state.status.ended
        if state.settled:
            self.drop(state.id)
        elif ended and (state.claims or state.id in self._unevaluated or len(self._unevaluated) < self.max_at_work):
            self._unevaluated.add(state.id)
        elif ended or not (state.admitted or state.paused):
            self._stored_backlog[ended] = True
            self.drop(state.id)

    def _new_batch(self) -> Batch:
        return Batch(self.connection, self.states, self._at_work, self.context())
