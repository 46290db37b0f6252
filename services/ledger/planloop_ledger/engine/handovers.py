"""Takes workers' reports, and in the same commit fills the slots that they have free."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Claim, Handover, JobId, Receipt, Vacancy
from planloop_ledger.core.assignments import assignment_under
from planloop_ledger.engine.batch import Batch
from planloop_ledger.engine.dispatcher import Dispatcher

_NO_JOB = Receipt()


async def take(handovers: list[Handover], batch: Batch, dispatcher: Dispatcher) -> list[Receipt]:
    jobs = (handover.report.job if handover.report else handover.offered for handover in handovers)
    await batch.load({job.task_id for job in jobs if job})
    receipts = [_NO_JOB] * len(handovers)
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
            receipts[place] = Receipt(assignment=assignment_under(vacancy.token, batch.states[task_id], batch.context))
        elif job := handover.offered:
            receipts[place] = await _claim(job, vacancy.queues[0], vacancy, batch, dispatcher)
            dispatcher.answered(job, batch.states.get(job.task_id))
        elif has_ended:
            # A report that comes again claims nothing anew, since its sender may no longer be listening.
            freed.setdefault(vacancy.queues, []).append((place, vacancy))
    for queues, vacancies in freed.items():
        waiting = dispatcher.next_in(queues, len(vacancies), batch.context)
        for (place, vacancy), (job, queue) in zip(vacancies, waiting, strict=False):
            receipts[place] = await _claim(job, queue, vacancy, batch, dispatcher)
    return receipts


async def _claim(job: JobId, queue: str, vacancy: Vacancy, batch: Batch, dispatcher: Dispatcher) -> Receipt:
    claim = Claim(job=job, token=vacancy.token, queue=queue, node=vacancy.node)
    try:
        dispatcher.note_waiting(state := await batch.decide(job.task_id, claim, None))
    except PlanloopError as refusal:
        return _NO_JOB if refusal.code == "not_found" else Receipt(refusal=refusal.problem)
    return Receipt(assignment=assignment_under(claim.token, state, batch.context))
