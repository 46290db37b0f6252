"""Asks the model for its turn, until the reply passes the checks."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.task import Deliverable
from planloop_contracts.tools import ToolSpec
from planloop_planner.job import PlanJob
from planloop_planner.turns.checklist import file_owed, is_named
from planloop_planner.turns.checks.giving_up import check_giving_up
from planloop_planner.turns.checks.narrowing import Narrowing, in_force
from planloop_planner.turns.checks.parts import parts_beside
from planloop_planner.turns.checks.steps import check_steps
from planloop_planner.turns.ending import check_answer
from planloop_planner.turns.judging import Check, judge_steps
from planloop_planner.turns.prompt import engines_named, turn_prompt
from planloop_planner.turns.replies import Form, Turn, read_turn
from planloop_planner.turns.schema import StepsSchema, turn_schema
from planloop_planner.turns.similar import similar_plan
from planloop_planner.turns.steps import brief
from planloop_planner.turns.tool_calls import ask_for_calls
from planloop_planner.turns.tools import offer
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try, ask_checked

_MOST_STEPS = 12


async def ask_for_turn(
    job: PlanJob,
    forms: Collection[Form],
    most_steps: int | None = None,
    remark: str = "",
    check: Check = check_steps,
    held_to: Sequence[Narrowing] = (),
) -> Turn:
    """`remark` ends the prompt, and `check` judges a turn of steps. With no sound reply, it raises `no_plan`."""
    look, requested = await job.look(), ""
    most, named, narrowings = most_steps or _MOST_STEPS, list[Deliverable](), list(held_to)
    spent: list[Narrowing] = []
    is_afresh = not job.request.wanted or job.request.reason == "comment"

    async def ask(attempt: Try) -> Turn:
        nonlocal requested
        profile = attempt.model.profile
        holding = in_force(narrowings, spent) if profile.has("act_first") else []
        offered = offer(job, look, profile, requested, {each.begins.tool for each in narrowings if each.begins})
        must_act = any(each.fewest_steps for each in holding)
        allowed: list[Form] = [form for form in forms if not (must_act and form in ("cannot", "question"))]
        owed = file_owed(job) if attempt.number == 0 and "steps" in forms and profile.has("checklist") else None
        allowed = ["steps"] if owed else allowed
        allowed += ["tools"] if offered.has_more and "steps" in forms and not requested else []
        remarks = [remark, f"Use the results above, and write only the step that makes {owed}." * bool(owed)]
        remarks += [f"A reply was refused: {brief(hint, 400)}" for hint in attempt.hints]
        tools = [_with_explicit(tool, job) for tool in offered.tools] if attempt.hints else offered.tools
        barred = {each.barred_tool for each in narrowings if profile.has("checklist")}
        tools = [tool for tool in tools if tool.name not in barred]
        first, then = tools, list[list[ToolSpec]]()
        for each in holding:
            then = each.later_steps(tools) or then
            first, tools = each.openings(first) or first, each.sequels(tools) or tools
        sizes = range(max([1, *(each.fewest_steps for each in narrowings)]), most + 1)
        remarks.append(_limits(forms, most_steps))
        # Many models make one call a reply, so a turn that must hold all steps takes the schema, as does an engine.
        if profile.has("native_tools") and "question" in forms and not engines_named(job):
            reply = await ask_for_calls(attempt, job, look, offered, tools, allowed, remarks)
        else:
            steps = StepsSchema(tools, first, engines_named(job), sizes, then)
            wants = next((each.wants for each in reversed(holding) if each.wants), None)
            schema = turn_schema(allowed, steps, profile.aids if is_afresh else (), wants, owed)
            reply = await attempt.model.ask(
                turn_prompt(job, look, offered, profile, remarks, await similar_plan(job, look, offered, profile)),
                role="plan",
                json_schema=schema,
                max_tokens=profile.reply_tokens,
                thinking_tokens=profile.thinking_tokens,
                on_text=None,
                **attempt.options,
            )
        turn = read_turn(reply, allowed, job)
        if turn.form == "tools":
            requested = turn.text
            return await ask(attempt)
        if most_steps and len(turn.steps) > most_steps:
            raise PlanloopError("invalid_plan", f"it may have at most {most_steps} step")
        # Asked again, a model may shorten its list to fit its steps.
        named.extend(each for each in turn.wanted if is_named(each, job) and each not in named)
        return replace(turn, wanted=list(dict.fromkeys([*turn.wanted, *named]))) if turn.steps else turn

    async def judge(turn: Turn) -> Sequence[Finding]:
        findings: list[Finding]
        spent[:] = narrowings
        if turn.form == "cannot":
            ranked = offer(job, look, job.model.profile, requested).ranked
            findings = [*check_giving_up(turn, job, ranked, await parts_beside(turn, job))]
        elif turn.steps:
            findings = await judge_steps(turn, job, look, check, most)
        else:
            findings = check_answer(turn, job, look.text, may_go_on="steps" in forms)
        narrowings.extend(finding for finding in findings if isinstance(finding, Narrowing))
        return [finding for finding in findings if finding.hint]

    try:
        checked = await ask_checked(job.model, ask, judge, code="no_plan")
    except NoSoundReply as error:
        failures = job.request.failures if job.request.reason == "failed" else []
        cause = "".join(f"step {each.step.id} failed ({each.error.message}), and " for each in failures[-1:])
        advice = "Reword the goal, use a stronger model, or supply a plan"
        raise PlanloopError(error.code, f"{cause}{error.message}. {advice}") from None
    doubts = [each.warning for each in narrowings if each.lingers and each.warning and checked.value.steps]
    return replace(checked.value, warnings=[*doubts[:1], *checked.warnings])


def _with_explicit(tool: ToolSpec, job: PlanJob) -> ToolSpec:
    """A refusal may name an argument, such as `replace`, that a small model is not shown at first."""
    explicit = {name: job.tools[tool.name].arguments[name] for name in tool.guide.explicit}
    return tool.model_copy(update={"parameters": tool.parameters | {"properties": tool.arguments | explicit}})


def _limits(forms: Collection[Form], most_steps: int | None) -> str:
    """For a server that does not hold the model to the schema."""
    if "steps" not in forms:
        return "No more steps can run."
    if "question" not in forms:
        return "Write all the steps now."
    return f"Write at most {most_steps} step." if most_steps else ""
