"""Wires reflection together."""

from functools import partial

from planloop_contracts import subjects
from planloop_contracts.jobs import Diagnosed, Outcome, ReviewRequest
from planloop_memory.recall import MemoryStore
from planloop_memory.versions import use_versions
from planloop_reflection.auditing import Auditor
from planloop_reflection.diagnosis import examine, known_cure
from planloop_reflection.evaluation import evaluate
from planloop_reflection.patterns import review_forever
from planloop_runtime.bus.jobs import Job, Worker
from planloop_runtime.records import Records
from planloop_runtime.service import Service

_SLOTS = 32


def build(service: Service) -> None:
    records, settings = Records(service.bus), service.settings

    async def review(job: Job) -> Outcome:
        request = job.assignment.request
        assert isinstance(request, ReviewRequest)
        if request.failures:
            await use_versions(records, job.assignment)
        if job.assignment.job.kind == "evaluate":
            return await evaluate(request, job, service)
        if settings.remembers(request.project) and (
            cure := await known_cure(MemoryStore(records), request.project, request.failures, settings.protected)
        ):
            return Diagnosed(diagnosis=cure)
        finding = await examine(request.goal, request.failures[-1].error, request.failures[-1], job.model)
        return Diagnosed(diagnosis=finding.advice, warning=finding.warning)

    Worker(service).take_jobs([subjects.REVIEW_QUEUE], _SLOTS, review)
    service.keep_running(Auditor(service).audit_forever)
    service.keep_running(partial(review_forever, service))
