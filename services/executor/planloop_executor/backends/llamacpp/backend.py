"""The llamacpp backend: the event loop's side of a model that is fetched, loaded and run in other threads."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from planloop_contracts.base import PlanloopError
from planloop_contracts.fleet import ModelStatus
from planloop_contracts.inference import Completion, Generation
from planloop_executor.backends.describe import describe_model
from planloop_executor.backends.llamacpp.source import ModelSource
from planloop_executor.backends.llamacpp.spinning import shorten_spinning
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings

if TYPE_CHECKING:
    from planloop_executor.backends.llamacpp.model import LoadedModel

log = logging.getLogger(__name__)

DEFAULT_CONTEXT_TOKENS = 8192
RETRY_SECONDS = 15


@dataclass(frozen=True)
class _Failure:
    """A load that failed. It stands until the file changes, or until its time is up."""

    error: PlanloopError
    file_version: tuple[int, int] | None
    until: float


class LlamaCppBackend:
    slots = 1

    def __init__(self, config: ExecutorConfig, settings: Settings) -> None:
        self._config = config
        self._context_tokens = config.context_tokens or DEFAULT_CONTEXT_TOKENS
        self._prefix_folder = settings.cache / "prefixes"
        self._source = ModelSource(config.model, settings)
        self._loading: Future[LoadedModel] | None = None
        self._model: LoadedModel | None = None
        self._activity: str | None = None
        self._failure: _Failure | None = None
        self._worker = ThreadPoolExecutor(1, "llamacpp")
        self._cancels: set[threading.Event] = set()
        self._problem = self._find_problem()

    def status(self) -> ModelStatus:
        model = self._model
        context_tokens = model.context_tokens if model else self._context_tokens
        return ModelStatus(
            models=[describe_model(self._config, self._source.name, context_tokens)],
            loaded=[model.name] if model else [],
            activity=self._activity,
            problem=self._problem.message if self._problem else None,
        )

    async def refresh(self) -> None:
        self._problem = None if self._model else self._find_problem()

    async def prepare(self, model: str) -> None:
        """There is one model, so any name that was announced for it will do."""
        await self._loaded()

    async def generate(self, model: str, generation: Generation) -> AsyncGenerator[str | Completion]:
        loaded = await self._loaded()
        loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        cancel = threading.Event()

        def send(piece: str | None) -> None:
            if piece != "" and not cancel.is_set():
                loop.call_soon_threadsafe(pieces.put_nowait, piece)

        self._cancels.add(cancel)
        reply = asyncio.wrap_future(self._worker.submit(loaded.reply, generation, send, cancel))
        reply.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                yield piece
            if cancel.is_set():
                raise PlanloopError("model_unavailable", "the llamacpp executor is stopping")
            yield await reply
        finally:
            cancel.set()
            self._cancels.discard(cancel)
            if not reply.cancel():
                reply.exception()  # Seen, so that asyncio does not log it.

    async def release(self, model: str) -> None:
        """Its one model stays loaded."""

    async def close(self) -> None:
        for cancel in self._cancels:
            cancel.set()
        model, self._model, self._loading = self._model, None, None
        if model:
            await asyncio.wrap_future(self._worker.submit(model.close))
        self._worker.shutdown(wait=False)

    async def _loaded(self) -> "LoadedModel":
        if self._loading is None or (self._loading.done() and self._model is None):
            self._failure = None
            await self.refresh()
            if self._problem:
                raise self._problem
            self._loading = Future()
            # A running future cannot be cancelled, so the work outlives any one caller.
            self._loading.set_running_or_notify_cancel()
            # A daemon, so that a download does not hold up the process's exit. It resumes at the next start.
            threading.Thread(target=self._load, args=(self._loading,), name="llamacpp-load", daemon=True).start()
        return await asyncio.wrap_future(self._loading)

    def _load(self, outcome: "Future[LoadedModel]") -> None:
        try:
            self._model = self._fetch_and_load()
        except Exception as cause:
            error = self._explain(cause)
            until = float("inf") if error.code == "bad_model" else time.monotonic() + RETRY_SECONDS
            self._failure = _Failure(error, self._source.version(), until)
            self._problem, self._activity = error, None
            outcome.set_exception(error)
        else:
            self._activity = None
            outcome.set_result(self._model)

    def _fetch_and_load(self) -> "LoadedModel":
        shorten_spinning()
        source = self._source
        source.fetch(self._report)
        self._report(f"loading {source.name}")
        from planloop_executor.backends.llamacpp.model import LoadedModel

        return LoadedModel(source.name, source.path, self._context_tokens, self._prefix_folder)

    def _report(self, activity: str) -> None:
        self._activity = activity

    def _explain(self, cause: Exception) -> PlanloopError:
        if isinstance(cause, PlanloopError):
            return self._source.unusable(cause.message) if cause.code == "bad_model" else cause
        log.error("could not load %s", self._source.name, exc_info=cause)
        return PlanloopError("model_error", f"could not load {self._source.name} ({cause}): see the executor's log")

    def _find_problem(self) -> PlanloopError | None:
        try:
            self._source.check()
        except PlanloopError as error:
            return error
        failure = self._failure
        if failure and failure.file_version == self._source.version() and time.monotonic() < failure.until:
            return failure.error
        return None
