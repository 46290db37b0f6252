"""What the shell asks of the stack while a person types. None of it starts the stack, or reports a failure."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from planloop._cli.output import one_line
from planloop._sdk.client import Client, connect
from planloop._stack.control import stack_info
from planloop_contracts.base import PlanloopError
from planloop_runtime.settings import load_settings

Result = TypeVar("Result")
_PATIENCE_SECONDS = 2


def recent_tasks() -> dict[str, str]:
    """Their goals by their ids."""
    return {task.id: one_line(task.goal, 60) for task in _if_running(lambda client: client.tasks()) or ()}


def warm_up(workspace: Path | None) -> None:
    """Has the model read its instructions for a goal on this folder."""
    _if_running(lambda client: client.models.warm_up(workspace))


def _if_running(work: Callable[[Client], Awaitable[Result]]) -> Result | None:
    async def connected() -> Result:
        async with asyncio.timeout(_PATIENCE_SECONDS), connect() as client:
            return await work(client)

    try:
        settings = load_settings()
        return asyncio.run(connected()) if settings.nats_url or stack_info(settings) else None
    except (PlanloopError, TimeoutError):
        return None
