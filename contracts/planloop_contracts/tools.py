"""What the planner and the ledger know about a tool."""

from typing import Any, Literal

from planloop_contracts.base import Id, Message

Effects = Literal["none", "workspace", "outside"]


class ToolSpec(Message):
    name: Id
    description: str
    parameters: dict[str, Any]
    """The JSON Schema of its arguments."""
    effects: Effects = "none"
    repeatable: bool = True
    """Whether running it twice under one idempotency key is harmless. Only `outside` effects can make this false."""
    sandboxed: bool = False
    """It runs code, so it takes one of the slots that there is a core for."""
    uses_model: bool = False
    uses_files: bool = False
