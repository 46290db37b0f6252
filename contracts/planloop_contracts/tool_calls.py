"""How a running step has a tool called for it. Each call becomes a step of the same task."""

from typing import Annotated

from pydantic import JsonValue, NonNegativeInt

from planloop_contracts.base import Message, Problem
from planloop_contracts.content import Content
from planloop_contracts.endpoints import Endpoint
from planloop_contracts.jobs import JobId
from planloop_contracts.schemas import Shallow


class ToolCall(Message):
    """Sent again until it is answered with a result or an error."""

    job: JobId
    attempt: int
    number: NonNegativeInt
    """How many of this step's calls the ledger has taken so far."""
    tool: str
    args: Annotated[dict[str, JsonValue], Shallow]
    """Values, which are never searched for references."""


class ToolAnswer(Message):
    """With neither field, the call has not ended."""

    result: Content | None = None
    error: Problem | None = None


CALL_TOOL = Endpoint("worker.call_tool", ToolCall, ToolAnswer)
