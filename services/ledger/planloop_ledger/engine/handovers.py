"""Takes workers' reports, and in the same commit fills the slots that they have free."""

import asyncio
from typing import NamedTuple

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Handover, JobId, Receipt, Vacancy
from planloop_ledger.core.assignments import assignment_under
from planloop_ledger.core.messages import Claim
from planloop_ledger.engine.batch import Batch
from planloop_ledger.engine.dispatcher import Dispatcher

_NO_JOB = Receipt()


class _Claimed(NamedTuple):
    task_id: str
    token: str


async def take(handovers: list[Handover], batch: Batch, dispatcher: Dispatcher) -> asyncio.Task[list[Receipt]]:
    """The assignments are written in a task of their own, while the ledger waits for Postgres to commit."""
    jobs = (handover.report.job if handover.report else handover.offered for handover in handovers)
    await batch.load({job.task_id for job in jobs if job})
    receipts: list[Receipt | _Claimed] = [_NO_JOB] * len(handovers)
    freed: dict[tuple[str, ...], list[tuple[int, Vacancy]]] = {}
    for place, handover in enumerate(handovers):
        report, vacancy, has_ended = handover.report, handover.vacancy, False
        if report:
            was_running = (before := batch.states.get(report.job.task_id)) and report.token in before.claims
            try:
                dispatcher.note_waiting(state := await batch.decide(report.job.task_id, report, None))
            except PlanloopError as refusal:
                receipts[place] = Receipt(refusal=refusal.problem)
                continue
            has_ended = bool(was_running) and report.token not in state.claims
        if vacancy is None:
            continue
        if task_id := dispatcher.task_under(vacancy.token):
            # The first answer was lost.
            dispatcher.renew([vacancy.token])
            receipts[place] = _Claimed(task_id, vacancy.token)
        elif job := handover.offered:
            if _waits_in(job, vacancy.queues[0], batch):
                receipts[place] = await _claim(job, vacancy.queues[0], vacancy, batch, dispatcher)
            dispatcher.answered(job, batch.states.get(job.task_id))
        elif has_ended:
            # A report that comes again claims nothing anew, since its sender may no longer be listening.
            freed.setdefault(vacancy.queues, []).append((place, vacancy))
    for queues, vacancies in freed.items():
        waiting = dispatcher.next_in(queues, len(vacancies), batch.context)
        for (place, vacancy), (job, queue) in zip(vacancies, waiting, strict=False):
            receipts[place] = await _claim(job, queue, vacancy, batch, dispatcher)
    return asyncio.create_task(_with_assignments(receipts, batch))


def _waits_in(job_id: JobId, queue: str, batch: Batch) -> bool:
    """A worker may name any job as one that it was offered."""
    job = state.jobs.get(job_id) if (state := batch.states.get(job_id.task_id)) else None
    return job is not None and batch.context.fleet.queue_of(job.route) == queue


async def _with_assignments(receipts: list[Receipt | _Claimed], batch: Batch) -> list[Receipt]:
    def receipt_for(claimed: _Claimed) -> Receipt:
        state = batch.states.get(claimed.task_id)
        return Receipt(assignment=state and assignment_under(claimed.token, state, batch.context))

    return [receipt_for(each) if isinstance(each, _Claimed) else each for each in receipts]


async def _claim(job: JobId, queue: str, vacancy: Vacancy, batch: Batch, dispatcher: Dispatcher) -> Receipt | _Claimed:
    claim = Claim(job, vacancy.token, queue, vacancy.node)
    try:
        dispatcher.note_waiting(await batch.decide(job.task_id, claim, None))
    except PlanloopError as refusal:
        return _NO_JOB if refusal.code == "not_found" else Receipt(refusal=refusal.problem)
    return _Claimed(job.task_id, claim.token)
