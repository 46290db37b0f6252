"""Judges an ended task by code, and has memory learn from it. A rating has it judged again."""

from planloop_contracts.jobs import Evaluated, Lesson, ReviewRequest
from planloop_contracts.task import Status
from planloop_reflection.causes import cause_of
from planloop_reflection.diagnosis import examine
from planloop_reflection.learning import Learner
from planloop_reflection.story import read_family
from planloop_runtime.bus.jobs import Job
from planloop_runtime.service import Service


async def evaluate(request: ReviewRequest, job: Job, service: Service) -> Evaluated:
    verdict = _verdict(request)
    failure = request.failures[-1] if request.failures else None
    error = None if request.status == Status.CANCELLED else failure.error if failure else request.error
    has_news = request.planned_by_model or error or request.rating
    if not (has_news and service.settings.remembers(request.project)):
        return Evaluated(verdict=verdict)
    learner = Learner(service, request, await read_family(service.bus, job.assignment.job.task_id))
    await learner.learn()
    lesson: Lesson | None = await learner.from_rating(job.model)
    warning = None
    # A rating comes after the lesson of the failure was drawn.
    if error and request.rating is None:
        # A task that brought its own plan and asked no model is not shown to one now.
        finding = await examine(request.goal, error, failure, job.model if request.planned_by_model else None)
        lesson, warning = (
            await learner.from_failure(error, failure, cause_of(error, failure), finding.advice),
            finding.warning,
        )
    return Evaluated(verdict=verdict, lesson=lesson, warning=warning)


def _verdict(request: ReviewRequest) -> str:
    counts = f"steps completed: {request.steps_completed}, steps failed: {len(request.failures)}"
    rating = "" if request.rating is None else f"; rated {'good' if request.rating.good else 'bad'}"
    return f"{request.status}; {counts}, warnings: {len(request.warnings)}{rating}"
