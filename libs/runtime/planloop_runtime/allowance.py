"""A time limit that counts only the time in which this process was awake and not waiting its turn."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self

_STEP_SECONDS = 0.1
_LONGEST_STEP_SECONDS = 1.0


class Allowance:
    """Used as `asyncio.timeout` is. A laptop that sleeps for an hour spends one second of it."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self.spent = 0.0
        self._pauses = 0
        self._loop = asyncio.get_running_loop()
        self._counted_to = self._loop.time()
        self._timeout = asyncio.timeout(None)

    @property
    def expired(self) -> bool:
        return self._timeout.expired()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._count()
        self._pauses += 1
        try:
            yield
        finally:
            self._count()
            self._pauses -= 1

    def restart(self) -> None:
        self._count()
        self.spent = 0.0

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self._timer = self._loop.call_later(_STEP_SECONDS, self._tick)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._timer.cancel()
        self._count()
        await self._timeout.__aexit__(kind, error, traceback)

    def _count(self) -> None:
        now = self._loop.time()
        if not self._pauses:
            self.spent += min(now - self._counted_to, _LONGEST_STEP_SECONDS)
        self._counted_to = now

    def _tick(self) -> None:
        self._count()
        if self.seconds is not None and self.spent >= self.seconds:
            self._timeout.reschedule(self._loop.time())
        else:
            self._timer = self._loop.call_later(_STEP_SECONDS, self._tick)
