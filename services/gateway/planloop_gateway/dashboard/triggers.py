"""The pages about schedules and watches."""

from fastapi import Request, Response

from planloop_contracts.base import Id
from planloop_gateway.callers import Viewer
from planloop_gateway.dashboard.rendering import page, page_router

router = page_router()
_SHOWN_RUNS = 50


@router.get("/triggers")
async def triggers_page(request: Request, caller: Viewer) -> Response:
    return await page(request, "triggers.html", found=await caller.client.triggers.all())


@router.get("/triggers/{name}")
async def trigger_page(request: Request, caller: Viewer, name: Id) -> Response:
    runs = await caller.client.triggers.runs(name, _SHOWN_RUNS)
    found = next((each for each in await caller.client.triggers.all() if each.trigger.name == name), None)
    return await page(request, "trigger.html", name=name, found=found, runs=runs)
