"""Schedules and watches, and their runs. They are set up on the machine that has their folder."""

from planloop_contracts.base import Authored, Id
from planloop_contracts.triggers import Run, TriggerStatus
from planloop_gateway.api.routing import Cursor, Limit, Page, api_router, page_of
from planloop_gateway.callers import Admin, Viewer

router = api_router("triggers")


class Retry(Authored):
    run: Id | None = None
    """One that failed or was skipped. Default: all that failed."""


@router.get("/triggers")
async def list_triggers(caller: Viewer, cursor: Cursor = "", limit: Limit = 50) -> Page[TriggerStatus]:
    return page_of(await caller.client.triggers.all(), cursor, limit)


@router.get("/triggers/{name}/runs")
async def list_runs(caller: Viewer, name: Id, limit: Limit = 50) -> list[Run]:
    """The latest, newest first."""
    return await caller.client.triggers.runs(name, limit)


@router.post("/triggers/{name}/retry")
async def retry_runs(caller: Admin, name: Id, body: Retry) -> list[Run]:
    return await caller.client.triggers.retry(name, body.run)


@router.delete("/triggers/{name}", status_code=204)
async def remove_trigger(caller: Admin, name: Id) -> None:
    await caller.client.triggers.remove(name)
