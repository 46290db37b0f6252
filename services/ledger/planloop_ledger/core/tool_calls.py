"""The tool calls of a running step. Each is a step of its own, which starts and is judged like any other."""

from collections.abc import Iterator

from pydantic import JsonValue

from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.events import Event
from planloop_contracts.jobs import JobId
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import escape, text_of
from planloop_contracts.task import StepStatus
from planloop_contracts.tool_calls import ToolAnswer, ToolCall
from planloop_contracts.validation import validate_plan
from planloop_ledger.core.context import Context
from planloop_ledger.core.state import StepState, TaskState

_NOT_INHERITED = (
    "title",
    "needs",
    "timeout",
    "retries",
    "check",
    "for_each",
    "allow_empty",
    "confirm",
    "expected_seconds",
)


def on_call(state: TaskState, call: ToolCall, context: Context) -> Iterator[Event]:
    caller, made = _caller_of(state, call)
    if call.number < len(made):
        return
    if call.number > len(made) or caller.id in state.calling.values():
        raise PlanloopError("bad_input", f"step {caller.id} makes its calls one at a time")
    context.rules.enforce("max_plan_steps", len(made) + 1, f"step {caller.id}")
    context.rules.enforce("max_goal_bytes", len(text_of(call.args).encode()), f"the call of {call.tool}")
    allowed = caller.step.args.get("tools")
    if not isinstance(allowed, list) or call.tool not in allowed:
        raise PlanloopError("tool_refused", f"{call.tool} is not among the `tools` of step {caller.id}")
    tools = context.fleet.tools_among(state.origin.tools)
    if call.tool in tools and tools[call.tool].makes_calls:
        raise PlanloopError("tool_refused", f"{call.tool} calls tools itself, so no step can call it")
    defaults = {name: Step.model_fields[name].get_default() for name in _NOT_INHERITED}
    own = {"tool": call.tool, "args": _literal(call.args), "on_error": "continue"}
    step = caller.step.model_copy(update=defaults | own)
    validate_plan(Plan(steps=[step]), tools, (), context.rules)
    yield e.ToolCalled(step_id=f"{caller.id}[{call.number}]", caller=caller.id, step=step)


def answer_to(state: TaskState, call: ToolCall) -> ToolAnswer:
    step = state.steps[_caller_of(state, call)[1][call.number]]
    if step.status == StepStatus.SKIPPED:
        raise PlanloopError("cancelled", f"the plan stopped, since step {state.halted_by} failed")
    error = step.error if step.status == StepStatus.FAILED else None
    return ToolAnswer(result=step.output.result if step.output else None, error=error)


def withdrawal(state: TaskState) -> Event | None:
    """A call that is not under way ends when nobody waits for it, or when the plan has stopped."""
    for step_id, caller in state.calling.items():
        is_wanted = JobId(state.id, "step", caller) in state.jobs and not state.halted_by
        if not is_wanted and state.steps[step_id].status in (StepStatus.PENDING, StepStatus.WAITING_APPROVAL):
            return e.ToolCallWithdrawn(step_id=step_id)
    return None


def _caller_of(state: TaskState, call: ToolCall) -> tuple[StepState, list[str]]:
    job, caller = state.jobs.get(call.job), state.steps.get(call.job.step_id or "")
    if not (job and job.token and caller and caller.attempts == call.attempt) or caller.calls is None:
        raise PlanloopError("cancelled", f"step {call.job.step_id} is not running, or may call no tools")
    return caller, caller.calls


def _literal(value: JsonValue) -> JsonValue:
    if isinstance(value, list):
        return [_literal(inner) for inner in value]
    if isinstance(value, dict):
        return {key: _literal(inner) for key, inner in value.items()}
    return escape(value) if isinstance(value, str) else value
