"""Home, which begins a conversation, and the pages of conversations."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query, Request, Response

from planloop_contracts.base import Id
from planloop_contracts.goal import DEFAULT_AUTONOMY
from planloop_contracts.task import ApprovalRequest, Status, Task
from planloop_gateway.api import agents
from planloop_gateway.api.routing import Cursor
from planloop_gateway.api.turns import FolderPath
from planloop_gateway.callers import Caller, Viewer
from planloop_gateway.dashboard.answers import AnswerView, view_of
from planloop_gateway.dashboard.rendering import page, page_router
from planloop_gateway.dashboard.tasks import with_context

router = page_router()
_RECENT, _TURNS, _MESSAGES = 6, 12, 30


@dataclass(frozen=True)
class TurnView:
    answer: AnswerView
    asked: list[tuple[ApprovalRequest, Task, str]]
    messages: list[tuple[Task, Task]]
    """What its agents handed each other: the sender's task, and the recipient's."""


@router.get("/")
async def home(request: Request, caller: Viewer, folder: FolderPath = "") -> Response:
    found, choices = await asyncio.gather(agents.list_conversations(caller, None, "", _RECENT), _choices(caller))
    if caller.may("submitter") and "hx-request" not in request.headers:
        await caller.client.models.warm_up()
    autonomy = min(DEFAULT_AUTONOMY, caller.settings.max_autonomy)
    return await page(request, "home.html", found=found, autonomy=autonomy, folder=folder * caller.is_owner, **choices)


@router.get("/chat")
async def conversations_page(request: Request, caller: Viewer, cursor: Cursor = "") -> Response:
    return await page(request, "conversations.html", found=await agents.list_conversations(caller, None, cursor))


@router.get("/chat/{conversation_id}")
async def conversation_page(
    request: Request,
    caller: Viewer,
    conversation_id: Id,
    turns: Annotated[int, Query(ge=1, le=1000)] = _TURNS,
) -> Response:
    conversation = await caller.client.conversations.get(conversation_id, turns)
    shown = await asyncio.gather(*(_turn(caller, turn.task_id) for turn in conversation.turns))
    choices = await _choices(caller)
    if shown and (last := shown[-1].answer.task).status.ended and caller.may("submitter"):
        await caller.client.models.warm_up(last)
    return await page(request, "conversation.html", conversation=conversation, turns=shown, **choices)


async def _choices(caller: Caller) -> dict[str, list[str]]:
    known, teams = await asyncio.gather(caller.client.agents.all(), caller.client.agents.teams())
    return {"agents": [each.name for each in known], "teams": [each.name for each in teams]}


async def _turn(caller: Caller, task_id: str) -> TurnView:
    task = await caller.client.get(task_id)
    if task.status == Status.PENDING_APPROVAL and caller.may("admin"):
        await caller.client.models.warm_up(task)
    messages: list[tuple[Task, Task]] = []
    senders = [task] if task.agent else []
    while senders and len(messages) < _MESSAGES:
        sender = senders.pop(0)
        children = [await caller.client.get(step.child) for step in sender.steps[:_MESSAGES] if step.child]
        messages += [(sender, child) for child in children if child.agent != sender.agent]
        senders += children
    messages.sort(key=lambda pair: pair[1].created_at)
    return TurnView(await view_of(caller, task), await with_context(caller, task.requests, task), messages)
