"""What becomes of the planner's answer: steps, alternatives, or the task's answer."""

from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.events import Event
from planloop_contracts.jobs import Alternatives, Answered, Planned, PlannerAnswer
from planloop_contracts.plan import Plan
from planloop_contracts.task import StepStatus
from planloop_contracts.validation import validate_plan
from planloop_ledger.core import graph, voting
from planloop_ledger.core.context import Context
from planloop_ledger.core.secrets import refuse_unnamed_secrets
from planloop_ledger.core.state import FINISHED, TaskState


def events_for(state: TaskState, answer: PlannerAnswer, seconds: float, context: Context) -> list[Event]:
    """Raises if the answer cannot be taken."""
    event: Event
    if isinstance(answer, Planned):
        event = _next_version(state, answer, seconds, context)
    elif isinstance(answer, Alternatives):
        event = _best_version(state, answer, seconds, context)
    else:
        event = _answer(state, answer, seconds, context)
    if isinstance(event, e.PlanEvent):
        titles = context.fleet.titles_in([event.plan, *(each.plan for each in event.alternatives)])
        event = event.model_copy(update={"titles": titles})
    chosen = (
        [e.GuidanceChosen(guidance=answer.guidance)] if answer.guidance and answer.guidance != state.guidance else []
    )
    return [*(e.Warned(warning=warning) for warning in answer.warnings), *chosen, event]


def _next_version(state: TaskState, planned: Planned, seconds: float, context: Context) -> e.PlanEvent:
    if state.planning == "continue" and not planned.final and state.continuations >= context.rules.max_continuations:
        cause = f"the plan was added to {state.continuations} times without an answer (setting max_continuations)"
        raise PlanloopError("continuation_limit", f"gave up, since {cause}")
    # What has happened is not the planner's to rewrite: it only appends.
    earlier = state.versions[-1].plan.steps if state.planning == "continue" else []
    plan = Plan(steps=[*earlier, *planned.plan.steps], merge=planned.plan.merge)
    if declared := planned.inputs or (state.versions and state.versions[-1].plan.inputs):
        used = {*plan.input_names(), *state.goal.inputs}
        plan = plan.model_copy(update={"inputs": {name: each for name, each in declared.items() if name in used}})
    _validate(state, plan, planned.final, context)
    return e.PlanEvent(
        version=state.version + 1,
        plan=plan,
        author="planner",
        reason=state.planning or "new",
        kept=[step.id for step in earlier] or graph.reusable_steps(state, plan),
        seconds=seconds,
        final=planned.final,
        strategy=planned.strategy,
        wanted=planned.wanted or state.wanted,
        left=planned.left,
        restated=planned.restated,
    )


def _best_version(state: TaskState, answer: Alternatives, seconds: float, context: Context) -> e.PlanEvent:
    if state.versions:
        raise PlanloopError("invalid_plan", "the planner gave alternatives for a task that has a plan")
    for option in answer.options:
        _validate(state, option.plan, option.final, context)
    compared = [voting.assess(state, option, context) for option in answer.options]
    return voting.version_of(state, compared, voting.best(compared, state.goal.choose), "new", seconds)


def _answer(state: TaskState, answered: Answered, seconds: float, context: Context) -> e.AnswerGiven:
    dropped = _dropped(state)
    done = (step for step in state.steps.values() if step.status == StepStatus.COMPLETED and not step.is_item)
    if answered.answer is not None:
        context.rules.enforce("max_goal_bytes", len(answered.answer.encode()), "the planner's answer")
    elif answered.outcome != "not_done" and all(step.id in dropped for step in done):
        raise PlanloopError("invalid_plan", "the planner took the last step's result for the answer, and there is none")
    return e.AnswerGiven(
        answer=answered.answer,
        outcome=answered.outcome,
        left=answered.left,
        dropped=dropped,
        seconds=seconds,
        restated=answered.restated,
    )


def _dropped(state: TaskState) -> list[str]:
    """The steps that have not run, and those that made or rest on changes which a person rejected."""
    dropped = [step for step in state.steps.values() if step.status not in FINISHED]
    if state.rejected_steps:
        plan = state.versions[-1].plan
        kept = graph.reusable_steps(state, plan)
        for step in (state.steps[step.id] for step in plan.all_steps if step.id not in kept):
            dropped += [step, *graph.parts_of(step, state.steps)] if step.output else []
    return list(dict.fromkeys(step.id for step in dropped))


def _validate(state: TaskState, plan: Plan, final: bool, context: Context) -> None:
    if plan.merge and not final:
        raise PlanloopError("invalid_plan", "step merge: only a final plan has one")
    validate_plan(plan, context.fleet.tools_among(state.origin.tools), state.goal.inputs, context.rules)
    refuse_unnamed_secrets(state, plan)
