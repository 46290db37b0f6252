"""Turns a task's plan, which the planner may have built turn by turn and answered itself, into one that runs alone."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.references import Reference
from planloop_contracts.task import Status, StepStatus, Task
from planloop_contracts.team_tools import ECHO


def ends_with_written_answer(task: Task) -> bool:
    """The planner hands its answer to the goal's check through a last `echo`, whose text fits only that run's files."""
    is_from_the_loop = task.generated and task.final and task.strategy not in (None, "direct")
    return bool(is_from_the_loop and task.plan and task.plan.all_steps[-1].tool == ECHO)


def standalone_plan(task: Task) -> Plan:
    """Without the steps that led nowhere. Where the planner wrote the answer, the steps' last results stand for it."""
    if task.plan is None:
        raise PlanloopError("bad_input", f"task {task.id} has no plan")
    is_echoed = ends_with_written_answer(task)
    grew = is_echoed or (task.generated and (task.progress.continuations > 0 or not task.final))
    if not grew or task.status != Status.COMPLETED or task.plan.merge:
        return task.plan
    useful = {step.id for step in task.steps if step.status == StepStatus.COMPLETED and not step.superseded}
    steps = [step for step in task.plan.steps[: -1 if is_echoed else None] if step.id in useful]
    if not steps:
        raise PlanloopError("bad_input", f"task {task.id} was answered without any step that could run again")
    steps = [step.model_copy(update={"needs": [need for need in step.needs if need in useful]}) for step in steps]
    read = {name for step in steps for name in step.steps_read()}
    results = [str(Reference(step.id)) for step in steps if step.id not in read]
    if len(results) == 1 or (task.final and not is_echoed):
        return Plan(steps=steps)
    return Plan(steps=steps, merge=Step(id=MERGE, tool=ECHO, args={"text": "\n\n".join(results)}))
