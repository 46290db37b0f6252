"""Waits for loops that mostly find nothing to do. Waking costs an idle process more than its work does."""

import asyncio
import time
from contextlib import suppress


async def next_beat(seconds: float) -> None:
    """Sleeps for about that long, until a moment at which the machine's other loops wake too."""
    await asyncio.sleep(1.5 * seconds - (time.time() + seconds / 2) % seconds)


async def news_or_timeout(news: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await news.wait()
    news.clear()
