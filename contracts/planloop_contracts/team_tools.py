"""The tools that the ledger carries out itself, as a child task or a request, and those that change its registry."""

from typing import Any

from planloop_contracts.plan import Step
from planloop_contracts.tools import Guide, ToolSpec

ECHO = "echo"
DELEGATE, SEND_MESSAGE, ASK_USER = "delegate", "send_message", "ask_user"
MANAGE_TEAM, CREATE_TOOL = "manage_team", "create_tool"
ADMIN_TOOLS = (MANAGE_TEAM, CREATE_TOOL)
MATERIAL = "material"
"""The input under which a child task gets the text that it is to work from."""
_TEXT = {"type": "string"}


def _takes(*required: str, **optional: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": dict.fromkeys(required, _TEXT) | optional, "required": list(required)}


LEDGER_TOOLS = {
    spec.name: spec
    for spec in (
        ToolSpec(
            name=DELEGATE,
            description="Has an agent reach an objective, and returns its answer.",
            parameters=_takes("agent", "objective", material=_TEXT),
            effects="workspace",
            guide=Guide(title="Hand to {agent}: {objective}", listing="never"),
        ),
        ToolSpec(
            name=SEND_MESSAGE,
            description="Sends an agent a question or a remark, and returns its reply.",
            parameters=_takes("agent", "text", material=_TEXT),
            guide=Guide(title="Ask {agent}: {text}", listing="never"),
        ),
        ToolSpec(
            name=ASK_USER,
            description="Asks the user a question, and returns their answer.",
            parameters=_takes("question", choices={"type": "array", "items": _TEXT}, default=_TEXT),
            guide=Guide(title="Ask you: {question}", listing="never"),
        ),
    )
}


def runs_as_child(step: Step) -> bool:
    return step.tool in (None, DELEGATE, SEND_MESSAGE)
