"""The one thread that runs every loaded model, a pass at a time, so that models never fight over the cores."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from planloop_executor.backends.llamacpp.batch import Batch
    from planloop_executor.backends.llamacpp.reply import Call


class Worker:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "llamacpp")
        self._stepping: set[Batch] = set()
        """Those whose next pass is queued. Calls that arrive meanwhile queue between passes."""

    def add(self, batch: "Batch", call: "Call") -> None:
        self._thread.submit(self._add, batch, call)

    def run(self, action: Callable[[], None] = lambda: None) -> "Future[None]":
        """Between two passes, and after all that was asked for before."""
        return self._thread.submit(action)

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _add(self, batch: "Batch", call: "Call") -> None:
        try:
            if not call.cancel.is_set():
                batch.add(call)
        except Exception as error:
            call.send(error)
        if batch not in self._stepping:
            self._go_on(batch)

    def _step(self, batch: "Batch") -> None:
        try:
            batch.step(others_wait=len(self._stepping) > 1)
        except Exception as error:
            batch.fail(error)
        self._stepping.remove(batch)
        self._go_on(batch)

    def _go_on(self, batch: "Batch") -> None:
        if batch.busy:
            self._stepping.add(batch)
            with suppress(RuntimeError):  # The process is ending.
                self._thread.submit(self._step, batch)
