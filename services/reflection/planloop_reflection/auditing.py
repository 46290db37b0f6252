"""Carries out audits, one at a time: those that were asked for, and those of the schedule."""

import asyncio
import logging
import random
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.endpoints import ListQuery, Nothing
from planloop_contracts.improvement import AUDIT_REQUESTED, Audit
from planloop_contracts.task import Status
from planloop_memory.versions import VersionStore
from planloop_reflection.replays import has_used, remove_replays, try_again
from planloop_reflection.story import Story, read_family
from planloop_runtime.audits import AuditStore
from planloop_runtime.records import Records
from planloop_runtime.service import Service

log = logging.getLogger(__name__)
_LOOK_SECONDS = 20
_LATE = timedelta(minutes=2)
_RECENT_TASKS = 500
_RECENT_AUDITS = 100
_SPARE_TRIES = 10


class Auditor:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._bus = service.bus
        self._settings = service.settings
        self._audits = AuditStore(Records(service.bus))
        self._asked = asyncio.Event()
        service.subscribe(AUDIT_REQUESTED, Nothing, self._wake)

    async def audit_forever(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._asked.wait(), _LOOK_SECONDS)
            self._asked.clear()
            if scheduled := due_audit(
                self._settings.audit_cron, self._settings.audit_sample, datetime.now().astimezone()
            ):
                await self._audits.open(scheduled)
            for audit in reversed(await self._audits.latest(_RECENT_AUDITS)):
                if audit.ended_at is None and self._service.is_first_replica:
                    await self._carry_out(audit)

    async def _wake(self, _: Nothing) -> None:
        self._asked.set()

    async def _carry_out(self, audit: Audit) -> None:
        skipped: list[str] = []
        async for family in self._sample(audit):
            audit = await self._audits.get(audit.id)
            judged = sum(trial.change != "inconclusive" for trial in audit.trials)
            in_vain = len(skipped) + len(audit.trials) - judged
            if audit.ended_at or judged >= audit.sample or in_vain >= audit.sample + _SPARE_TRIES:
                break
            if all(trial.task_id != family[0].task.id for trial in audit.trials):
                try:
                    await self._audits.add(audit.id, await try_again(self._bus, audit, family))
                except PlanloopError as error:
                    log.info("audit %s passes over task %s: %s", audit.id, family[0].task.id, error)
                    skipped.append(error.code)
        await remove_replays(self._bus, audit)
        audit = await self._audits.get(audit.id)
        verdict, promoted = conclude(audit, len(skipped))
        if promoted and audit.candidate and not audit.ended_at:
            await VersionStore(Records(self._bus)).promote(*audit.candidate)
        await self._audits.close(audit.id, verdict, promoted)

    async def _sample(self, audit: Audit) -> AsyncIterator[list[Story]]:
        """Recent tasks with different goals, by chance. Those that called no model come last."""
        recent = await self._bus.request(endpoints.LIST_TASKS, ListQuery(project=audit.project, limit=_RECENT_TASKS))
        finished = [
            task
            for task in reversed(recent.tasks)
            if task.status in (Status.COMPLETED, Status.FAILED)
            and not task.parent
            and task.created_at < audit.started_at
        ]
        random.Random(audit.id).shuffle(finished)
        seen: set[tuple[str, str]] = set()
        spare: list[list[Story]] = []
        for task in finished:
            if (task.project, task.goal) in seen:
                continue
            try:
                family = await read_family(self._bus, task.id)
            except PlanloopError:
                continue
            if has_used(family, audit.candidate[0]) if audit.candidate else family[0].task.usage.tokens:
                seen.add((task.project, family[0].goal))
                yield family
            elif not audit.candidate and len(spare) < audit.sample:
                spare.append(family)
        for family in spare:
            yield family


def due_audit(cron: str, sample: int, now: datetime) -> Audit | None:
    """One that was missed is not made up for: the stack has then just started for a person's goal."""
    from cronsim import CronSim

    if cron == "off" or (due := next(CronSim(cron, now - _LATE))) > now:
        return None
    return Audit(id=f"{due.astimezone(UTC):%Y%m%d-%H%M}", requested_by="schedule", started_at=now, sample=sample)


def conclude(audit: Audit, skipped: int) -> tuple[str, bool]:
    """The verdict, and whether the candidate has earned its promotion."""
    changes = Counter(trial.change for trial in audit.trials)
    summary = f"{changes['better']} better, {changes['same']} the same, {changes['worse']} worse"
    if changes["inconclusive"]:
        summary += f", {changes['inconclusive']} inconclusive"
    if not audit.trials:
        summary = f"no finished task that used {audit.candidate[0]}" if audit.candidate else "no finished task"
        summary += " could be replayed"
    if skipped:
        summary += f"; {skipped} passed over (see `planloop logs reflection`)"
    if audit.candidate is None:
        return summary, False
    promoted = bool(changes["better"] or changes["same"]) and not changes["worse"]
    return f"{'promoted' if promoted else 'not promoted'}: {summary}", promoted
