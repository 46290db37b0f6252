"""A plan for a goal that need not be written anew: a recipe, or what reached it before. In doubt, there is none."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest
from planloop_contracts.jobs import Planned, PlanRequest
from planloop_contracts.memory import KNOWN, Memory
from planloop_contracts.recipes import RECIPE
from planloop_memory.dependencies import dependencies_of
from planloop_memory.recall import MemoryStore, is_usable, template_id
from planloop_planner.job import PlanJob
from planloop_planner.memory.recipes import recipe_for
from planloop_planner.turns.checks.steps import check_steps
from planloop_planner.turns.replies import Turn
from planloop_runtime.service import Service


def may_offer_recipe(job: PlanJob) -> bool:
    """A recipe would pass over a goal's constraints and inputs."""
    return _may_reuse(job.request) and not (job.request.constraints or job.request.inputs)


async def recipe_to_reuse(job: PlanJob) -> Planned | None:
    if not (job.request.recipes and may_offer_recipe(job)):
        return None
    return await recipe_for(job.with_request(goal=job.request.restated or job.request.goal))


def plan_to_reuse(job: PlanJob) -> Planned | None:
    """A remembered plan was written for the goal's own words."""
    is_fit = job.known and job.request.restated in (None, job.request.goal.strip()) and _passes_checks(job.known, job)
    return job.known if is_fit else None


def is_reused(strategy: str | None) -> bool:
    return strategy == KNOWN or (strategy or "").startswith(RECIPE)


def _may_reuse(request: PlanRequest) -> bool:
    return (request.reason, request.strategy, request.alternatives, request.mandate) == ("new", "auto", 1, None)


async def known_plan(
    store: MemoryStore, request: PlanRequest, files: Manifest, service: Service
) -> tuple[Memory, Planned] | None:
    """Returns the template for this very goal, and its plan."""
    if not _may_reuse(request):
        return None
    key = template_id(request.project, request.goal, request.constraints, request.read_only, request.inputs)
    template = next(iter(await store.find("template", project=request.project, key=key)), None)
    if not (template and template.plan and is_usable(template, service.settings.protected)):
        return None
    old, tools = template.dependencies, {tool.name: tool for tool in request.tools}
    # The plan made these files anew, and would replace whatever they hold now.
    if tools.keys() - old.tools or any(path in files for path in old.created):
        return None
    new = await dependencies_of(service.bus, template.plan, request.goal, files, old.created, tools)
    if (new.shapes, new.rivals) != (old.shapes, old.rivals):
        return None
    return template, Planned(plan=template.plan, final=template.final, wanted=template.wanted, strategy=KNOWN)


def _passes_checks(known: Planned, job: PlanJob) -> bool:
    """It is held to what a turn that the model wrote today would be."""
    try:
        return not check_steps(Turn("steps", steps=known.plan.all_steps, wanted=known.wanted), job)
    except PlanloopError:
        return False
