"""A report frees a slot, which gets its next job in the same commit."""

import pytest

from planloop_contracts import commands, subjects
from planloop_contracts.jobs import Checked, Handover, JobId, Report, Vacancy
from planloop_ledger.engine import handovers
from planloop_ledger.engine.batch import Batch
from planloop_ledger.engine.dispatcher import TICK_SECONDS, Dispatcher
from tests.support.core import World, output, step

QUEUE = subjects.step_queue("pool", False)


class Ledger(World):
    def __init__(self):
        super().__init__()
        self.dispatcher = Dispatcher(10)

    def follow(self):
        for state in self.states.values():
            self.dispatcher.follow(state)

    async def take(self, *sent):
        self.follow()
        receipts = await handovers.take(list(sent), Batch(None, self.states, set(), self.context), self.dispatcher)
        return await receipts


@pytest.fixture
def ledger():
    return Ledger()


def ending(job, token, next_token, outcome=None):
    report = Report(job=job, token=token, seconds=1, outcome=outcome or output())
    return Handover(report=report, vacancy=Vacancy(token=next_token, queues=(QUEUE,), node="here"))


def done(attempt, next_token="next", outcome=None):
    return ending(attempt.job, attempt.claim.token, next_token, outcome)


async def test_a_report_that_comes_again_gets_the_same_job_and_never_another(ledger):
    task = ledger.submit(step("a"), step("b", text="{{a}}"), step("c", needs=["b"]), autonomy=4)
    first = done(task.claim("a"))
    (receipt,) = await ledger.take(first)
    assert receipt.assignment.request.results["a"].text == "done"
    assert await ledger.take(first) == [receipt]

    await ledger.take(ending(receipt.assignment.job, "next", "unused").model_copy(update={"vacancy": None}))
    assert (await ledger.take(first))[0].assignment is None
    assert task.steps == {"a": "completed", "b": "completed", "c": "pending"}


async def test_no_step_is_handed_over_that_needs_approval_or_is_paused(ledger):
    asking = ledger.submit(step("a"), step("b", "send", url="http://x", needs=["a"]), autonomy=3)
    paused = ledger.submit(step("a"), autonomy=4)
    paused.command(commands.Pause)
    assert (await ledger.take(done(asking.claim("a"))))[0].assignment is None
    assert (asking.steps["b"], paused.steps["a"]) == ("waiting_approval", "pending")


async def test_the_slot_goes_by_priority_and_not_to_the_task_that_had_it(ledger):
    attempt = ledger.submit(step("a"), step("b"), autonomy=4).claim("a")
    urgent = ledger.submit(step("x"), autonomy=4, priority=1)
    assert (await ledger.take(done(attempt)))[0].assignment.job == JobId(urgent.id, "step", "x")


async def test_a_persons_new_task_goes_before_its_equals(ledger):
    attempt = ledger.submit(step("a"), step("b"), autonomy=4).claim("a")
    ledger.follow()
    ledger.dispatcher.serve_first((new := ledger.submit(step("x"), autonomy=4)).state)
    assert (await ledger.take(done(attempt)))[0].assignment.job.task_id == new.id


@pytest.mark.parametrize(("seconds", "taken"), [(0, False), (1.5, True)])
async def test_a_job_on_offer_is_left_to_others_unless_it_lingers(ledger, seconds, taken):
    attempt = ledger.submit(step("a"), step("b"), autonomy=4).claim("a")
    ledger.follow()
    assert [job.step_id for job, _ in ledger.dispatcher.offers(ledger.context)] == ["b"]
    for _ in range(int(seconds / TICK_SECONDS)):
        ledger.dispatcher.advance(())
    assert bool((await ledger.take(done(attempt)))[0].assignment) == taken


async def test_a_bad_report_is_refused_alone(ledger):
    bad, good = (ledger.submit(step("a"), autonomy=4) for _ in range(2))
    refused, taken = await ledger.take(done(bad.claim("a"), "one", Checked()), done(good.claim("a"), "two"))
    assert (refused.refusal.code, taken.refusal, good.status) == ("bad_input", None, "completed")


async def test_a_job_that_is_claimed_and_cancelled_in_one_batch_is_not_handed_out(ledger):
    task = ledger.submit(step("a"), step("b", needs=["a"]), autonomy=4)
    report = done(task.claim("a"))
    ledger.follow()
    receipts = await handovers.take([report], Batch(None, ledger.states, set(), ledger.context), ledger.dispatcher)
    assert "next" in ledger.states[task.id].claims
    task.command(commands.Cancel)
    assert (await receipts)[0].assignment is None
