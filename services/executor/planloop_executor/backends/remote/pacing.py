"""Keeps to the waits that a server asks for with Retry-After."""

import asyncio
import math
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

import httpx

from planloop_contracts.base import PlanloopError

LONGEST_WAIT_SECONDS = 20
"""A call waits this long before a try. Past that it fails, so that another executor can take it."""
LONGEST_REST_SECONDS = 600


class Pacing:
    def __init__(self) -> None:
        self._not_before = 0.0
        self._reason = ""

    @property
    def resting(self) -> PlanloopError | None:
        too_long = self._not_before - time.monotonic() > LONGEST_WAIT_SECONDS
        return PlanloopError("model_unavailable", self._reason) if too_long else None

    async def wait(self) -> None:
        if error := self.resting:
            raise error
        await asyncio.sleep(max(self._not_before - time.monotonic(), 0))

    def defer(self, headers: httpx.Headers, error: PlanloopError) -> bool:
        """Holds back every call to the server, if the headers name a wait."""
        seconds = _asked_wait(headers)
        if seconds is None or math.isnan(seconds):
            return False
        seconds = min(seconds, LONGEST_REST_SECONDS)
        if (until := time.monotonic() + seconds) > self._not_before:
            self._not_before = until
            self._reason = f"{error.message}: at its request, it gets no calls for {seconds:.0f} s"
        return True


def _asked_wait(headers: httpx.Headers) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            return float(headers.get(name, "")) / per_second
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return mktime_tz(date) - time.time()
    return None
