"""What a worker is told about the job that it claimed, and no more."""

from functools import lru_cache

from planloop_contracts.agents import Agent
from planloop_contracts.files import Changes, FileEntry, digest_of
from planloop_contracts.fleet import models_for
from planloop_contracts.jobs import (
    Assignment,
    CheckRequest,
    ModelTerms,
    PlanRequest,
    ReviewRequest,
    StepRequest,
)
from planloop_contracts.plan import Engine, Plan
from planloop_contracts.protection import lists_any
from planloop_contracts.task import StepStatus
from planloop_ledger.core import approvals, budgets, graph
from planloop_ledger.core.arguments import given_to, results_read_by
from planloop_ledger.core.briefing import conversation_for, standard_context
from planloop_ledger.core.context import Context
from planloop_ledger.core.ending import outputs_of, warnings_of
from planloop_ledger.core.guidance import guidance_files, hidden_rules
from planloop_ledger.core.protection import is_private, protected_paths
from planloop_ledger.core.questions import is_attended
from planloop_ledger.core.reach import reach_of
from planloop_ledger.core.roles import rights_of
from planloop_ledger.core.state import Job, StepState, TaskState

EMPTY_FILE = FileEntry(digest=digest_of(b""), size=0)
# Most jobs have the same, and a message is slow to build.
_terms = lru_cache(maxsize=64)(ModelTerms)


def assignment_under(token: str, state: TaskState, context: Context) -> Assignment | None:
    job = state.claims.get(token)
    # A claim that is sent again after its lease ran out must not start a step that a person may be settling.
    return assignment_for(state, job, context) if job and state.is_live(job) else None


def assignment_for(state: TaskState, job: Job, context: Context) -> Assignment:
    kind, step = job.id.kind, state.steps.get(job.id.step_id or "")
    request: PlanRequest | StepRequest | CheckRequest | ReviewRequest
    if kind == "plan":
        request = _plan_request(state, context)
    elif kind == "check":
        request = _check_request(state, step)
    elif step:
        request = _step_request(state, step, context)
    else:
        request = _review_request(state, context)
    left = budgets.remaining(state)
    own_timeout = step.step.timeout if step and kind in ("step", "check") else None
    spec = context.fleet.tools.get(job.route.tool or "")
    timeout = own_timeout or max(context.rules.step_timeout_seconds, (spec and spec.guide.seconds) or 0)
    sees_files = kind not in ("diagnose", "evaluate", "gather") and (
        not job.route.tool or context.fleet.tools[job.route.tool].uses_files
    )
    assignment = Assignment(
        job=job.id,
        project=state.goal.project,
        attempt=step.attempts if step else job.losses + 1,
        traceparent=state.traceparent,
        # A deleted task's id may be used again.
        snapshot=f"{state.id} {state.created_at}" if sees_files and state.origin.snapshot else None,
        changes={},
        folders=list(job.route.folders),
        seconds=timeout if left.seconds is None or kind == "evaluate" else min(timeout, left.seconds),
        terms=_terms(
            priority=state.priority,
            engine=job.route.engine or state.goal.engine,
            reach=reach_of(state, context),
            tokens_left=left.tokens,
            capability=state.origin.mandate and state.origin.mandate.agent.capability,
        ),
        request=request,
        replay=state.origin.replay,
        understood=_understood(state),
    )
    # These paths were checked on their way in, and there may be thousands.
    return assignment.model_copy(update={"changes": _changes(state, job, step, context)}) if sees_files else assignment


def _understood(state: TaskState) -> str | None:
    return state.origin.purpose or (state.restated if state.restated != state.goal.goal.strip() else None)


def _changes(state: TaskState, job: Job, step: StepState | None, context: Context) -> Changes:
    """A protected file reaches only a step that was approved for it. Planning and listing see just its name."""
    changes = _unrejected_changes(state) if state.rejected_steps else state.changes_seen_by(step)
    if protected := protected_paths(state, context):
        # The goal's check tests what the steps did, and may need what they had.
        spared = "excluded" if job.id.kind == "check" and step is None and state.stays_local else None
        for path in approvals.withheld_files(state, None if job.id.kind == "expand" else step, context):
            if protected[path] != spared and state.file_seen_by(step, path):
                changes[path] = EMPTY_FILE if job.id.kind in ("plan", "expand") else None
    if hidden := hidden_rules(state, step):
        changes = changes | hidden
    return changes | step.proposal.changes if step and step.proposal else changes


def _unrejected_changes(state: TaskState) -> Changes:
    """The next plan starts from these, so the planner must not see the others."""
    kept = (state.steps[step_id] for step_id in graph.reusable_steps(state, state.versions[-1].plan))
    standing = {part.id for step in kept for part in (step, *graph.parts_of(step, state.steps))}
    writers = (writer for writer in state.writers if writer in standing)
    return {path: entry for writer in writers for path, entry in state.changes_of(writer).items()}


def _plan_request(state: TaskState, context: Context) -> PlanRequest:
    allowed, mandate, rights = state.origin.tools, state.origin.mandate, rights_of(state, context)
    tools = [tool for tool in context.fleet.live_tools() if allowed is None or tool.name in allowed]
    models = models_for(context.fleet.members, Engine(), reach_of(state, context))
    finished = [step for step in state.steps.values() if step.status == StepStatus.COMPLETED and not step.is_item]
    if state.rejected_steps:
        kept = graph.reusable_steps(state, state.versions[-1].plan)
        finished = [step for step in finished if step.id in kept]
    # The values of a recipe that was turned down, or that stopped, are no part of the goal.
    in_use = Plan(steps=[step.step for step in finished]).input_names() if finished else []
    return PlanRequest(
        goal=state.goal.goal,
        project=state.goal.project,
        reason=state.planning or "new",
        tools=[tool for tool in tools if not rights.refusal_of(tool)],
        inputs={name: value for name, value in state.inputs.items() if name in (*state.goal.inputs, *in_use)},
        constraints=state.goal.constraints,
        read_only=state.goal.read_only,
        plan=state.versions[-1].plan if state.versions else None,
        results={step.id: step.output.result for step in finished if step.output},
        changed={step.id: paths for step in finished if (paths := _changed_by(state, step))},
        doubts={step.id: doubts for step in finished if (doubts := _doubts_of(state, step))},
        wanted=state.wanted,
        restated=state.restated,
        attended=is_attended(state),
        failures=state.failures,
        comments=state.comments,
        strategy=state.goal.strategy,
        planned_by=state.versions[-1].strategy if state.versions else None,
        alternatives=state.goal.alternatives or 1,
        checked=state.goal.check is not None or state.goal.output_schema is not None,
        depth=state.origin.depth,
        replans_left=budgets.replan_limit(state, context) - len(state.failures),
        continuations_left=max(context.rules.max_continuations - state.continuations, 0),
        errors={step.id: step.error for step in state.steps.values() if step.error and not step.is_item},
        mandate=mandate and mandate.model_copy(update={"role": rights.role}),
        team=context.policy.registry.teams.get(state.team or ""),
        agents=_colleagues(state, context),
        engines=list(dict.fromkeys(f"{member.backend}/{model.name}" for member, model in models)),
        briefing=standard_context(state, context),
        earlier=state.origin.earlier,
        guidance=state.guidance,
        guidance_files=guidance_files(state, context),
        recipes=[] if state.versions or state.parent else context.policy.recipes_of(state.goal.project),
    )


def _changed_by(state: TaskState, step: StepState) -> list[str]:
    return sorted({path for output in outputs_of(state, step) for path in output.changes})


def _doubts_of(state: TaskState, step: StepState) -> list[str]:
    outputs = outputs_of(state, step)
    left = (f"Not done: {part}" for output in outputs for part in output.left)
    return list(dict.fromkeys([*(warning for output in outputs for warning in output.warnings), *left]))


def _colleagues(state: TaskState, context: Context) -> list[Agent]:
    registry, mandate = context.policy.registry, state.origin.mandate
    team = registry.teams.get(state.team or "")
    taken = (*mandate.above, mandate.agent.name) if mandate else ()
    return [registry.agents[name] for name in (team.members if team else sorted(registry.agents)) if name not in taken]


def _step_request(state: TaskState, step: StepState, context: Context) -> StepRequest:
    key = f"{state.id}-{state.traceparent[36:44]}-{step.version}-{step.id}"
    if step.items is None:
        results, given = results_read_by(state, step), given_to(state, step)
        setbacks = step.setbacks if context.rules.reflexion else []
        told = standard_context(state, context), conversation_for(step.step, state, context)
        is_made = step.step.tool in context.fleet.made
        return StepRequest(
            step=step.step,
            results=results,
            given=given,
            idempotency_key=key,
            setbacks=setbacks,
            briefing=[text for text in told if text],
            earlier=[turn.task_id for turn in state.origin.earlier],
            made_tool=context.policy.registry.tools.get(step.step.tool or "") if is_made else None,
            guidance=state.guidance,
            guidance_files=guidance_files(state, context, step.step.tool or ""),
            read_only=state.goal.read_only,
            approved=bool(step.approvals or state.plan_approver) and approvals.is_call_approved(state, step, context),
        )
    outputs = {item: state.steps[item].output for item in step.items}
    results = {item: output.result for item, output in outputs.items() if output}
    return StepRequest(step=step.step.model_copy(update={"for_each": step.items}), results=results, idempotency_key=key)


def _check_request(state: TaskState, step: StepState | None) -> CheckRequest:
    if step is None:
        goal = state.goal
        return CheckRequest(goal=goal.goal, result=state.answer, check=goal.check, output_schema=goal.output_schema)
    assert step.proposal
    return CheckRequest(goal=state.goal.goal, result=step.proposal.result, check=step.step.check, output_schema=None)


def _review_request(state: TaskState, context: Context) -> ReviewRequest:
    failures = list(state.failures)
    if state.halted_by and state.failed_version != state.version:
        failures.append(state.failure_of(state.steps[state.halted_by]))
    return ReviewRequest(
        goal=state.goal.goal,
        project=state.goal.project,
        status=state.status,
        error=state.error,
        failures=failures,
        planned_by_model=any(version.author == "planner" for version in state.versions),
        steps_completed=sum(step.status == StepStatus.COMPLETED for step in state.steps.values()),
        warnings=warnings_of(state),
        rating=state.rating,
        # A child's goal can quote what its parent read.
        protected=is_private(state, context) or bool(state.parent and lists_any(context.rules.protected)),
    )
