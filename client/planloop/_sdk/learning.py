"""The part of the client that concerns what planloop learns: ratings, memory, skills, versions, audits and metrics."""

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from planloop._sdk.link import Link
from planloop._sdk.skills import Skills
from planloop_contracts import endpoints
from planloop_contracts.commands import Rate
from planloop_contracts.task import Rating, Task

if TYPE_CHECKING:
    from planloop._sdk.audits import Audits
    from planloop._sdk.memory import Memories
    from planloop._sdk.versions import Prompts, Tools
    from planloop_contracts.improvement import Metrics, Period

_LEARNING_SECONDS = 10


class Learning:
    _link: Link

    @cached_property
    def memory(self) -> "Memories":
        from planloop._sdk.memory import Memories

        return Memories(self._link)

    @cached_property
    def skills(self) -> Skills:
        return Skills(self._link)

    @cached_property
    def audits(self) -> "Audits":
        from planloop._sdk.audits import Audits

        return Audits(self._link)

    @cached_property
    def prompts(self) -> "Prompts":
        from planloop._sdk.versions import Prompts

        return Prompts(self._link)

    @cached_property
    def tools(self) -> "Tools":
        from planloop._sdk.versions import Tools

        return Tools(self._link)

    async def rate(self, task_id: str, good: bool, correction: str | None = None) -> Task:
        """Says what you make of an ended task, and what would have been right. It waits a little for reflection."""
        from planloop_contracts.events import EvaluationEnded

        command = Rate(**self._link.command(task_id), rating=Rating(good=good, correction=correction))
        task = await self._link.ask(endpoints.RATE, command)
        rated_at = task.sequence
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEARNING_SECONDS):
                while True:
                    task = await self._link.task(task_id, after=task.sequence)
                    facts = await self._link.facts(task_id, after=rated_at)
                    if any(isinstance(fact.data, EvaluationEnded) for fact in facts):
                        break
        return task

    async def metrics(self, project: str | None = None, days: float = 30, period: "Period" = "day") -> "Metrics":
        """Of the ended tasks that began in the last `days`: in all, by period and by project."""
        from planloop_contracts.improvement import GET_METRICS, MetricsQuery

        return await self._link.ask(GET_METRICS, MetricsQuery(project=project, days=days, period=period))
