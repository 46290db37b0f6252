"""What code adds to the steps that the planner writes: a project's setup, an `on_error` and an expected time."""

from collections.abc import Sequence

from pydantic import JsonValue

from planloop_contracts.estimates import History, estimate_step
from planloop_contracts.jobs import Alternatives, Planned, PlannerAnswer
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import escape
from planloop_planner.job import PlanJob
from planloop_planner.turns.steps import fresh_id
from planloop_runtime.worker.declaration import declaration_in

_SETUP = "setup"


async def finished(answer: PlannerAnswer, job: PlanJob, history: History, folders: Sequence[str] = ()) -> PlannerAnswer:
    """`folders` are the nodes' folders that the goal names."""
    if isinstance(answer, Alternatives):
        options = [await finished(option, job, history, folders) for option in answer.options]
        return answer.model_copy(update={"options": options})
    if not isinstance(answer, Planned):
        return answer
    plan = await _with_setup(answer.plan, job)
    old = {step.id: step for step in job.request.plan.all_steps} if job.request.plan else {}

    def complete(step: Step) -> Step:
        if step == old.get(step.id):
            return step
        spec = job.tools.get(step.tool or "")
        estimate = estimate_step(step.model_copy(update={"expected_seconds": None}), spec, history, job.files.manifest)
        fields = {"on_error": step.on_error or "replan", "expected_seconds": max(float(f"{estimate.seconds:.2g}"), 0.1)}
        return step.model_copy(
            update=fields | ({"folders": list(folders)} if folders and spec and spec.uses_files else {})
        )

    plan = Plan(steps=[complete(step) for step in plan.steps], merge=plan.merge and complete(plan.merge))
    return answer.model_copy(update={"plan": plan})


async def _with_setup(plan: Plan, job: PlanJob) -> Plan:
    """Puts the project's `setup` step ahead of the steps that run its commands."""
    request = job.request
    on_code = {name for name, tool in job.tools.items() if tool.guide.needs == ("code",)} - {_SETUP}
    commands = [step for step in plan.all_steps if step.tool in on_code or (step.check and step.check.command)]
    if _SETUP not in job.tools or not (commands or request.checked):
        return plan
    if not (declared := await declaration_in(job.files)).needs_setup:
        return plan
    old = request.plan.all_steps if request.plan else []
    known = [*plan.steps, *(old if request.reason == "continue" else ())]
    added = []
    if (setup := next((step for step in known if step.tool == _SETUP), None)) is None:
        args: dict[str, JsonValue] = {name: escape(value) for name, value in declared.to_approve.items()}
        name = fresh_id(_SETUP, [step.id for step in (*old, *plan.steps)])
        added = [setup := Step(id=name, tool=_SETUP, args=args, on_error="stop", title="Set up the environment")]

    def waiting(step: Step) -> Step:
        is_new = step in commands and not (step in old and step.id in request.results) and setup.id not in step.needs
        return step.model_copy(update={"needs": [*step.needs, setup.id]}) if is_new else step

    return Plan(steps=[*added, *map(waiting, plan.steps)], merge=plan.merge and waiting(plan.merge))
