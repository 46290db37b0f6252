"""What a step reports so that a recipe can repeat it without a model."""

from pydantic import JsonValue

from planloop_contracts.base import Message
from planloop_contracts.inputs import Input

DATA_CHANGED = "data_changed"
"""The error of a recipe's step whose data is no longer what it relied on."""
CHECK_TABLE = "check_table"
"""The tool that guards a table for a step which reports no fixed call."""
RECIPE = "recipe "
"""With the recipe's name, the strategy of a plan that the planner took from one."""
VALUES = "_values"


class FixedCall(Message):
    """The call that a step amounted to, once the model had done its part."""

    tool: str
    args: dict[str, JsonValue]
    """As a plan holds them. They keep the step's references, and name each of `values` as `{{_values.name}}`."""
    values: dict[str, Input] = {}
    """The constants that another run may want to change, each with the value that it had."""


def data_changed(what: str, task_id: str) -> str:
    return f"the recipe stopped, since {what}. To repair it: planloop plans repair {task_id}"
