"""The search model: it installs itself at its first use, and runs on ONNX Runtime in the process that needs it."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from planloop_catalog.hardware import usable_cores
from planloop_catalog.install import install
from planloop_catalog.models import SEARCH_MODEL
from planloop_runtime.settings import Settings

log = logging.getLogger(__name__)
Vectors = NDArray[np.float32]
DIMENSIONS = 384
_MAX_TOKENS = 160
_COMMON_TOKENS = 1000
_MAX_CHARACTERS = 2000
_WAIT_SECONDS = 45
_RETRY_SECONDS = 600
_loads: dict[Path, tuple[float, "Future[Embedder | None]"]] = {}


class Embedder:
    def __init__(self, path: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        # One text on each core is faster than every text on all cores.
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_str(self._session.get_modelmeta().custom_metadata_map["tokenizer"])
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._cores = ThreadPoolExecutor(usable_cores(), "embedding")

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of length 1 for each text, from its start."""
        return np.array(list(self._cores.map(self._vector, texts)), np.float32).reshape(-1, DIMENSIONS)

    def is_common(self, word: str) -> bool:
        """Whether it is among the commonest words of any language, which come first in the model's vocabulary."""
        ids = self._tokenizer.encode(word, add_special_tokens=False).ids
        return len(ids) == 1 and ids[0] < _COMMON_TOKENS and not word.isdigit()

    def _vector(self, text: str) -> Vectors:
        ids = self._tokenizer.encode(text[:_MAX_CHARACTERS].encode(errors="replace").decode()).ids
        vector: Vectors = self._session.run(None, {"ids": np.array([ids], np.int64)})[0]
        return vector / np.linalg.norm(vector)


async def load_embedder(settings: Settings, wait_seconds: float = _WAIT_SECONDS) -> Embedder | None:
    """None if the setting is off, the model cannot be had, or its download is slow. That goes on in the background."""
    path = SEARCH_MODEL.path(settings.cache)
    if not settings.search_by_meaning or (SEARCH_MODEL.download_gb > settings.install_unasked_gb and not path.exists()):
        return None
    began, load = _loads.get(path, (0.0, None))
    has_failed = load and load.done() and load.result() is None
    if load is None or (has_failed and (path.exists() or time.monotonic() > began + _RETRY_SECONDS)):
        began, load = _loads[path] = time.monotonic(), Future()
        load.set_running_or_notify_cancel()
        # A daemon, so that a download does not hold up a service that is stopping.
        threading.Thread(target=_load, args=(settings.cache, load), daemon=True).start()
    patience = None if path.exists() else max(began + wait_seconds - time.monotonic(), 0)
    await asyncio.wait([asyncio.wrap_future(load)], timeout=patience)
    return load.result() if load.done() else None


def _load(cache: Path, load: "Future[Embedder | None]") -> None:
    try:
        load.set_result(Embedder(install((SEARCH_MODEL,), cache).path(cache)))
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        log.warning("search goes by words only, since %s cannot be used: %s", SEARCH_MODEL.name, error)
        load.set_result(None)
