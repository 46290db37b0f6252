"""Schedules after a wrong clock, and on a node that is not there."""

from datetime import timedelta

from planloop_contracts.triggers import PUT_TRIGGER, PutTrigger
from tests.support.running import eventually, goal_with, step


async def test_a_schedule_goes_on_after_a_clock_that_was_ahead_and_one_of_an_absent_node_says_so(client, tmp_path):
    await client.plans.save("ticking", goal_with(step("a", "echo", text="tick")).plan)
    made = await client.plans.schedule("ticking", "0 0 1 1 *", "UTC", tmp_path, autonomy=4)
    ahead = made.model_copy(update={"cron": "* * * * * *", "since": made.since + timedelta(days=900)})
    away = made.model_copy(update={"name": "away", "folder": made.folder.model_copy(update={"node": "attic"})})
    try:
        for schedule in (ahead, away):
            await client._link.ask(PUT_TRIGGER, PutTrigger(trigger=schedule))
        problems = {schedule.name: schedule.last_error for schedule in await client.plans.schedules()}
        assert problems["ticking"] is None and "node attic, where no host is running" in problems["away"]
        (run, *_) = await eventually(lambda: client.tasks(project=str(tmp_path)))
        assert (await client.wait(run.id)).answer == "tick"
    finally:
        for name in ("ticking", "away"):
            await client.plans.unschedule(name)
