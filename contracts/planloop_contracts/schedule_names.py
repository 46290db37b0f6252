"""The names of all schedules, the damaged ones too, which can only be removed or replaced."""

from planloop_contracts.base import Message
from planloop_contracts.endpoints import Endpoint, Nothing


class Names(Message):
    names: list[str]


SCHEDULE_NAMES = Endpoint("query.schedule_names", Nothing, Names)
