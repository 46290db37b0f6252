"""The planner service: takes plan jobs, and answers each with steps, alternatives or an answer, or gives up."""

from planloop_contracts import subjects
from planloop_contracts.endpoints import Nothing
from planloop_contracts.estimates import GET_HISTORY
from planloop_contracts.jobs import PlannerAnswer, PlanRequest
from planloop_planner import strategies
from planloop_planner.case import Case
from planloop_planner.finishing import finished
from planloop_runtime.bus.jobs import Job, Worker
from planloop_runtime.recall import recall_lessons
from planloop_runtime.service import Service

_SLOTS = 8


def build(service: Service) -> None:
    async def plan(job: Job) -> PlannerAnswer:
        request = job.assignment.request
        assert isinstance(request, PlanRequest)
        lessons = await recall_lessons(service.bus, request.project, request.goal)
        case = Case(request, job.files, job.model, service.settings, lessons)
        answer = await strategies.answer(case)
        return finished(answer, case, await service.bus.request(GET_HISTORY, Nothing()))

    Worker(service).take_jobs([subjects.PLAN_QUEUE], _SLOTS, plan)
