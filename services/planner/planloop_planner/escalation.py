"""After a failure: the same step with the lesson of its last attempt, a dearer method, or a corrected step."""

from pydantic import JsonValue

from planloop_contracts.jobs import Answered, Failure, Planned, PlanRequest
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import escape
from planloop_planner import react, reasoned
from planloop_planner.auto import CODE_TOOL
from planloop_planner.case import Case
from planloop_planner.draft import with_args
from planloop_planner.situation import brief

_FAILED_CHECKS = ("check_failed", "output_mismatch", "no_answer")
_LADDER = ("cot", "least-to-most", "tot")
_STRICT_CODE_TRIES = 3


async def after_failure(case: Case) -> Planned | Answered:
    request = case.request
    failure = request.failures[-1]
    step = failure.step
    if request.planned_by == react.NAME:
        return await react.next_action(case)
    # A person's plan keeps its shape.
    if request.strategy == "auto" and request.planned_by and failure.error.code in _FAILED_CHECKS:
        if await _can_be_reasoned(case, step) and (method := _next_method(request)):
            args = {"question": step.args[reasoned.QUESTION_ARGUMENT[step.tool or ""]], "method": method}
            args |= {name: step.args[name] for name in step.args.keys() & {"context"}} | _lesson(case, failure)
            dearer = step.model_copy(update={"tool": reasoned.TOOL, "args": args, "title": "Reason it out"})
            return _replaced(request, dearer, method)
        if step.tool != CODE_TOOL and sum(past.error.code in _FAILED_CHECKS for past in request.failures) > 1:
            return await react.next_action(case)
    if step.tool == CODE_TOOL:
        return _replaced(request, _code_again(case, failure), request.planned_by)
    if step.tool == reasoned.TOOL:
        return _replaced(request, with_args(step, **_lesson(case, failure)), request.planned_by)
    return Planned(plan=await case.direct_plan(), strategy=request.planned_by)


async def _can_be_reasoned(case: Case, step: Step) -> bool:
    """Reasoning gives a bare answer, so it stands in for `ask` only on a question."""
    if step.tool not in reasoned.QUESTION_ARGUMENT or not case.has_tool(reasoned.TOOL):
        return False
    wording = (await case.situation()).wording
    return step.tool != "ask" or (wording.asks and not wording.must_write)


def _next_method(request: PlanRequest) -> str | None:
    tried = [past.step.args.get("method", _LADDER[0]) for past in request.failures if past.step.tool == reasoned.TOOL]
    return next((method for method in _LADDER if method not in tried), None)


def _code_again(case: Case, failure: Failure) -> Step:
    request = case.request
    # The ledger would take one more such failure for a stall.
    is_stuck = (
        len(request.failures) >= _STRICT_CODE_TRIES or [p.error for p in request.failures].count(failure.error) > 1
    )
    strict = case.settings.reflexion and request.replans_left > 0 and not is_stuck
    return with_args(failure.step, strict=strict, **_lesson(case, failure)).model_copy(update={"retries": 0})


def _lesson(case: Case, failure: Failure) -> dict[str, JsonValue]:
    if not case.settings.reflexion:
        return {}
    gave = failure.result and f"The last attempt gave: {brief(failure.result, 300)}"
    return {"lesson": escape("\n".join(filter(None, [gave, failure.error.message[:2000], failure.diagnosis])))}


def _replaced(request: PlanRequest, step: Step, strategy: str | None) -> Planned:
    assert request.plan
    steps = [step if old.id == step.id else old for old in request.plan.all_steps]
    plan = Plan(steps=steps[:-1], merge=steps[-1]) if request.plan.merge else Plan(steps=steps)
    return Planned(plan=plan, strategy=strategy)
