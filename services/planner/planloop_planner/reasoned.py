"""Plans whose answer comes from the tool `reason`: they gather what the files hold first, and then reason."""

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Planned
from planloop_contracts.plan import Plan, Step
from planloop_contracts.references import text_of
from planloop_planner.case import Case
from planloop_planner.draft import fresh_id, result_of, with_args
from planloop_planner.fixes import has_effects
from planloop_planner.situation import Situation

TOOL = "reason"
METHODS: dict[str, dict[str, JsonValue]] = {
    "cot": {"method": "cot"},
    "least-to-most": {"method": "least-to-most"},
    "tot": {"method": "tot"},
    "tot-best": {"method": "tot", "search": "best"},
    "tot-breadth": {"method": "tot", "search": "breadth"},
    "tot-depth": {"method": "tot", "search": "depth"},
    "vote": {"method": "vote"},
    "critique": {"method": "cot", "critique": True},
}
QUESTION_ARGUMENT = {"ask": "prompt", "compute": "question", TOOL: "question"}


async def plan_to_reason(case: Case, strategy: str) -> Planned:
    if not case.has_tool(TOOL):
        raise PlanloopError("no_plan", f"the strategy {strategy} needs the tool {TOOL}, which this task may not use")
    situation = await case.situation()
    if is_self_contained(situation):
        return Planned(plan=Plan(steps=[reasoning_step("answer", situation, METHODS[strategy])]), strategy=strategy)
    direct = await case.direct_plan()
    if plan := with_reasoning(direct, situation, strategy):
        return Planned(plan=plan, strategy=strategy)
    warning = f"The plan only acts, and leaves nothing to reason about, so it does without {strategy}."
    return Planned(plan=direct, strategy="direct", warnings=[warning])


def is_self_contained(situation: Situation) -> bool:
    """The goal's words are all that there is to work on, and an answer is all that it wants."""
    can_act = any(tool.effects == "outside" for tool in situation.offered)
    return not (situation.files or situation.wording.must_write or can_act or situation.request.results)


def reasoning_step(step_id: str, situation: Situation, method: dict[str, JsonValue], context: str = "") -> Step:
    args = {"question": situation.goal_template, **method} | ({"context": context} if context else {})
    return Step(id=step_id, tool=TOOL, args=args, title="Reason it out")


def with_reasoning(plan: Plan, situation: Situation, strategy: str) -> Plan | None:
    """The step that has the whole goal to answer reasons instead. With no such step, one is added at the end."""
    steps, method = list(plan.steps), METHODS[strategy]
    by_id = {step.id: step for step in steps}
    new_id = fresh_id("reasoned", by_id)
    open_steps = [step for step in steps if step.id not in situation.request.results]
    thinker = next((step for step in reversed(open_steps) if step.tool in QUESTION_ARGUMENT), None)
    if thinker is None:
        if plan.merge or has_effects(steps[-1], situation):
            return None
        if steps[-1].tool == "query_texts" and "search" in situation.tools:
            # The method is to work on the passages, and not on an answer that was already drawn from them.
            query = {"query": steps[-1].args["question"]}
            steps[-1] = Step(id=steps[-1].id, tool="search", args=query, title="Search the files")
        return Plan(steps=[*steps, reasoning_step(new_id, situation, method, _material(steps[-1:]))])
    argument, place = QUESTION_ARGUMENT[thinker.tool or ""], steps.index(thinker)
    asked = text_of(thinker.args.get(argument, ""))
    context = _material([by_id[name] for name in thinker.steps_read() if name in by_id])
    if thinker.tool == "ask" and thinker is not steps[-1]:
        # Reasoning gives a bare answer, and this step's text is wanted for a file or a message.
        writer = with_args(thinker, prompt=f"Worked out: {result_of(new_id)}\n\n{asked}")
        steps[place : place + 1] = [reasoning_step(new_id, situation, method, context), writer]
    elif thinker is steps[-1]:
        steps[place] = reasoning_step(thinker.id, situation, method, context)
    else:
        steps[place] = with_args(reasoning_step(thinker.id, situation, method), question=asked)
    return Plan(steps=steps, merge=plan.merge)


def _material(steps: list[Step]) -> str:
    sources = (text_of(step.args.get("question") or step.args.get("path") or "the files") for step in steps)
    return "\n\n".join(
        f"{step.tool} ({source}):\n{result_of(step.id)}" for step, source in zip(steps, sources, strict=True)
    )
