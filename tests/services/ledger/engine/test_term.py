"""A term answers every request, even one that fails or comes too late."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import asyncpg
import pytest

from planloop_contracts.base import PlanloopError
from planloop_ledger.core.context import Policy
from planloop_ledger.engine.roster import Roster
from planloop_ledger.engine.term import Term
from planloop_runtime.fleet import Fleet
from planloop_runtime.settings import load_settings


@pytest.fixture
def term(tmp_path):
    service = SimpleNamespace(settings=load_settings(tmp_path), bus=AsyncMock(), fleet=Fleet())
    empty_database = AsyncMock(**{"fetch.return_value": []})
    return Term(service, empty_database, Roster(service.fleet, {}), Policy())


@pytest.mark.parametrize(("fault", "code"), [(KeyError(), "internal"), (asyncpg.DataError("NUL"), "bad_input")])
async def test_a_request_that_raises_fails_alone(term, fault, code):
    requests = asyncio.gather(
        term.run(AsyncMock(side_effect=fault)), term.run(AsyncMock(return_value="fine")), return_exceptions=True
    )
    serving = asyncio.create_task(term.serve_forever())
    bad, good = await asyncio.wait_for(requests, 30)
    assert (bad.code, good, serving.done()) == (code, "fine", False)
    serving.cancel()


async def test_requests_from_before_and_after_its_end_are_refused(term):
    early = asyncio.create_task(term.run(AsyncMock()))
    await asyncio.sleep(0)
    term.end(PlanloopError("unavailable", "Postgres is gone"))
    for request in (early, term.run(AsyncMock())):
        with pytest.raises(PlanloopError, match="Postgres is gone"):
            await asyncio.wait_for(request, 30)


async def test_a_long_queue_is_answered_in_parts_each_before_the_next_is_decided(term):
    happened = []

    async def request(number):
        await term.run(AsyncMock(side_effect=lambda _: happened.append(f"decided {number}")), messages=40)
        happened.append(f"answered {number}")

    requests = asyncio.gather(*map(request, range(3)))
    serving = asyncio.create_task(term.serve_forever())
    await asyncio.wait_for(requests, 30)
    assert happened == ["decided 0", "decided 1", "answered 0", "answered 1", "decided 2", "answered 2"]
    serving.cancel()
