"""Loads a model with onnxruntime-genai. Only for a process of its own: the libraries hold the GIL, and can crash."""

import json
import mmap
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from planloop_catalog.hardware import usable_cores
from planloop_catalog.qnn.folder import DESCRIPTION, OnnxFolder, damaged, unusable
from planloop_contracts.base import PlanloopError

NO_CPU_FALLBACK = "session.disable_cpu_ep_fallback"
MEMORY_REMEDY = "close other programs, use a smaller model, or lower the executor's `context_tokens`"

_MODULES = ("onnxruntime", "onnxruntime_genai", "onnxruntime_qnn", "llguidance")
# A node's op_type, as protobuf writes it.
_COMPILED_NODE = b"\x22\x09EPContext"
_NO_MEMORY = re.compile(r"bad.alloc|failed to allocate|(out of|not enough|cannot allocate) memory", re.IGNORECASE)
_SOURCE_LOCATION = re.compile(r"\S+\.(cc|cpp|h):\d+ .*?\) (const )?|\[ONNXRuntimeError] : \d+ : \w+ : ")


def require_libraries() -> None:
    if missing := [module for module in _MODULES if not find_spec(module)]:
        raise PlanloopError(
            "no_model",
            f"the qnn backend needs {', '.join(missing)}: install planloop with its `qnn` extra (in a clone, "
            '`pip install ".[qnn]"`), which exists for Windows and Linux on ARM64 and x86-64',
        )


def import_libraries() -> tuple[Any, Any, Any]:
    """onnxruntime, its genai and its qnn package, with Microsoft's telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
        import onnxruntime_genai
        import onnxruntime_qnn
    except (ImportError, OSError) as error:
        raise PlanloopError(
            "no_model",
            f"the qnn libraries do not load ({error}): install planloop's `qnn` extra again, in a new environment",
        ) from None
    # Windows traces through the system, and these are the switches documented for that.
    onnxruntime.disable_telemetry_events()
    onnxruntime_genai.disable_telemetry_events()
    return onnxruntime, onnxruntime_genai, onnxruntime_qnn


def load_model(folder: OnnxFolder) -> tuple[Any, Any]:
    """genai's model and tokenizer. A graph that asks for QNN runs there, or the load fails."""
    _, genai, qnn = import_libraries()
    needed, available = sum(file.stat().st_size for file in folder.weights()), psutil.virtual_memory().available
    if needed > available:
        raise PlanloopError(
            "out_of_memory",
            f"{folder.path.name} needs at least {needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is "
            "available: close other programs, or use a smaller model",
        )
    try:
        if folder.qnn_graphs:
            genai.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
        config = genai.Config(str(folder.path))
        for overlay in _decoder_overlays(folder):
            config.overlay(json.dumps({"model": {"decoder": overlay}}))
        model = genai.Model(config)
        return model, genai.Tokenizer(model)
    except (RuntimeError, MemoryError, ValueError) as error:
        raise memory_failure(folder, error) or _load_failure(folder, cause_of(error)) from None


def memory_failure(folder: OnnxFolder, error: Exception) -> PlanloopError | None:
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return PlanloopError("out_of_memory", f"too little memory for {folder.path.name}: {MEMORY_REMEDY}")
    return None


def cause_of(error: Exception) -> str:
    return _SOURCE_LOCATION.sub("", str(error).strip().partition("\n")[0]).rstrip(". ") or type(error).__name__


def _decoder_overlays(folder: OnnxFolder) -> list[dict[str, Any]]:
    # genai takes half of the machine's processors, whatever a container allows, and keeps them busy while it waits.
    threads = {"intra_op_num_threads": usable_cores(), "session.intra_op.allow_spinning": "0"}
    overlays: list[dict[str, Any]] = [{"session_options": threads}]
    for graph in folder.qnn_graphs:
        # A compiled graph cannot fall back, since only QNN runs its nodes. And it must not be forbidden the CPU,
        # where its attention runs by design.
        if not _is_compiled(graph.path):
            strict = {"session_options": {NO_CPU_FALLBACK: "1"}}
            overlays.append({"pipeline": [{graph.stage: strict}]} if graph.stage else strict)
    return overlays


def _is_compiled(graph: Path) -> bool:
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(_COMPILED_NODE) >= 0


def _load_failure(folder: OnnxFolder, cause: str) -> PlanloopError:
    if "fallback to CPU EP" in cause:
        return unusable(
            folder.path,
            "it asks for QNN, but QNN cannot run all of it",
            f"Use a model compiled for this NPU, or empty `provider_options` in its {DESCRIPTION} to run it on the CPU",
        )
    if folder.qnn_graphs:
        return unusable(
            folder.path,
            f"it does not load on QNN ({cause})",
            f"Check that the folder is whole and compiled for this chip, that any `backend_path` in its {DESCRIPTION} "
            "suits this system, and that the NPU's driver is up to date",
        )
    return damaged(folder.path, f"a file is missing, cut short, damaged or too new ({cause})")
