"""Lessons from failed tasks, stored by reflection and read by the planner."""

from planloop_contracts import endpoints
from planloop_contracts.endpoints import Record, RecordQuery
from planloop_contracts.files import digest_of
from planloop_contracts.jobs import Lesson
from planloop_runtime.bus.connection import Bus

_KIND = "lesson"


async def store_lesson(bus: Bus, project: str, goal: str, cause: str, advice: str) -> Lesson:
    """One goal has one lesson; a later failure makes its next version."""
    key = digest_of(" ".join(goal.lower().split()).encode())[:16]
    record = Record(kind=_KIND, project=project, key=key, text=goal, body={"cause": cause, "advice": advice})
    stored = await bus.request(endpoints.PUT_RECORD, record)
    return Lesson(key=key, version=stored.version, cause=cause, advice=advice)


async def recall_lessons(bus: Bus, project: str, goal: str, limit: int = 2) -> list[str]:
    """The advice from goals in this project that share most of this one's words."""
    found = await bus.request(
        endpoints.SEARCH_RECORDS, RecordQuery(kind=_KIND, project=project, text=goal, limit=limit)
    )
    return [str(record.body["advice"]) for record in found.records]
