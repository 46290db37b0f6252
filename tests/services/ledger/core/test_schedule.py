"""Which jobs get the free slots."""

from planloop_contracts import commands as c
from planloop_ledger.core.messages import Reconsider
from planloop_ledger.core.schedule import next_offers
from tests.support.core import World, fleet, step


def offers(world, slots, taken=0, offered=()):
    world.fleet = fleet(slots=slots)
    found = next_offers(world.states.values(), lambda _: slots - taken, offered, world.context)
    return [f"{job.task_id}.{job.step_id}" for job, _ in found]


def test_tasks_take_turns_after_those_of_higher_priority():
    world = World()
    for name, priority in [("one", 0), ("two", 0), ("urgent", 1)]:
        world.submit(step("a"), step("b", priority=1), id=name, priority=priority)
    assert offers(world, 5) == ["urgent.b", "urgent.a", "one.b", "two.b", "one.a"]


def test_each_queue_gets_one_job_per_free_slot():
    world = World()
    world.submit(step("a"), step("b"), step("c"), step("code", "python"), id="t")
    assert offers(world, 2, taken=1, offered=[("t", "step", "a")]) == ["t.b", "t.code"]


def test_paused_and_pending_tasks_get_nothing():
    world = World()
    world.submit(step("a")).command(c.Pause)
    world.has_room = False
    assert world.submit(step("a"), id="late").status == "pending"
    assert offers(world, 2) == []
    world.has_room = True
    world.send("late", Reconsider())
    assert offers(world, 2) == ["late.a"]
