"""When a task has had enough: of time, steps, tokens or money, or of replanning."""

from collections import Counter

from planloop_contracts import events as e
from planloop_contracts.base import Problem
from planloop_contracts.events import Event
from planloop_contracts.goal import Budget
from planloop_contracts.task import Usage
from planloop_contracts.team_tools import SEND_MESSAGE
from planloop_ledger.core.arguments import call_of
from planloop_ledger.core.context import Context
from planloop_ledger.core.delegation import too_many_messages
from planloop_ledger.core.state import StepState, TaskState

MAX_REPLANS_WITHOUT_PROGRESS = 3
MAX_EQUAL_ACTIONS = 3


def usage_of(event: Event) -> Usage | None:
    """A step counts when an attempt ends with a verdict, so crashes and pauses use no budget."""
    if type(event) is e.StepEvent:
        return Usage(messages=1) if event.tool == SEND_MESSAGE else None
    if type(event) is e.StepReported or type(event) is e.StepFailed:
        return Usage(steps=1, seconds=event.seconds) if event.seconds else None
    if type(event) is e.PlanEvent or type(event) is e.AnswerGiven:
        return Usage(seconds=event.seconds) if event.seconds else None
    if type(event) is e.ModelCalled:
        return Usage(tokens=event.call.prompt_tokens + event.call.reply_tokens, money=event.call.cost)
    return event.usage if type(event) is e.ChildUsed else None


def overrun(state: TaskState, context: Context) -> Problem | None:
    if state.deadline and context.now >= state.deadline:
        return Problem(code="deadline_exceeded", message=f"the task passed its deadline of {state.goal.deadline:g} s")
    # Children that work side by side do not know of each other's messages.
    if state.usage.messages > context.rules.max_agent_messages:
        return too_many_messages(context.rules.max_agent_messages).problem
    for name, limit in state.bounds.items():
        if getattr(state.usage, name) > limit:
            return exceeded(name, limit)
    return None


def exceeded(name: str, limit: float) -> Problem:
    return Problem(code="budget_exceeded", message=f"the task used up its budget ({name}: {limit:g})")


def remaining(state: TaskState) -> Budget:
    left = {
        name: max(limit - getattr(state.usage, name), 0.001 if name == "seconds" else 0)
        for name, limit in state.bounds.items()
    }
    return state.goal.budget.model_copy(update=left) if left else state.goal.budget


def replan_limit(state: TaskState, context: Context) -> int:
    return context.rules.max_replans if state.goal.budget.replans is None else state.goal.budget.replans


def reason_not_to_continue(state: TaskState) -> Problem | None:
    """Why a plan that is not final may not be added to."""
    seen: Counter[tuple[str, str | None]] = Counter()
    for step in (state.steps[step.id] for step in state.versions[-1].plan.steps):
        seen[key := (call_of(state, step), step.output.result.model_dump_json() if step.output else None)] += 1
        if seen[key] >= MAX_EQUAL_ACTIONS:
            cause = f"step {step.id} is the same action with the same result, {MAX_EQUAL_ACTIONS} times now"
            return Problem(code="stalled", message=f"gave up, since {cause}")
    return None


def reason_to_give_up(state: TaskState, step: StepState, context: Context) -> Problem | None:
    """Why this failure earns no new plan."""
    assert step.error
    failed = state.failure_of(step)
    limit = replan_limit(state, context)
    actions = [failure.step.action for failure in state.failures]
    if failed.step.action in actions:
        same = actions[-1] == failed.step.action
        code, cause = "stalled", "the same action failed again" if same else "it alternates between actions that fail"
    elif [failure.error for failure in state.failures].count(failed.error) >= 2:
        code, cause = "stalled", "the same error keeps coming back"
    elif len(state.failures) >= limit:
        code, cause = "replan_limit", f"it has used its {limit} replans"
    elif state.replans_without_progress >= MAX_REPLANS_WITHOUT_PROGRESS:
        code, cause = "stalled", f"{MAX_REPLANS_WITHOUT_PROGRESS} new plans made no progress"
    else:
        return None
    return Problem(code=code, message=f"gave up, since {cause}. Step {step.id}: {step.error.message}")
