"""From a request to a checked plan: the model writes, code checks, and a refused plan is written afresh."""

from dataclasses import replace
from difflib import get_close_matches

from planloop_contracts.agents import SCRATCH_FOLDER, TEAM_FOLDER
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import matching, workspace_path
from planloop_contracts.jobs import PlanRequest
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import references_in
from planloop_contracts.validation import validate_plan
from planloop_planner import replanning
from planloop_planner.draft import GOAL, read_steps, result_of, substitute
from planloop_planner.fixes import complete_plan
from planloop_planner.omissions import left_out
from planloop_planner.schema import plan_schema
from planloop_planner.situation import Situation, brief
from planloop_planner.survey import survey_workspace
from planloop_planner.wording import Wording, read_goal
from planloop_runtime.inference.client import Model
from planloop_runtime.prompts import load_prompt
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import StepFiles

TEMPERATURES = (0.0, 0.3, 0.7)
"""One for each try."""
_MAX_TOKENS = 900
_REPAIRABLE = ("invalid_plan", "bad_output", "bad_path", replanning.REPEATED)


async def write_plan(
    request: PlanRequest, files: StepFiles, model: Model, settings: Settings, lessons: list[str]
) -> Plan:
    mending = _is_mending(request)
    situation = await situation_for(request, files, settings, lessons)
    if not mending and (steps := _only_way(situation)):
        return _checked(steps, situation, settings, mending)
    history = replanning.describe_failure(request) if mending else replanning.describe_comments(request)
    template = load_prompt(__package__, "mend" if mending else "calls" if situation.is_only_calls else "plan")
    faults: list[str] = []
    short: Plan | None = None
    for attempt, temperature in enumerate(TEMPERATURES):
        feedback = [f"A plan was refused: {brief(fault, 400)}" for fault in dict.fromkeys(faults)]
        prompt = template.fill(situation="\n".join(filter(None, [situation.describe(), history, *feedback])))
        options = {"max_tokens": _MAX_TOKENS, "temperature": temperature, "seed": attempt}
        try:
            schema = plan_schema(situation, len(short.steps) + 1 if short else 1)
            reply = await model.ask(prompt, role="plan", on_text=None, json_schema=schema, **options)
            if reply.truncated:
                raise PlanloopError("bad_output", "it was cut off at the token limit; write fewer, shorter steps")
            plan = _checked(read_steps(reply.text, situation.goal), situation, settings, mending)
            lacking = [] if mending else left_out(plan, situation)
            if short and not set(lacking) < set(left_out(short, situation)):
                break
            if not lacking:
                return plan
            short, faults = plan, [f"it leaves out {', '.join(lacking)}"]
        except PlanloopError as error:
            if error.code not in _REPAIRABLE:
                raise
            faults.append(error.message)
            if error.code == replanning.REPEATED:
                situation = replanning.without_failed_tool(situation)
    if short:
        return short
    if mending:
        failure = request.failures[-1]
        cause = f"step {failure.step.id} failed ({failure.error.message}), and the model found no other way"
        raise PlanloopError("no_plan", f"{cause}: {faults[-1]}")
    raise PlanloopError(
        "no_plan",
        f"the model wrote no usable plan in {len(faults)} tries ({'; '.join(dict.fromkeys(faults))}). "
        "Reword the goal, use a stronger model, or supply a plan with --plan",
    )


async def situation_for(request: PlanRequest, files: StepFiles, settings: Settings, lessons: list[str]) -> Situation:
    """Raises `no_plan` for a goal that no plan can reach."""
    mending = _is_mending(request)
    wording = _wording(request, files)
    if not mending:
        _refuse_impossible(request, wording, files)
    outputs = [] if mending else [path for path in wording.targets if path not in wording.named]
    survey = await survey_workspace(files, request.goal, wording.named, outputs, settings)
    return Situation(request, wording, survey, files.manifest, lessons)


def _only_way(situation: Situation) -> list[Step] | None:
    """An agent that can only think and save has nothing to choose."""
    wording, offered = situation.wording, {tool.name for tool in situation.offered}
    if not (situation.request.mandate and "ask" in offered and offered <= {"ask", "write_file"}):
        return None
    if wording.must_write and (len(wording.targets) != 1 or "write_file" not in offered):
        return None
    return [Step(id="text", tool="ask", args={"prompt": result_of(GOAL)})]


def _is_mending(request: PlanRequest) -> bool:
    return bool(request.reason == "failed" and request.plan and request.failures)


def _wording(request: PlanRequest, files: StepFiles) -> Wording:
    """A comment overrides the goal on which file to write, and may call the writing off."""
    wording = read_goal(request.goal.strip(), files.manifest)
    for remark in (*request.constraints, *request.comments):
        said = read_goal(remark.strip(), files.manifest)
        wording = replace(
            wording,
            named=list(dict.fromkeys([*said.named, *wording.named])),
            targets=said.targets or wording.targets,
            missing=[] if said.named else wording.missing,
            may_write=(wording.may_write or said.may_write) and not said.forbids_writing,
            must_write=(wording.must_write or said.must_write) and not said.forbids_writing,
        )
    return wording


def _refuse_impossible(request: PlanRequest, wording: Wording, files: StepFiles) -> None:
    has_own_tools = any(tool.effects == "outside" and tool.is_cued_by(request.goal) for tool in request.tools)
    if wording.missing and not has_own_tools:
        nearest = get_close_matches(wording.missing[0], list(files.manifest)[:2000], n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else "give its folder with --workspace"
        raise PlanloopError("no_plan", f"the goal names {wording.missing[0]}, which is not in the workspace; {hint}")
    others = [path for path in wording.targets if not path.startswith((SCRATCH_FOLDER, TEAM_FOLDER))]
    if wording.must_write and others and request.mandate and request.mandate.role == "read-only":
        raise PlanloopError(
            "role_refused", f"the goal asks to write {others[0]}, and {request.mandate.agent.name} is read-only"
        )
    if wording.must_write and (locked := _read_only(wording.targets, request)):
        raise PlanloopError("no_plan", f"the goal asks to write {locked[0]}, which is read-only")


def _checked(steps: list[Step], situation: Situation, settings: Settings, mending: bool) -> Plan:
    request = situation.request
    if mending:
        plan = replanning.mend(steps, situation)
    else:
        as_written = Plan(steps=[substitute(step, GOAL, "") for step in steps])
        validate_plan(as_written, situation.tools, request.inputs, settings)
        plan = complete_plan(steps, situation)
        if request.reason == "comment":
            plan = replanning.keep_finished(plan, request)
    validate_plan(plan, situation.tools, request.inputs, settings)
    for step in plan.all_steps:
        path = step.args.get("path")
        is_plain_write = step.tool == "write_file" and isinstance(path, str) and not any(references_in(path))
        if is_plain_write and _read_only([workspace_path(str(path))], request):
            raise PlanloopError("invalid_plan", f"step {step.id}: {path} is read-only; write another file")
    return plan


def _read_only(paths: list[str], request: PlanRequest) -> list[str]:
    return [path for glob in request.read_only for path in matching(glob, paths)]
