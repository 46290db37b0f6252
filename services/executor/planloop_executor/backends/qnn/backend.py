"""The event loop's side of an ONNX model."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from planloop_catalog.qnn.folder import OnnxFolder, folder_path, read_folder
from planloop_catalog.qnn.probe import probe_provider
from planloop_catalog.qnn.runtime import require_libraries
from planloop_contracts.base import PlanloopError
from planloop_contracts.fleet import ModelStatus
from planloop_contracts.inference import Completion, Device, Generation
from planloop_executor.backends.describe import describe_model
from planloop_executor.backends.qnn.process import ModelProcess
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_CONTEXT_TOKENS = 8192
RETRY_SECONDS = 15


class QnnBackend:
    """All work on the model goes through one thread, in order, so a load outlives the call that asked for it."""

    slots = 1

    def __init__(self, config: ExecutorConfig, settings: Settings) -> None:
        assert config.model is not None
        self._config = config
        self._path = folder_path(config.model, settings.home)
        self._context_tokens = config.context_tokens or DEFAULT_CONTEXT_TOKENS
        self._worker = ThreadPoolExecutor(1, "qnn")
        self._process: ModelProcess | None = None
        self._loading = self._closed = False
        self._calls = 0
        self._listed: list[Device] | None = None
        self._device: Device | None = None
        self._problem: PlanloopError | None = None
        self._failed_files: object = None
        self._retry_at = 0.0
        """A failure stands until then, or until the folder's files change."""

    def status(self) -> ModelStatus:
        name = self._path.name
        model = describe_model(self._config, name, self._context_tokens)
        return ModelStatus(
            models=[model.model_copy(update={"device": self._device})],
            loaded=[name] if self._running() and not self._loading else [],
            activity=f"loading {name}" if self._loading else None,
            problem=self._problem.message if self._problem else None,
        )

    async def refresh(self) -> None:
        if not (self._running() or self._loading or self._calls):
            with suppress(PlanloopError):
                await asyncio.wrap_future(self._worker.submit(self._inspect))

    async def prepare(self, model: str) -> None:
        """There is one model, so any name will do."""
        await asyncio.shield(asyncio.wrap_future(self._worker.submit(self._loaded)))

    async def generate(self, model: str, generation: Generation) -> AsyncGenerator[str | Completion]:
        loop = asyncio.get_running_loop()
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        cancel = threading.Event()

        def send(piece: str) -> None:
            if not cancel.is_set():
                loop.call_soon_threadsafe(pieces.put_nowait, piece)

        reply = asyncio.wrap_future(self._worker.submit(lambda: self._loaded().reply(generation, send, cancel)))
        reply.add_done_callback(lambda _: pieces.put_nowait(None))
        self._calls += 1
        try:
            while (piece := await pieces.get()) is not None:
                yield piece
            if completion := await reply:
                yield completion
        finally:
            self._calls -= 1
            cancel.set()
            if not reply.cancel():
                reply.exception()  # Seen, so that asyncio does not log it.

    async def release(self, model: str) -> None:
        if not (self._calls or self._loading or self._closed):
            await asyncio.wrap_future(self._worker.submit(self._unload))

    async def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()
        await asyncio.wrap_future(self._worker.submit(self._unload))
        self._worker.shutdown(wait=False)

    def _running(self) -> ModelProcess | None:
        process = self._process
        return process if process and process.alive else None

    def _unload(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()

    def _loaded(self) -> ModelProcess:
        if process := self._running():
            return process
        self._unload()
        folder, files = self._inspect(), self._files()
        self._loading = True
        try:
            self._process = process = ModelProcess(folder, self._context_tokens)
            if self._closed:
                process.kill()
            process.wait_until_loaded()
        except PlanloopError as error:
            self._unload()
            self._fail(error, files)
            raise
        finally:
            self._loading = False
        log.info("%s runs on the %s", self._path.name, str(self._device).upper())
        return process

    def _inspect(self) -> OnnxFolder:
        """Raises what is known to be wrong. The device is known before a load, which fails rather than fall back."""
        if self._problem and time.monotonic() < self._retry_at and self._files() == self._failed_files:
            raise PlanloopError(self._problem.code, self._problem.message)
        try:
            require_libraries()
            folder = read_folder(self._path)
            self._device = folder.device(self._qnn_devices() if folder.qnn_graphs else [])
        except PlanloopError as error:
            self._problem = error
            raise
        self._context_tokens = min(self._config.context_tokens or DEFAULT_CONTEXT_TOKENS, folder.context_tokens)
        self._problem, self._retry_at = None, 0.0
        return folder

    def _qnn_devices(self) -> list[Device]:
        if self._listed is None:
            provider = probe_provider(try_graph=False)
            if provider.problem:
                error = PlanloopError(provider.problem.code, provider.problem.message)
                self._fail(error, self._files())
                raise error
            self._listed = provider.devices
        return self._listed or []

    def _fail(self, error: PlanloopError, files: object) -> None:
        self._problem, self._failed_files = error, files
        # On a CPU the files alone decide whether a model loads. On an NPU its driver does too.
        lasting = error.code == "bad_model" and self._device == "cpu"
        self._retry_at = float("inf") if lasting else time.monotonic() + RETRY_SECONDS

    def _files(self) -> object:
        try:
            return {(file, file.stat().st_size, file.stat().st_mtime_ns) for file in self._path.iterdir()}
        except OSError:
            return None
