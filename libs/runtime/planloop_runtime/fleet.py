"""Who is alive, by their heartbeats."""

import asyncio
from collections.abc import Callable

from nats.aio.msg import Msg

from planloop_contracts import subjects
from planloop_contracts.fleet import Heartbeat, RollCall
from planloop_runtime.bus.connection import Bus
from planloop_runtime.seat import process_of, replaced_by

BEAT_SECONDS = 2.0
_MISSED_BEATS = 3


class Fleet:
    """Ages by this process's own beats, so a machine that slept forgets nobody."""

    def __init__(self) -> None:
        self.members: dict[str, Heartbeat] = {}
        self.listeners: list[Callable[[], None]] = []
        self._silent_beats: dict[str, int] = {}

    async def hear(self, heartbeat: Heartbeat) -> None:
        if heartbeat.leaving:
            self.forget(heartbeat.id)
            return
        self._silent_beats[heartbeat.id] = 0
        if self.members.get(heartbeat.id) != heartbeat:
            self.members[heartbeat.id] = heartbeat
            for dead in [member for member in self.members if process_of(member) in replaced_by(heartbeat.id)]:
                self.forget(dead)
            self._changed()

    def known_dead(self) -> set[str]:
        """The processes that others have replaced."""
        return {process for member in self.members for process in replaced_by(member)}

    def age(self) -> None:
        for member in list(self.members):
            self._silent_beats[member] += 1
            if self._silent_beats[member] > _MISSED_BEATS:
                self.forget(member)

    def forget(self, member: str) -> None:
        if self.members.pop(member, None):
            del self._silent_beats[member]
            self._changed()

    def _changed(self) -> None:
        for listener in self.listeners:
            listener()


async def roll_call(bus: Bus, seconds: float) -> list[Heartbeat]:
    """Everyone who answers within that time."""
    fleet = Fleet()

    async def hear(message: Msg) -> None:
        await fleet.hear(Heartbeat.model_validate_json(await bus.read(message, keep=True)))

    subscription = await bus.client.subscribe(subjects.HEARTBEAT, cb=hear)
    await bus.publish(subjects.ROLL_CALL, RollCall())
    await asyncio.sleep(seconds)
    await subscription.unsubscribe()
    return list(fleet.members.values())
