"""After a failure: the same step with the lesson of its last attempt, a dearer method, or another turn."""

from dataclasses import replace

from pydantic import JsonValue

from planloop_contracts.jobs import Answered, Planned
from planloop_contracts.plan import Step
from planloop_contracts.references import escape
from planloop_planner.job import PlanJob
from planloop_planner.loop import Bounds, is_all_that_is_wanted, next_turn, planned_with
from planloop_planner.strategies import reasoning, replanning
from planloop_planner.turns.steps import brief

_FAILED_CHECKS = ("check_failed", "output_mismatch", "no_answer")
_LADDER = ("cot", "least-to-most", "tot")
_TRIES_WITH_A_LESSON = 2


async def after_failure(job: PlanJob, bounds: Bounds) -> Planned | Answered:
    request = job.request
    failed_checks = sum(failure.error.code in _FAILED_CHECKS for failure in request.failures)
    only_tells = all(each.kind == "tell" for each in request.wanted)
    if request.planned_by and request.strategy == "auto" and only_tells and (step := _dearer(job, failed_checks)):
        return planned_with(job, [step], bounds.strategy)
    if step := _with_lesson(job):
        if bounds.one_turn:
            return replanning.with_replacement(job, [step])
        # The steps that were to follow it are not in the new version, so the loop must go on to write them again.
        was_last = request.plan is not None and request.plan.steps[-1].id == step.id
        return planned_with(
            job, [step], bounds.strategy, final=was_last and is_all_that_is_wanted(step, request.wanted, job)
        )
    if failed_checks > 1 and job.model.stronger:
        job = replace(job, model=job.model.stronger)
    return await (next_turn(job, bounds) if request.planned_by else replanning.replace_failed_step(job))


def _dearer(job: PlanJob, failed_checks: int) -> Step | None:
    """The next reasoning method, once another turn has not helped with a failed check."""
    request = job.request
    if reasoning.TOOL not in job.tools or failed_checks < 2 or request.failures[-1].error.code not in _FAILED_CHECKS:
        return None
    steps = [*job.finished, *(failure.step for failure in request.failures)]
    tried = [step.args.get("method") for step in steps if step.tool == reasoning.TOOL]
    method = next((method for method in _LADDER if method not in tried), None)
    return reasoning.reasoning_step(job, [], {"method": method, **_lesson(job)}) if method else None


def _with_lesson(job: PlanJob) -> Step | None:
    """The failed step again, if its tool can be told what went wrong, and that has not been tried in vain."""
    *earlier, failure = job.request.failures
    spec = job.tools.get(failure.step.tool or "")
    # The ledger would take one more such failure for a stall.
    is_stuck = len(earlier) >= _TRIES_WITH_A_LESSON or any(past.error == failure.error for past in earlier)
    if spec is None or "lesson" not in spec.arguments or is_stuck:
        return None
    args = failure.step.args | _lesson(job)
    # With no lesson to change its prompt, only a retry samples afresh.
    return failure.step.model_copy(update={"args": args, "retries": 0 if job.settings.reflexion else 1})


def _lesson(job: PlanJob) -> dict[str, JsonValue]:
    if not job.settings.reflexion:
        return {}
    failure = job.request.failures[-1]
    gave = failure.result and f"The last attempt gave: {brief(failure.result, 300)}"
    return {"lesson": escape("\n".join(filter(None, [gave, failure.error.message[:2000], failure.diagnosis])))}
