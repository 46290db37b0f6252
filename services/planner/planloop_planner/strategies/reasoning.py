"""The reasoning strategies: gather what the files hold, and hand it with the goal to the tool `reason`."""

from collections.abc import Sequence

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Planned
from planloop_contracts.plan import Step
from planloop_contracts.references import escape
from planloop_planner.job import PlanJob
from planloop_planner.loop import planned_with
from planloop_planner.turns.asking import ask_for_turn
from planloop_planner.turns.replies import Turn
from planloop_planner.turns.steps import fresh_id, has_effects, result_of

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
_GATHER = "For now, only gather from the files the facts that the goal needs. It is worked out afterwards."


async def gather_and_reason(job: PlanJob, strategy: str) -> Planned:
    """The plan is not final: the loop saves what is wanted, and words the answer."""
    if TOOL not in job.tools:
        raise PlanloopError("no_plan", f"the strategy {strategy} needs the tool {TOOL}, which this task may not use")
    readers = [tool for tool in job.tools.values() if tool.uses_files and tool.effects == "none"]
    turn = Turn("not_in_files")
    if job.files.manifest and readers:
        used = {step.tool for step in job.finished}
        tools = [tool for tool in job.request.tools if tool in readers or tool.name in used]
        turn = await ask_for_turn(job.with_request(tools=tools), {"steps", "not_in_files"}, remark=_GATHER)
    last = reasoning_step(job, turn.steps, METHODS[strategy])
    planned = planned_with(job, [*turn.steps, last], strategy)
    return planned.model_copy(update={"wanted": turn.wanted, "warnings": turn.warnings})


def reasoning_step(job: PlanJob, new: Sequence[Step], options: dict[str, JsonValue]) -> Step:
    """Works on the goal, with what the finished and the new steps have found in the files."""
    steps = [*job.finished, *new]
    found = [step for step in steps if not has_effects(step, job) and job.tools[step.tool or ""].uses_files]
    args = {"question": job.goal_template, **options}
    if found:
        args["context"] = "\n\n".join(f"{_label(step)}:\n{result_of(step.id)}" for step in found)
    return Step(id=fresh_id("reasoned", [step.id for step in steps]), tool=TOOL, args=args, title="Reason it out")


def _label(step: Step) -> str:
    return escape(step.title or step.tool or "")
