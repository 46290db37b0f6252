"""Both ends of the process that holds the model.

genai keeps the GIL while it loads a model or reads a prompt, which in the executor would silence its heartbeats.
"""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from planloop_catalog.qnn.folder import OnnxFolder
from planloop_catalog.qnn.runtime import MEMORY_REMEDY, cause_of, memory_failure
from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.inference import Completion, Generation

_POLL_SECONDS = 0.05
# A pass that outlasts a cancel by this long is ended with its process, at the price of loading the model again.
_PATIENCE_SECONDS = 5.0
_CANCEL = "cancel"


class ModelProcess:
    """`kill` is for any thread. The rest blocks, and is for one thread at a time."""

    def __init__(self, folder: OnnxFolder, context_tokens: int) -> None:
        self._name = folder.path.name
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, folder, context_tokens), daemon=True)
        self._process.start()
        far_end.close()
        self._killed = False

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.is_alive()

    def wait_until_loaded(self) -> None:
        self._receive()

    def reply(self, generation: Generation, send: Callable[[str], None], cancel: threading.Event) -> Completion | None:
        """None if it was cancelled."""
        self._send(generation)
        deadline = None
        while deadline is None or time.monotonic() < deadline:
            if deadline is None and cancel.is_set():
                self._send(_CANCEL)
                deadline = time.monotonic() + _PATIENCE_SECONDS
            if self._has_news():
                if not isinstance(message := self._receive(), str):
                    return message
                send(message)
        self.kill()
        return None

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.join()
        self._pipe.close()

    def _send(self, message: Generation | str) -> None:
        with suppress(OSError):  # The next `_receive` says why.
            self._pipe.send(message)

    def _has_news(self) -> bool:
        try:
            return self._pipe.poll(_POLL_SECONDS)
        except OSError:  # How Windows says that the far end is gone.
            return True

    def _receive(self) -> str | Completion | None:
        try:
            message: str | Completion | Problem | None = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            cause = f"ended with status {self._process.exitcode}. If memory ran out, {MEMORY_REMEDY}"
            message = Problem(
                code="model_unavailable",
                message=f"the process that runs {self._name} {'was stopped' if self._killed else cause}",
            )
        if isinstance(message, Problem):
            raise PlanloopError(message.code, message.message)
        return message


def _serve(pipe: Any, folder: OnnxFolder, context_tokens: int) -> None:
    """Answers the load, and each generation after its text, with one message that is not text."""
    # The executor hears Ctrl-C too, and ends this process. If the executor dies, the pipe closes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        try:
            from planloop_executor.backends.qnn.model import LoadedModel

            model = LoadedModel(folder, context_tokens)
        except Exception as error:
            pipe.send(_problem(folder, error))
            return
        pipe.send(None)
        while True:
            if (request := pipe.recv()) == _CANCEL:  # It may come after the reply has ended.
                continue
            try:
                for piece in model.reply(request):
                    if piece:
                        pipe.send(piece)
                    if isinstance(piece, str) and pipe.poll():
                        pipe.send(None)
                        break
            except Exception as error:
                pipe.send(_problem(folder, error))


def _problem(folder: OnnxFolder, error: Exception) -> Problem:
    if known := error if isinstance(error, PlanloopError) else memory_failure(folder, error):
        return known.problem
    message = f"{folder.path.name} failed ({cause_of(error)}): see the executor's log, and run `planloop doctor`"
    return PlanloopError("model_error", message).problem
