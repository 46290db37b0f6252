"""The planner service: takes plan jobs, and answers each with steps, alternatives or an answer, or gives up."""

from dataclasses import replace
from functools import partial

from planloop_contracts import subjects
from planloop_contracts.endpoints import Nothing
from planloop_contracts.estimates import GET_HISTORY
from planloop_contracts.jobs import PlannerAnswer, PlanRequest
from planloop_memory.versions import use_versions
from planloop_planner import strategies
from planloop_planner.job import PlanJob
from planloop_planner.look.node_folders import look_into_folders
from planloop_planner.memory.recall import note_rules, recall_for
from planloop_planner.turns.finishing import finished
from planloop_planner.warming import warm
from planloop_runtime.bus.jobs import Job, Worker
from planloop_runtime.records import Records
from planloop_runtime.service import Service
from planloop_runtime.warming import serve_warm_ups

_SLOTS = 8


def build(service: Service) -> None:
    async def plan(job: Job) -> PlannerAnswer:
        request = job.assignment.request
        assert isinstance(request, PlanRequest)
        folders = await look_into_folders("\n".join([request.goal, *request.comments]), job, service)
        recalled = await recall_for(job, service)
        planning = PlanJob(recalled.request, job.files, job.model, service.settings, recalled.lessons, recalled.known)
        planning = replace(planning, stored_rules=recalled.rules, understood=job.assignment.understood)
        answer = await strategies.answer(planning)
        await note_rules(recalled, answer.guidance, job, service)
        return await finished(answer, planning, await service.bus.request(GET_HISTORY, Nothing()), folders)

    Worker(service).take_jobs([subjects.PLAN_QUEUE], _SLOTS, plan)
    warm_up = partial(warm, members=service.fleet.members.values(), settings=service.settings)
    serve_warm_ups(service, "plan", warm_up, partial(use_versions, Records(service.bus)))
