"""The ledger's records, as services and the SDK use them."""

from collections.abc import Callable
from typing import Any

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Record, RecordQuery, Use
from planloop_runtime.bus.connection import Bus

EVERY_PROJECT = ""
"""The project of records that belong to none."""
ALL = 100_000


class Records:
    def __init__(self, bus: Bus, seconds: float | None = None) -> None:
        self._bus = bus
        self._seconds = seconds

    async def put(self, record: Record) -> Record:
        return await self._bus.request(endpoints.PUT_RECORD, record, self._seconds)

    async def note_use(self, use: Use) -> None:
        await self._bus.request(endpoints.NOTE_USE, use, self._seconds)

    async def find(self, *kinds: str, **conditions: Any) -> list[Record]:
        """`conditions` are the fields of a RecordQuery."""
        query = RecordQuery(kinds=list(kinds), **conditions)
        return (await self._bus.request(endpoints.FIND_RECORDS, query, self._seconds)).records

    async def get(self, kind: str, project: str, key: str) -> Record | None:
        return next(iter(await self.find(kind, project=project, key=key)), None)

    async def delete(self, *kinds: str, **conditions: Any) -> int:
        query = RecordQuery(kinds=list(kinds), **conditions)
        return (await self._bus.request(endpoints.DELETE_RECORDS, query, self._seconds)).count

    async def change(
        self, kind: str, project: str, key: str, revise: Callable[[Record | None], Record | None]
    ) -> Record | None:
        """Stores what `revise` makes of the record, unless that is None. It starts over if another writer was first."""
        while True:
            old = await self.get(kind, project, key)
            if (new := revise(old)) is None:
                return old
            try:
                return await self.put(new.model_copy(update={"version": old.version + 1 if old else 1}))
            except PlanloopError as error:
                if error.code != "stale_record":
                    raise
