"""Leases, which count ticks."""

from types import SimpleNamespace

from planloop_contracts.jobs import JobId
from planloop_ledger.engine.dispatcher import TICK_SECONDS, Dispatcher
from planloop_runtime.seat import Seat

HOLDER = Seat()
TOKEN = HOLDER.new_token()


def task_with(*tokens, live=True):
    claims = {token: SimpleNamespace(id=JobId("task", "step", token), queue="queue") for token in tokens}
    return SimpleNamespace(id="task", claims=claims, queued={}, is_live=lambda _: live)


def leasing_for_ticks(ticks, **options):
    dispatcher = Dispatcher(ticks * TICK_SECONDS)
    dispatcher.follow(task_with(TOKEN, **options))
    return dispatcher


def test_a_lease_runs_out_only_when_it_is_not_renewed():
    dispatcher = leasing_for_ticks(2)
    for _ in range(10):
        assert dispatcher.advance(()) == []
        assert dispatcher.renew([TOKEN, "unknown"]) == ["unknown"]
    assert [dispatcher.advance(()) for _ in range(3)] == [[], [], [("task", TOKEN)]]


def test_a_dead_holders_lease_ends_at_once():
    dispatcher = leasing_for_ticks(100)
    assert dispatcher.advance({Seat().process}) == []
    assert dispatcher.advance({HOLDER.process}) == [("task", TOKEN)]


def test_a_step_of_unknown_outcome_keeps_its_token_for_a_late_report_and_takes_no_slot():
    dispatcher = leasing_for_ticks(0, live=False)
    assert (dispatcher.advance({HOLDER.process}), dispatcher.renew([TOKEN]), dispatcher.busy) == ([], [], 0)
    assert dispatcher.follow(task_with()) == {TOKEN}
    assert dispatcher.renew([TOKEN]) == [TOKEN]
