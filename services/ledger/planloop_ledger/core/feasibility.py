"""Whether a task's plan can run with the tools, files and models that there are, within its budget and deadline."""

from collections.abc import Iterator
from contextlib import suppress

from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.estimates import Assessment, Estimate, History, add_up, estimate_step
from planloop_contracts.files import covered, matching, workspace_path
from planloop_contracts.plan import Step
from planloop_contracts.references import references_in
from planloop_contracts.task import Blocker
from planloop_contracts.team_tools import ASK_USER, runs_as_child
from planloop_ledger.core import budgets
from planloop_ledger.core.arguments import preview_arguments
from planloop_ledger.core.concerns import written_path
from planloop_ledger.core.context import Context
from planloop_ledger.core.reach import reach_of
from planloop_ledger.core.state import FINISHED, Route, TaskState


def assess(state: TaskState, history: History, context: Context) -> Assessment:
    """Of the steps that are left, or for a task that has ended, of its whole plan run afresh."""
    if not state.versions:
        raise PlanloopError("bad_input", f"task {state.id} has no plan")
    version, ended = state.versions[-1], state.status.ended
    left = [step for step in version.plan.all_steps if ended or state.steps[step.id].status not in FINISHED]
    files = state.origin.snapshot if ended else state.files_seen_by(None)
    costs = [estimate_step(step, context.fleet.tools.get(step.tool or ""), history, files) for step in left]
    estimate = add_up(version.plan, version.final or state.answered is not None, costs)
    problems = [*_fleet_problems(state, left, context), *_file_problems(state, left, set(files), context)]
    overruns = list(_overruns(state, estimate, context))
    # A guess refuses nothing.
    is_known = all(step.runs for step in estimate.steps)
    problems += [problem for problem, is_certain in overruns if is_certain or is_known]
    warnings = [f"by a rough guess, {problem.message}" for problem, _ in overruns if problem not in problems]
    return Assessment(
        feasible=not problems, problems=list(dict.fromkeys(problems)), warnings=warnings, estimate=estimate
    )


def _fleet_problems(state: TaskState, steps: list[Step], context: Context) -> Iterator[Problem]:
    for step in steps:
        spec, engine = context.fleet.tools.get(step.tool or ""), step.engine or state.goal.engine
        if spec and spec.refusal:
            yield Problem(code="tool_refused", message=spec.refusal)
            continue
        if step.tool == ASK_USER:
            continue
        tool = None if runs_as_child(step) else step.tool
        route = Route(
            "step" if tool else "plan", tool, engine, not (tool and spec) or spec.uses_model, folders=(*step.folders,)
        )
        if isinstance(place := context.fleet.place(route, reach_of(state, context)), Blocker):
            yield Problem(code=place.code, message=place.message)


def _file_problems(state: TaskState, steps: list[Step], files: set[str], context: Context) -> Iterator[Problem]:
    specs = {step.id: context.fleet.tools.get(step.tool or "") for step in steps}
    args = {step.id: preview_arguments(state, state.steps[step.id]) for step in steps}
    for step_id, spec in specs.items():
        if spec and (path := written_path(spec, args[step_id])):
            files.add(path)
            if covered(state.goal.read_only, [path]):
                yield Problem(code="read_only", message=f"step {step_id} writes {path}, which is read-only")
    # Code, child tasks and moves can make any file.
    makers = {name for name, spec in specs.items() if spec and spec.sandboxed and spec.effects != "none"}
    makers |= {step.id for step in steps if runs_as_child(step) or step.tool == "move_file"}
    for step_id, spec in specs.items():
        if spec and spec.uses_files and spec.effects == "none" and not makers & _upstream_of(state, step_id):
            given = args[step_id].get("path", [])
            for named in given if isinstance(given, list) else [given]:
                if isinstance(named, str) and not any(references_in(named)) and not _is_among(named, files):
                    yield Problem(
                        code="no_file", message=f"step {step_id} reads {named}, which is not in the workspace"
                    )


def _upstream_of(state: TaskState, step_id: str) -> set[str]:
    found, frontier = set[str](), {step_id}
    while frontier := {need for name in frontier for need in state.steps[name].needs} - found:
        found |= frontier
    return found


def _is_among(named: str, files: set[str]) -> bool:
    """It may be a file, a folder or a glob."""
    with suppress(PlanloopError):
        path = workspace_path(named)
        return path in files or bool(matching(path, files)) or any(file.startswith(f"{path}/") for file in files)
    return named.strip("/") in ("", ".")


def _overruns(state: TaskState, estimate: Estimate, context: Context) -> Iterator[tuple[Problem, bool]]:
    """Each with whether it is certain, and so rests on no estimate."""
    left = state.goal.budget if state.status.ended else budgets.remaining(state)
    steps = sum(1 if step.items is None else step.items for step in estimate.steps)
    needs = {"steps": steps, "seconds": estimate.seconds, "tokens": estimate.tokens, "money": estimate.money}
    for name, amount in needs.items():
        if (limit := getattr(left, name)) is not None and amount > limit:
            message = f"the plan needs more than its budget leaves ({name}: {amount:g} against {limit:g})"
            yield Problem(code="budget_exceeded", message=message), name == "steps"
    if state.deadline and state.goal.deadline:
        seconds = state.goal.deadline if state.status.ended else (state.deadline - context.now).total_seconds()
        if estimate.shortest_seconds > seconds:
            message = (
                f"the plan takes {estimate.shortest_seconds:.3g} s or more, and its deadline leaves {seconds:.3g} s"
            )
            yield Problem(code="deadline_exceeded", message=message), False
