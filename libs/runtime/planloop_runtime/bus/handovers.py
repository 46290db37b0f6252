"""Sends the claims and reports that are ready at one moment as one request."""

import asyncio
from itertools import islice

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import HAND_OVER, Assignment, Handover, Handovers
from planloop_runtime.bus.connection import Bus

_AT_ONCE = 32
_Waiting = tuple[Handover, asyncio.Future[Assignment | None]]


class Courier:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._ready: list[_Waiting] = []
        self._news = asyncio.Event()

    async def hand_over(self, handover: Handover) -> Assignment | None:
        """Returns once the ledger has committed it, with the slot's next job if it has one."""
        answer: asyncio.Future[Assignment | None] = asyncio.get_running_loop().create_future()
        self._ready.append((handover, answer))
        self._news.set()
        return await answer

    async def send_forever(self) -> None:
        async with asyncio.TaskGroup() as requests:
            while True:
                await self._news.wait()
                self._news.clear()
                ready, self._ready = iter(self._ready), []
                while together := list(islice(ready, _AT_ONCE)):
                    requests.create_task(self._send(together))

    async def _send(self, waiting: list[_Waiting]) -> None:
        try:
            request = Handovers(handovers=[handover for handover, _ in waiting])
            receipts = (await self._bus.request(HAND_OVER, request)).receipts
        except Exception as error:
            if len(waiting) > 1:
                # A report that cannot be written or read must not take the others with it.
                await asyncio.gather(*(self._send([one]) for one in waiting))
            elif not waiting[0][1].done():
                waiting[0][1].set_exception(error)
            return
        for (_, answer), receipt in zip(waiting, receipts, strict=True):
            if answer.done():
                continue
            if refusal := receipt.refusal:
                answer.set_exception(PlanloopError(refusal.code, refusal.message))
            else:
                answer.set_result(receipt.assignment)
