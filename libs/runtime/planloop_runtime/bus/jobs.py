"""The job loop: pull an offer for a free slot, claim it, work under a lease, and report until acknowledged."""

import asyncio
import errno
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from nats.errors import Error as NatsError
from prometheus_client import Counter
from pydantic import ValidationError

from planloop_contracts import endpoints, subjects
from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.jobs import Assignment, Claim, Failed, JobId, Leases, Offer, Outcome, Report
from planloop_runtime import disk, telemetry
from planloop_runtime.allowance import Allowance
from planloop_runtime.blobs import Blobs
from planloop_runtime.bus import streams
from planloop_runtime.inference.client import Model, ModelClient
from planloop_runtime.service import Service
from planloop_runtime.worker.blob_cache import BlobCache, HeldBlobs
from planloop_runtime.worker.files import StepFiles

log = logging.getLogger(__name__)
_JOBS = Counter("planloop_jobs", "Jobs that this process ran.", ["kind", "outcome"])
_RENEW_SECONDS = 1.0
_FULL_DISK_SECONDS = 2.0
_DISK_FULL = Problem(code="disk_full", message="the executor's disk is full; free some space")


@dataclass(frozen=True)
class Job:
    """A claimed job, and the means to do it."""

    assignment: Assignment
    clock: Allowance
    model: Model
    files: StepFiles
    held: HeldBlobs
    blobs: Blobs


Handler = Callable[[Job], Awaitable[Outcome]]


class _Slots:
    def __init__(self, count: int) -> None:
        self._free = count
        self._freed = asyncio.Event()

    async def room(self) -> int:
        while self._free < 1:
            self._freed.clear()
            await self._freed.wait()
        return self._free

    async def take(self) -> None:
        await self.room()
        self._free -= 1

    def release(self) -> None:
        self._free += 1
        self._freed.set()


class Worker:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._bus = service.bus
        self._home = service.settings.home
        self._models = ModelClient(service.bus, service.fleet, service.settings)
        self._cache = BlobCache()
        self._attempts: dict[str, asyncio.Task[None]] = {}
        self._leased: set[str] = set()
        service.work_in_hand.append(self._attempts)
        service.subscribe(subjects.CANCEL, Leases, self._give_up)
        service.keep_running(self._renew_forever)
        service.keep_running(self._cache.prune_forever)

    def take_jobs(self, queues: list[str], slots: int, handler: Handler) -> None:
        """The queues share the slots."""
        self._service.describe(queues=self._service.heartbeat.queues | dict.fromkeys(queues, slots))
        shared = _Slots(slots)
        for queue in queues:
            self._service.keep_running(partial(self._pull_forever, queue, shared, handler))

    async def _pull_forever(self, queue: str, slots: _Slots, handler: Handler) -> None:
        async def room() -> int:
            free = await slots.room()
            while self._service.draining:
                await asyncio.sleep(_RENEW_SECONDS)
            return free

        async with asyncio.TaskGroup() as jobs:
            async for message in streams.pull(self._bus, streams.WORK, queue, room):
                with suppress(NatsError, ValidationError):
                    if self._service.draining:
                        await message.nak()
                        continue
                    # The ledger offers a job again if nobody claims it, so the broker need not.
                    await message.ack()
                    offer, token = Offer.model_validate_json(message.data), self._service.seat.new_token()
                    await slots.take()
                    job = self._attempts[token] = jobs.create_task(self._attempt(offer.job, token, queue, handler))
                    job.add_done_callback(partial(self._finished, token, slots))

    def _finished(self, token: str, slots: _Slots, _: asyncio.Task[None]) -> None:
        del self._attempts[token]
        self._leased.discard(token)
        slots.release()

    async def _attempt(self, job: JobId, token: str, queue: str, handler: Handler) -> None:
        claim = Claim(job=job, token=token, queue=queue, service=self._service.name, node=self._service.settings.node)
        try:
            if assignment := (await self._bus.request(endpoints.CLAIM, claim)).assignment:
                self._leased.add(token)
                clock = Allowance(assignment.seconds)
                outcome = await self._work(assignment, clock, handler)
                if isinstance(outcome, Failed) and (outcome.error == _DISK_FULL or disk.is_full(self._home)):
                    outcome = await self._wait_for_room()
                await self._bus.request(
                    endpoints.REPORT, Report(job=job, token=token, seconds=clock.spent, outcome=outcome)
                )
        except Exception:
            log.exception("left %s to its lease", job)

    async def _work(self, assignment: Assignment, clock: Allowance, handler: Handler) -> Outcome:
        job, blobs = assignment.job, Blobs(self._bus, clock=clock)
        attributes: telemetry.Attributes = {
            "planloop.task.id": job.task_id,
            "planloop.step.id": job.step_id,
            "planloop.attempt": assignment.attempt,
            "gen_ai.operation.name": "plan" if job.kind == "plan" else None,
        }
        with telemetry.span(job.kind, assignment.traceparent, attributes) as span, self._cache.session(blobs) as held:
            model = self._models.for_job(assignment, clock)
            try:
                async with clock:
                    files = StepFiles(assignment.files, held)
                    outcome = await handler(Job(assignment, clock, model, files, held, blobs))
            except Exception as error:
                outcome = Failed(error=_problem_of(error, clock))
            if isinstance(outcome, Failed):
                telemetry.mark_failed(span, outcome.error)
                log.info("%s %s of task %s failed: %s", job.kind, job.step_id or "", job.task_id, outcome.error.code)
        _JOBS.labels(job.kind, outcome.type).inc()
        return outcome

    async def _wait_for_room(self) -> Failed:
        """A full disk is no verdict on a job. It keeps its lease until there is room, and then counts as lost."""
        log.warning("%s", _DISK_FULL.message)
        while True:
            await asyncio.sleep(_FULL_DISK_SECONDS)
            if not disk.is_full(self._home):
                return Failed(error=Problem(code="worker_lost", message=_DISK_FULL.message))

    async def _renew_forever(self) -> None:
        interval = min(_RENEW_SECONDS, self._service.settings.lease_seconds / 4)
        while True:
            await asyncio.sleep(interval)
            if self._leased:
                with suppress(PlanloopError):
                    refused = await self._bus.request(endpoints.RENEW, Leases(tokens=list(self._leased)), interval * 2)
                    await self._give_up(refused)

    async def _give_up(self, refused: Leases) -> None:
        for token in refused.tokens:
            if (job := self._attempts.get(token)) and not job.cancelling():
                job.cancel()


def _problem_of(error: Exception, clock: Allowance) -> Problem:
    if isinstance(error, PlanloopError):
        return error.problem
    if clock.expired:
        return Problem(code="timeout", message=f"it did not finish within its timeout of {clock.seconds:g} s")
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return _DISK_FULL
    log.warning("a job raised", exc_info=error)
    return PlanloopError("tool_error", f"{type(error).__name__}: {error}"[:4000]).problem
