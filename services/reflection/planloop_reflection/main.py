"""Wires reflection together."""

from planloop_contracts import subjects
from planloop_contracts.jobs import Outcome, ReviewRequest
from planloop_reflection.review import diagnose, evaluate
from planloop_runtime.bus.jobs import Job, Worker
from planloop_runtime.service import Service

_SLOTS = 32


def build(service: Service) -> None:
    async def review(job: Job) -> Outcome:
        request = job.assignment.request
        assert isinstance(request, ReviewRequest)
        if job.assignment.job.kind == "diagnose":
            return await diagnose(request, job.model)
        return await evaluate(request, job.model, service.bus)

    Worker(service).take_jobs([subjects.REVIEW_QUEUE], _SLOTS, review)
