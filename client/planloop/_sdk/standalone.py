"""Turns a task's plan, which the planner may have built turn by turn and answered itself, into one that runs alone."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.references import Reference
from planloop_contracts.task import Status, StepStatus, Task


def standalone_plan(task: Task) -> Plan:
    """Without the steps that led nowhere. Where the planner wrote the answer, the steps' last results stand for it."""
    if task.plan is None:
        raise PlanloopError("bad_input", f"task {task.id} has no plan")
    grew = task.generated and (task.progress.continuations > 0 or not task.final)
    if not grew or task.status != Status.COMPLETED or task.plan.merge:
        return task.plan
    useful = {step.id for step in task.steps if step.status == StepStatus.COMPLETED and not step.superseded}
    steps = [step for step in task.plan.steps if step.id in useful]
    # The planner hands its answer to the goal's check through a last `echo`.
    if is_echoed := bool(steps and task.final and steps[-1].tool == "echo" and not steps[-1].steps_read()):
        useful.remove(steps.pop().id)
    if not steps:
        raise PlanloopError("bad_input", f"task {task.id} was answered without any step that could run again")
    steps = [step.model_copy(update={"needs": [need for need in step.needs if need in useful]}) for step in steps]
    read = {name for step in steps for name in step.steps_read()}
    results = [str(Reference(step.id)) for step in steps if step.id not in read]
    if len(results) == 1 or (task.final and not is_echoed):
        return Plan(steps=steps)
    return Plan(steps=steps, merge=Step(id=MERGE, tool="echo", args={"text": "\n\n".join(results)}))
