"""Finds out what the QNN provider can do on this machine, in a process that may crash."""

import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from planloop_catalog.qnn.folder import read_folder
from planloop_catalog.qnn.runtime import NO_CPU_FALLBACK, cause_of, import_libraries, load_model
from planloop_contracts.base import Message, PlanloopError, Problem
from planloop_contracts.inference import Device

DRIVER_REMEDY = "update the NPU's driver, and use a Python built for ARM64"

_PACKAGES = ("onnxruntime", "onnxruntime-genai", "onnxruntime-qnn")
_PROVIDER_SECONDS = 60
_MODEL_SECONDS = 300
# The libraries write to standard output too.
_MARK = b"planloop-finding:"


class Provider(Message):
    """Filled in this order, as far as the probe gets."""

    versions: str | None = None
    devices: list[Device] | None = None
    htp_works: bool = False
    problem: Problem | None = None


class _Load(Message):
    loaded: bool = False
    problem: Problem | None = None


def probe_provider(*, try_graph: bool) -> Provider:
    found, ending = _ask(["graph" if try_graph else "devices"], _PROVIDER_SECONDS)
    provider = Provider.model_validate_json(found)
    if ending and not provider.problem:
        problem = Problem(code="model_error", message=f"the QNN provider {ending}: {DRIVER_REMEDY}")
        return provider.model_copy(update={"problem": problem})
    return provider


def probe_model(path: Path) -> Problem | None:
    """Loads the model as an executor does."""
    found, ending = _ask(["model", str(path)], _MODEL_SECONDS)
    load = _Load.model_validate_json(found)
    if load.loaded or load.problem:
        return load.problem
    return Problem(code="bad_model", message=f"loading {path} {ending}: check the free memory, and copy it again")


def _ask(arguments: list[str], seconds: int) -> tuple[bytes, str | None]:
    """The last finding, and what went wrong with the process, if anything."""
    command = [sys.executable, "-P", "-m", __name__, *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False)
        output, ending = done.stdout, f"crashed with status {done.returncode}" if done.returncode else None
    except subprocess.TimeoutExpired as expired:
        output, ending = expired.stdout or b"", f"hung for {seconds} s"
    return (output.rpartition(_MARK)[2].splitlines()[0] if _MARK in output else b"{}"), ending


def _provider_findings(try_graph: bool) -> Iterator[Provider]:
    onnxruntime, _, qnn = import_libraries()
    versions = ", ".join(f"{package} {version(package)}" for package in _PACKAGES)
    yield (found := Provider(versions=versions))
    failure = "does not register"
    try:
        onnxruntime.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
        devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == qnn.get_ep_name()]
        kinds = [device.device.type.name.lower() for device in devices]
        yield (found := Provider(versions=versions, devices=kinds))
        if try_graph:
            failure = "cannot run a small graph on its HTP backend"
            npus = [device for device, kind in zip(devices, kinds, strict=True) if kind == "npu"]
            _run_graph(onnxruntime, (npus or devices)[:1], qnn.get_qnn_htp_path())
            yield found.model_copy(update={"htp_works": True})
    except Exception as error:  # onnxruntime's errors share no base class.
        message = f"the QNN provider {failure} ({cause_of(error)}): {DRIVER_REMEDY}"
        yield found.model_copy(update={"problem": Problem(code="model_error", message=message)})


def _run_graph(onnxruntime: Any, devices: list[Any], backend_path: str) -> None:
    import numpy as np
    from onnxruntime.datasets import get_example

    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices, {"backend_path": backend_path})
    options.add_session_config_entry(NO_CPU_FALLBACK, "1")
    # This graph multiplies its input by the numbers 1 to 6.
    session = onnxruntime.InferenceSession(get_example("mul_1.onnx"), options, enable_fallback=0)
    (result,) = session.run(None, {"X": np.full((3, 2), 2, np.float32)})
    if not np.allclose(result.ravel(), range(2, 13, 2), rtol=0.01):
        raise ValueError("the result is wrong")


def _main(question: str, path: str = "") -> None:
    def report(finding: Message) -> None:
        sys.stdout.buffer.write(_MARK + finding.model_dump_json().encode() + b"\n")
        sys.stdout.flush()

    try:
        if question == "model":
            load_model(read_folder(Path(path)))
            report(_Load(loaded=True))
        else:
            for finding in _provider_findings(try_graph=question == "graph"):
                report(finding)
    except PlanloopError as error:
        report(_Load(problem=error.problem))


if __name__ == "__main__":
    _main(*sys.argv[1:])
