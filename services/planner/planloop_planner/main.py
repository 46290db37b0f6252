"""The planner service: takes plan jobs, and answers each with a checked plan."""

from planloop_contracts import subjects
from planloop_contracts.jobs import Planned, PlanRequest
from planloop_planner.planning import write_plan
from planloop_runtime.bus.jobs import Job, Worker
from planloop_runtime.recall import recall_lessons
from planloop_runtime.service import Service

_SLOTS = 8


def build(service: Service) -> None:
    async def plan(job: Job) -> Planned:
        request = job.assignment.request
        assert isinstance(request, PlanRequest)
        lessons = await recall_lessons(service.bus, request.project, request.goal)
        return Planned(plan=await write_plan(request, job.files, job.model, service.settings, lessons))

    Worker(service).take_jobs([subjects.PLAN_QUEUE], _SLOTS, plan)
