"""What code adds to each step that the planner writes: a check, an `on_error` and an expected time."""

from collections.abc import Sequence

from planloop_contracts.estimates import History, estimate_step
from planloop_contracts.files import workspace_path
from planloop_contracts.jobs import Alternatives, Planned, PlannerAnswer
from planloop_contracts.plan import NOT_BLANK, Check, Plan, Step
from planloop_contracts.references import Reference, parse
from planloop_contracts.tools import ToolSpec
from planloop_planner.case import Case


def finished(answer: PlannerAnswer, case: Case, history: History, folders: Sequence[str] = ()) -> PlannerAnswer:
    if isinstance(answer, Alternatives):
        options = [finished(option, case, history, folders) for option in answer.options]
        return answer.model_copy(update={"options": options})
    if not isinstance(answer, Planned):
        return answer
    request, plan = case.request, answer.plan
    old = {step.id: step for step in request.plan.all_steps} if request.plan else {}
    specs = {tool.name: tool for tool in request.tools}
    read = {name for step in plan.all_steps for name in step.steps_read()}

    def complete(step: Step) -> Step:
        if step == old.get(step.id):
            return step
        spec = specs.get(step.tool or "")
        seconds = estimate_step(step.model_copy(update={"expected_seconds": None}), spec, history, case.files.manifest)
        fields = {"on_error": step.on_error or "replan", "check": step.check or _check_of(step, spec, step.id in read)}
        if folders and spec and spec.uses_files:
            step = step.model_copy(update={"folders": list(folders)})
        return step.model_copy(update=fields | {"expected_seconds": max(float(f"{seconds.seconds:.2g}"), 0.1)})

    plan = Plan(steps=[complete(step) for step in plan.steps], merge=plan.merge and complete(plan.merge))
    return answer.model_copy(update={"plan": plan})


def _check_of(step: Step, spec: ToolSpec | None, is_read: bool) -> Check | None:
    """A file that is saved must be there, and what a model or code works out must not be blank."""
    if spec is None or spec.effects == "outside" or spec.name in ("delete_file", "move_file", "shell"):
        return None
    if spec.name in ("save_table", "draw_chart"):
        # Where the files do not hold the table, these say so and save nothing.
        return NOT_BLANK
    if spec.effects == "workspace" and isinstance(path := step.args.get("path"), str):
        parts = parse(path)
        return (
            None
            if any(isinstance(p, Reference) for p in parts)
            else Check(file=workspace_path("".join(map(str, parts))))
        )
    gives_result = is_read if spec.effects == "workspace" else spec.uses_model or spec.sandboxed
    return NOT_BLANK if gives_result else None
