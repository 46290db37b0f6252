"""What a task does next by itself, whatever message woke it."""

from collections.abc import Iterator

from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.events import Event
from planloop_contracts.files import check_workspace
from planloop_contracts.inference import Reach
from planloop_contracts.jobs import JobId
from planloop_contracts.task import Blocker, Status, StepStatus
from planloop_ledger.core import approvals, budgets, ending, review, steps, tool_calls
from planloop_ledger.core.context import Context
from planloop_ledger.core.creation import capped_autonomy
from planloop_ledger.core.state import Route, StepState, TaskState
from planloop_ledger.core.status import current_status, may_run, passes_through_executing


def advance(state: TaskState, context: Context) -> Iterator[Event]:
    """Each event is applied to the state before the next is asked for."""
    autonomy, warnings = capped_autonomy(state.autonomy, context)
    if warnings and not state.status.ended:
        yield e.Warned(warning=warnings[0])
        yield e.AutonomyChanged(autonomy=autonomy, actor="max_autonomy")
    while not state.status.ended and (event := _next_event(state, context)):
        if type(event) is e.PlanResultEvent and passes_through_executing(state, Status.COMPLETED):
            yield e.StatusChanged(status=Status.EXECUTING)
        yield event
    if not state.status.ended and (now := current_status(state, context)) != (state.status, state.blocker):
        if passes_through_executing(state, now[0]):
            yield e.StatusChanged(status=Status.EXECUTING)
        yield e.StatusChanged(status=now[0], blocker=now[1])


def _next_event(state: TaskState, context: Context) -> Event | None:
    if state.approver and (request := next((r for r in state.requests.values() if r.kind != "question"), None)):
        return e.ApprovalGranted(request=request, by="human", actor=state.approver)
    # A result that has been paid for is kept, even if it used up the budget.
    if state.to_judge:
        return steps.judge(state, state.steps[next(iter(state.to_judge))], context)
    if withdrawal := tool_calls.withdrawal(state):
        return withdrawal
    if problem := budgets.overrun(state, context):
        return e.TaskFailed(error=problem)
    if state.paused or state.planning:
        return None
    if not state.admitted:
        return _admit(state, context) if context.has_room else None
    if state.halted_by:
        return _after_failure(state, state.steps[state.halted_by], context)
    if state.answered:
        return None if state.requests else _conclude(state, context)
    if state.held and state.versions:
        return None
    if gate := approvals.screen_plan(state, context):
        return gate
    if state.versions and not may_run(state, "step"):
        return None
    if state.to_start:
        return steps.start(state, state.steps[next(iter(state.to_start))], context)
    if state.open_steps or state.requests:
        return None
    if state.final:
        return _conclude(state, context)
    problem = budgets.reason_not_to_continue(state)
    return e.TaskFailed(error=problem) if problem else e.PlanningRequested(reason="continue")


def _admit(state: TaskState, context: Context) -> Event:
    plan = state.goal.plan
    if plan is None or isinstance(plan, str):
        return e.PlanningRequested()
    origin = state.origin
    kept = [step.id for step in plan.all_steps if step.id in origin.carried or step.id in origin.carried_items]
    return e.PlanEvent(
        version=1,
        plan=plan,
        author="planner" if origin.planned else "human",
        reason="new",
        kept=kept,
        final=origin.final,
        strategy=origin.strategy,
        wanted=origin.wanted,
        left=origin.left,
        titles=context.fleet.titles_in([plan]) if origin.planned else {},
    )


def _after_failure(state: TaskState, step: StepState, context: Context) -> Event | None:
    assert step.error
    if any(state.is_live(job) and not state.is_repeatable(job) for job in state.claims.values()):
        return None
    if state.on_error(step) == "stop" or step.error.code == "budget_exceeded":
        return e.TaskFailed(error=step.error, step_id=step.id)
    if problem := budgets.reason_to_give_up(state, step, context):
        return e.TaskFailed(error=problem, step_id=step.id)
    # Work that is under way finishes first, so that the next plan can keep it.
    checking = any(route.kind == "check" for route in state.queued)
    if state.claims or state.children or checking or any(r.kind == "changes" for r in state.requests.values()):
        return None
    no_reflection = isinstance(context.fleet.place(Route("diagnose"), Reach()), Blocker) and context.fleet.complete
    if no_reflection or not context.rules.reflexion:
        return replan(state, diagnosis=None)
    return None if JobId(state.id, "diagnose") in state.jobs else e.JobQueued(kind="diagnose")


def replan(state: TaskState, diagnosis: str | None) -> e.ReplanEvent:
    step = state.steps[state.halted_by or ""]
    return e.ReplanEvent(
        reason="failed", from_version=state.version, step_id=step.id, error=step.error, diagnosis=diagnosis
    )


def _cause_of(state: TaskState, step: StepState) -> StepState:
    """The failed step that this one was skipped for, or else itself."""
    while step.status == StepStatus.SKIPPED:
        step = next(state.steps[need] for need in steps.required_by(state, step) if not state.steps[need].output)
    return step


def _conclude(state: TaskState, context: Context) -> Event | None:
    if (given := state.answered) and given.outcome == "not_done":
        reason = given.answer or (state.failures[-1].error.message if state.failures else "the goal was not done")
        return e.TaskFailed(error=Problem(code="not_done", message=reason), left=given.left)
    goal, answer = state.goal, state.answer
    has_results = any(step.output for step in state.steps.values())
    if state.final and (state.answer_step.status == StepStatus.SKIPPED or not has_results):
        failed = _cause_of(state, state.answer_step)
        assert failed.error
        return e.TaskFailed(error=failed.error, step_id=failed.id)
    outcome, left = ending.judge(state)
    if answer.nothing and goal.output_schema is not None:
        error = Problem(code="output_mismatch", message=f"there is no answer for output_schema. {answer.text}")
        return e.TaskFailed(error=error, outcome="question" if outcome == "question" else "not_in_files", left=left)
    if (goal.check or goal.output_schema is not None) and not state.answer_checked:
        if JobId(state.id, "check") in state.jobs:
            return None
        return e.JobQueued(kind="check", sandboxed=bool(goal.check and goal.check.command))
    try:
        if state.writers:
            check_workspace(state.files_seen_by(None), context.rules)
    except PlanloopError as error:
        return e.TaskFailed(error=error.problem)
    if not state.parent and (unseen := review.due(state, None)):
        return approvals.screen_result(state, unseen)
    return e.PlanResultEvent(
        answer=answer.text,
        answer_ref=answer.ref,
        outcome=outcome,
        left=left,
        output=state.output,
        files=state.file_changes(),
        sources=ending.sources_of(state),
        evidence=ending.evidence_of(state),
        warnings=ending.warnings_of(state),
    )
