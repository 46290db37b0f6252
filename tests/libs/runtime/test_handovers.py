"""Reports that are ready together travel together."""

import asyncio
from types import SimpleNamespace

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Handover, JobId, Receipt, Receipts
from planloop_runtime.bus.handovers import Courier


async def test_one_that_the_ledger_cannot_read_fails_alone():
    requests = []

    async def request(_, sent):
        requests.append(tasks := [handover.offered.task_id for handover in sent.handovers])
        if "bad" in tasks:
            raise PlanloopError("bad_input", "unreadable")
        return Receipts(receipts=[Receipt()] * len(tasks))

    courier = Courier(SimpleNamespace(request=request))
    sending = asyncio.create_task(courier.send_forever())
    handovers = (courier.hand_over(Handover(offered=JobId(task, "plan"))) for task in ("good", "bad"))
    good, bad = await asyncio.gather(*handovers, return_exceptions=True)
    sending.cancel()
    assert (good, bad.code, requests) == (None, "bad_input", [["good", "bad"], ["good"], ["bad"]])
