"""Refuses a plan that would put a model's own invention in place of a user's table."""

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_planner.situation import Situation
from planloop_workspace.tables.formats import format_of


def refuse_invented_tables(steps: list[Step], situation: Situation) -> None:
    """What is saved over a table must derive from a file, or from somewhere outside."""
    grounded: set[str] = set()
    for step in steps:
        spec, path = situation.tools.get(step.tool or ""), text_of(step.args.get("path", ""))
        if grounded.intersection(step.steps_read()):
            grounded.add(step.id)
        elif step.tool not in ("write_file", "save_table"):
            grounded |= {step.id} if spec is None or spec.uses_files or spec.effects == "outside" else set()
        elif path in situation.files and format_of(path) and not path.lower().endswith(".txt"):
            fault = f"it would replace {path} with rows that no step has read; query {path} first, or use a new name"
            raise PlanloopError("invalid_plan", f"step {step.id}: {fault}")
