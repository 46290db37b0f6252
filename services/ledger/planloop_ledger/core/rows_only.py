"""A saved plan as it runs for a watch that appends its rows."""

from planloop_contracts.plan import MERGE, Plan, Step
from planloop_contracts.team_tools import ECHO

_SAVING = {"save_table": "table", "append_rows": "table", "write_file": "text"}
"""Each tool's argument that holds what it saves."""


def without_saving(plan: Plan) -> Plan:
    """If it ends by saving a table, it answers with the table. Each file's rows would else replace the last one's."""
    *steps, last = plan.steps
    is_needed = any(last.id in plan.dependencies()[step.id] for step in steps)
    if last.tool not in _SAVING or is_needed or not steps or (plan.merge and plan.merge.tool != ECHO):
        return plan
    merge = Step(id=MERGE, tool=ECHO, args={"text": last.args.get(_SAVING[last.tool])})
    return plan.model_copy(update={"steps": steps, "merge": merge})
