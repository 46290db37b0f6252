"""Runs synchronous code on a thread, while all that it waits for runs in the step's own task."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

Result = TypeVar("Result")
Wait = Callable[[Callable[[], Awaitable[Any]]], Any]
_GONE = object()


class _Abandoned(BaseException):
    """Not an Exception, which smolagents would show to the model, and go on."""


async def on_thread(work: Callable[[Wait], Result]) -> Result:
    """So an error in what it waits for, a cancel and a timeout all end the step at once, and the thread after it."""
    loop = asyncio.get_running_loop()
    wanted: asyncio.Queue[Callable[[], Awaitable[Any]] | None] = asyncio.Queue()
    answers: SimpleQueue[Any] = SimpleQueue()
    outcome: Future[Result] = Future()

    def wait(action: Callable[[], Awaitable[Any]]) -> Any:
        loop.call_soon_threadsafe(wanted.put_nowait, action)
        if (answer := answers.get()) is _GONE:
            raise _Abandoned
        return answer

    def run() -> None:
        try:
            outcome.set_result(work(wait))
        except _Abandoned:
            return
        except Exception as error:
            outcome.set_exception(error)
        loop.call_soon_threadsafe(wanted.put_nowait, None)

    Thread(target=run, daemon=True).start()
    try:
        while action := await wanted.get():
            answers.put(await action())
        return outcome.result()
    finally:
        answers.put(_GONE)
