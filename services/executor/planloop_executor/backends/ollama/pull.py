"""Has Ollama download a model: once, however many calls wait for it."""

import asyncio
import math
import time

import httpx

from planloop_contracts.base import Message, PlanloopError
from planloop_executor.backends.remote.reply import json_lines
from planloop_executor.backends.remote.server import Server

RETRY_SECONDS = 15
SILENCE_SECONDS = 600
"""Ollama says nothing while it checks a large file."""


class _Line(Message):
    status: str = ""
    digest: str | None = None
    total: int = 0
    completed: int = 0
    error: str | None = None


class Puller:
    def __init__(self, server: Server, unasked_bytes: float) -> None:
        self.activity: str | None = None
        self.awaits_leave = 0
        """The size of a download that was stopped for being large. Only a call that may fetch as much resumes it."""
        self._unasked_bytes = unasked_bytes
        self._server = server
        self._task: asyncio.Task[None] | None = None
        self._failure: PlanloopError | None = None
        self._retry_at = 0.0

    @property
    def failure(self) -> PlanloopError | None:
        return self._failure if time.monotonic() < self._retry_at else None

    async def pull(self, model: str) -> None:
        """The download outlives a caller that is cancelled."""
        if not self.failure:
            if self._task is None or self._task.done():
                if self.awaits_leave:
                    self._unasked_bytes = math.inf
                self._task = asyncio.create_task(self._attempt(model))
            await asyncio.shield(self._task)
        if failure := self.failure:
            raise PlanloopError(failure.code, failure.message)
        if self.awaits_leave > self._unasked_bytes:
            raise PlanloopError("model_unavailable", f"{model} turned out to be a large download")

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _attempt(self, model: str) -> None:
        self.activity = f"pulling {model}"
        try:
            await self._download(model)
            self._failure = None
        except TimeoutError:
            self._failure = self._server.failure("model_unavailable", f"stalled while pulling {model}")
        except httpx.HTTPError as error:
            self._failure = self._server.unreachable(error)
        except PlanloopError as error:
            self._failure = error
        finally:
            self.activity, self._retry_at = None, time.monotonic() + RETRY_SECONDS

    async def _download(self, model: str) -> None:
        layers: dict[str, _Line] = {}
        async with (
            asyncio.timeout(SILENCE_SECONDS) as silence,
            self._server.stream("api/pull", {"model": model}) as response,
        ):
            async for document in json_lines(response):
                silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
                line = self._server.parse(_Line, document)
                if line.error:
                    remedy = "check the executor's `model`, and that Ollama has a network and free disk space"
                    raise self._server.failure("no_model", f"cannot pull {model}", line.error, remedy)
                if line.status == "success":
                    return
                if line.digest and line.total:
                    layers[line.digest] = line
                    total = sum(layer.total for layer in layers.values())
                    # Ollama tells a model's size only once it has begun.
                    if total > self._unasked_bytes:
                        self.awaits_leave = total
                        return
                    percent = 100 * sum(layer.completed for layer in layers.values()) // total
                    self.activity = f"pulling {model}: {percent}% of {total / 1e9:.1f} GB"
        raise self._server.failure("model_unavailable", f"broke off pulling {model}")
