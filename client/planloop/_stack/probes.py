"""Questions to a running stack, over the bus. The bus is slow to import, so import this only where it is needed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from planloop_contracts.endpoints import ACTIVITY, Activity, Nothing
from planloop_contracts.fleet import Heartbeat
from planloop_contracts.triggers import GET_TRIGGERS, Schedule, Watch
from planloop_runtime.bus.connection import Bus, connect
from planloop_runtime.fleet import roll_call

CONNECT_SECONDS = 3


@asynccontextmanager
async def _visit(url: str) -> AsyncIterator[Bus]:
    bus = await connect(url, "stack", CONNECT_SECONDS)
    try:
        yield bus
    finally:
        await bus.close()


async def listen(url: str, seconds: float) -> list[Heartbeat]:
    async with _visit(url) as bus:
        return await roll_call(bus, seconds)


def heartbeats(url: str) -> list[Heartbeat]:
    return sorted(asyncio.run(listen(url, 0.5)), key=lambda beat: beat.service)


async def triggers(url: str) -> list[Schedule | Watch]:
    async with _visit(url) as bus:
        return (await bus.request(GET_TRIGGERS, Nothing(), seconds=5)).triggers


async def activity(url: str) -> Activity:
    async with _visit(url) as bus:
        return await bus.request(ACTIVITY, Nothing(), seconds=2)
