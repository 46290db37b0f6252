"""New versions of a plan: after a failure, or a person's comment. Code keeps what is finished."""

import json
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.plan import MERGE, NOT_BLANK, Plan, Step
from planloop_contracts.references import ITEM, Reference, text_of
from planloop_planner.draft import fresh_id, result_of, rewrite, with_args
from planloop_planner.fixes import has_effects
from planloop_planner.instructions import spell_out
from planloop_planner.situation import Situation, brief, step_text

REPEATED = "repeated_failure"
_SHOWN_STEPS = 8
_KEPT_OPTIONS = {"id", "needs", "priority", "engine", "timeout", "retries", "check", "on_error", "confirm"}


def describe_failure(request: PlanRequest) -> str:
    assert request.plan
    *earlier, failure = request.failures
    read = failure.step.steps_read()
    finished = sorted(_finished(request), key=lambda step: step.id not in read)[:_SHOWN_STEPS]
    lines = [f"Done: {result_of(step.id)} = {_preview(request.results[step.id].text)}" for step in finished]
    lines += [f"Failed before: {step_text(past.step, 300)}" for past in earlier[-2:]]
    lines.append(f"Failed: {step_text(failure.step, 2000)}")
    if (check := failure.step.check) and check != NOT_BLANK:
        lines.append(f"Its result must pass: {brief(json.dumps(check.model_dump(exclude_none=True)), 300)}")
    lines.append(f"Error: {brief(failure.error.message, 400)}")
    if failure.diagnosis:
        lines.append(f"Diagnosis: {brief(failure.diagnosis, 300)}")
    return "\n".join(lines)


def _preview(result: str) -> str:
    return brief(result.replace("\n", "\\n"), 160)


def without_failed_tool(situation: Situation) -> Situation:
    """A model that copies failed code out again can often do without code, unless the code was to change files."""
    failed = situation.request.failures[-1].step
    can_do_without = failed.tool in ("python", "sql") and not has_effects(failed, situation)
    return replace(situation, without_code=can_do_without)


def describe_comments(request: PlanRequest) -> str:
    steps = request.plan.steps[:_SHOWN_STEPS] if request.plan else []
    lines = [f"Rejected plan: {', '.join(step.title or step_text(step, 200) for step in steps)}"] if steps else []
    return "\n".join([*lines, *(f"Change it so: {brief(comment, 600)}" for comment in request.comments)])


def mend(written: list[Step], situation: Situation) -> Plan:
    """Puts the model's steps in the failed step's place. The steps before and after it stay as they were."""
    request = situation.request
    assert request.plan
    old = request.plan.all_steps
    failed = next((step for step in old if step.id == request.failures[-1].step.id), old[-1])
    others = [step for step in old if step is not failed]
    new = [step for step in written if not any(step.id == other.id and step.tool == other.tool for other in others)]
    if not new:
        raise PlanloopError("invalid_plan", f"no step takes the place of {failed.id}")
    for step in new:
        if any(same_action(step, failure.step) for failure in request.failures):
            raise PlanloopError(REPEATED, f"step {step.id} is what failed already; do it in another way")
    unread = [name for name in _finished_inputs(failed, request) if not any(name in s.steps_read() for s in new)]
    if argument := {"ask": "prompt", "compute": "question"}.get(new[-1].tool or ""):
        asked = text_of(new[-1].args.get(argument, ""))
        new[-1] = with_args(new[-1], **{argument: "\n".join([asked, *map(result_of, unread)])})
    ids: dict[str, str] = {}
    for step in new[:-1]:
        ids[step.id] = fresh_id(step.id, [*ids.values(), *(other.id for other in old)])
    new = [_renamed(step, ids) for step in spell_out(new, situation)]
    *helpers, last = [step.model_copy(update={"needs": [*step.needs, *failed.needs]}) for step in new]
    kept = {name: getattr(failed, name) for name in _KEPT_OPTIONS}
    if failed.check == NOT_BLANK or (
        failed.check and failed.check.file and failed.check.file == failed.args.get("path")
    ):
        # These follow from what a step does, so the new step gets its own.
        del kept["check"]
    kept["needs"] = list(
        dict.fromkeys([*last.needs, *(step.id for step in helpers), *_finished_inputs(failed, request)])
    )
    if ITEM in last.steps_read():
        kept["for_each"] = failed.for_each
    helpers = [step.model_copy(update={"confirm": failed.confirm}) for step in helpers]
    place = old.index(failed)
    steps = [*old[:place], *helpers, last.model_copy(update=kept), *old[place + 1 :]]
    return Plan(steps=steps[:-1], merge=steps[-1]) if request.plan.merge else Plan(steps=steps)


def keep_finished(plan: Plan, request: PlanRequest) -> Plan:
    """Puts the old version's finished steps ahead of a new plan, which then reads them in place of its own copies."""
    old, new = request.plan.all_steps if request.plan else [], plan.all_steps
    if len(old) == len(new) and all(map(same_action, old, new)):
        raise PlanloopError("invalid_plan", "this is the rejected plan again; change it as the comment says")
    finished = [step for step in _finished(request) if step.id != MERGE]
    ids: dict[str, str] = {}
    steps = list(finished)
    for step in plan.steps:
        twin = next((done for done in finished if same_action(_renamed(step, ids), done)), None)
        if twin and (plan.merge or step is not plan.steps[-1]):
            ids[step.id] = twin.id
        else:
            ids[step.id] = fresh_id(step.id, [other.id for other in steps])
            steps.append(_renamed(step, ids))
    return Plan(steps=steps, merge=plan.merge and _renamed(plan.merge, ids))


def _finished(request: PlanRequest) -> list[Step]:
    return [step for step in request.plan.all_steps if step.id in request.results] if request.plan else []


def _finished_inputs(failed: Step, request: PlanRequest) -> list[str]:
    """A step sees the files of the steps that it needs, so its replacement must need them too."""
    return [name for name in failed.steps_read() if name in request.results]


def same_action(step: Step, other: Step) -> bool:
    def action(step: Step) -> object:
        args = {name: value.strip() if isinstance(value, str) else value for name, value in step.args.items()}
        return step.tool, step.objective, step.agent, args

    return action(step) == action(other)


def _renamed(step: Step, ids: dict[str, str]) -> Step:
    step = rewrite(step, lambda reference: str(Reference(ids.get(reference.root, reference.root), reference.fields)))
    return step.model_copy(update={"id": ids.get(step.id, step.id), "needs": [ids.get(n, n) for n in step.needs]})
