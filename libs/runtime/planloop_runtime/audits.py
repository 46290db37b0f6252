"""Audits are records: whoever wants one stores it, and reflection carries it out."""

from datetime import UTC, datetime

from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import Record
from planloop_contracts.improvement import Audit, Trial
from planloop_runtime.records import ALL, EVERY_PROJECT, Records

_AUDIT, _TRIAL = "audit", "trial"


class AuditStore:
    def __init__(self, records: Records) -> None:
        self._records = records

    async def open(self, audit: Audit) -> None:
        await self._records.change(_AUDIT, EVERY_PROJECT, audit.id, lambda old: None if old else _record(audit))

    async def close(self, audit_id: str, verdict: str, promoted: bool = False) -> None:
        def closed(old: Record | None) -> Record | None:
            if old is None or (audit := Audit.model_validate(old.body)).ended_at:
                return None
            ending = {"ended_at": datetime.now(UTC), "verdict": verdict, "promoted": promoted}
            return _record(audit.model_copy(update=ending))

        await self._records.change(_AUDIT, EVERY_PROJECT, audit_id, closed)

    async def add(self, audit_id: str, trial: Trial) -> None:
        """A trial quotes its task, so it is a record of its own, which is deleted with that task."""
        key, body = f"{audit_id}/{trial.task_id}", trial.model_dump(mode="json")
        await self._records.put(
            Record(kind=_TRIAL, project=EVERY_PROJECT, key=key, text="", body=body, task_id=trial.task_id)
        )

    async def get(self, audit_id: str) -> Audit:
        if (record := await self._records.get(_AUDIT, EVERY_PROJECT, audit_id)) is None:
            raise PlanloopError("not_found", f"there is no audit {audit_id}; see `planloop audit list`")
        trials = await self._records.find(_TRIAL, project=EVERY_PROJECT, key_prefix=f"{audit_id}/", limit=ALL)
        return Audit.model_validate({**record.body, "trials": [trial.body for trial in reversed(trials)]})

    async def latest(self, limit: int) -> list[Audit]:
        """Without their trials."""
        audits = [Audit.model_validate(record.body) for record in await self._records.find(_AUDIT, limit=limit)]
        return sorted(audits, key=lambda audit: audit.started_at, reverse=True)


def _record(audit: Audit) -> Record:
    return Record(kind=_AUDIT, project=EVERY_PROJECT, key=audit.id, text="", body=audit.model_dump(mode="json"))
