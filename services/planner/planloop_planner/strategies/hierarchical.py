"""Splits a goal into independent parts, which run side by side as child tasks, each with its own plan."""

from planloop_contracts.jobs import Answered, Planned
from planloop_contracts.plan import Step
from planloop_contracts.references import escape
from planloop_planner.job import PlanJob
from planloop_planner.loop import next_turn
from planloop_planner.strategies.parts import PartSteps, ask_for_parts, parts_schema

NAME = "hierarchical"
_SCHEMA = parts_schema({"type": "string", "minLength": 1}, most=6)


async def split(job: PlanJob) -> Planned | Answered:
    reply = await ask_for_parts(job, "split", _SCHEMA)
    parts, steps = list(dict.fromkeys(filter(None, map(str.strip, reply["parts"])))), PartSteps(job)
    for number, part in enumerate(parts, 1):
        # A child task has no inputs of its own, so it is told them.
        steps.add(Step(id=f"part{number}", objective=escape(part) + job.inputs_template))
    if len(parts) > 1 and steps.new:
        return steps.planned(reply, NAME)
    whole = await next_turn(job)
    warning = "The goal was not split into independent parts, so it has one plan."
    return whole.model_copy(update={"warnings": [*whole.warnings, warning]})
