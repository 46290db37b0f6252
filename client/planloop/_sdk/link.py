"""A client's line to the ledger."""

import getpass
import sys
from contextlib import suppress
from typing import TYPE_CHECKING
from uuid import uuid4

from planloop_contracts import endpoints
from planloop_contracts.endpoints import Answer, Endpoint, Question, TaskQuery
from planloop_contracts.sizes import check_sizes
from planloop_contracts.task import Task
from planloop_runtime.blobs import Blobs
from planloop_runtime.bus.connection import Bus
from planloop_runtime.settings import Settings

if TYPE_CHECKING:
    from planloop_contracts.events import Fact


def new_id() -> str:
    return uuid4().hex[:12]


class Link:
    def __init__(self, bus: Bus, settings: Settings) -> None:
        self.bus = bus
        self.settings = settings
        self.blobs = Blobs(bus, settings.request_seconds)
        self.actor = settings.node
        with suppress(KeyError, OSError):
            self.actor = f"{getpass.getuser()}@{settings.node}"

    async def ask(self, endpoint: Endpoint[Question, Answer], question: Question) -> Answer:
        check_sizes(question)
        return await self.bus.request(endpoint, question, self.settings.request_seconds, _callers_span())

    async def task(self, task_id: str, at: int | None = None, after: int | None = None) -> Task:
        return await self.ask(endpoints.GET_TASK, TaskQuery(task_id=task_id, at=at, after=after))

    async def facts(self, task_id: str, at: int | None = None, after: int | None = None) -> list["Fact"]:
        from planloop_contracts.events import GET_FACTS

        return (await self.ask(GET_FACTS, TaskQuery(task_id=task_id, at=at, after=after))).facts

    def command(self, task_id: str) -> dict[str, str]:
        """The fields that every command has."""
        return {"id": new_id(), "task_id": task_id, "actor": self.actor}


def _callers_span() -> str | None:
    """A program that traces has imported OpenTelemetry, and any other is spared that import."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    from planloop_runtime.telemetry import current_traceparent

    return current_traceparent()
