"""Questions to a running stack, over the bus. The bus is slow to import, so import this only where it is needed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import ACTIVITY, Activity, Nothing
from planloop_contracts.fleet import Heartbeat
from planloop_runtime.bus.connection import Bus, connect
from planloop_runtime.fleet import roll_call


@asynccontextmanager
async def visit(url: str) -> AsyncIterator[Bus]:
    async with asyncio.timeout(5):
        bus = await connect(url, "stack")
    try:
        yield bus
    finally:
        async with asyncio.timeout(5):
            await bus.close()


def heartbeats(url: str) -> list[Heartbeat]:
    async def listen() -> list[Heartbeat]:
        async with visit(url) as bus:
            return await roll_call(bus, 0.5)

    try:
        return sorted(asyncio.run(listen()), key=lambda beat: beat.service)
    except TimeoutError:
        remedy = "check that it runs, and the address and password in nats_url"
        raise PlanloopError("no_broker", f"NATS does not answer: {remedy}") from None


async def activity(url: str) -> Activity:
    async with visit(url) as bus:
        return await bus.request(ACTIVITY, Nothing(), seconds=2)
