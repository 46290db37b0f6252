"""What `planloop doctor` looks at on a machine with a Qualcomm NPU or a qnn executor."""

import platform
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from planloop._stack.check import Check
from planloop_catalog import hardware
from planloop_catalog.qnn.folder import folder_path, read_folder
from planloop_catalog.qnn.probe import DRIVER_REMEDY, Provider, probe_model, probe_provider
from planloop_catalog.qnn.runtime import require_libraries
from planloop_contracts.base import PlanloopError
from planloop_runtime.executor_config import ExecutorConfig


def npu_checks(configs: list[ExecutorConfig], home: Path) -> Iterator[Check]:
    paths = [folder_path(config.model, home) for config in configs if config.backend == "qnn" and config.model]
    if not paths and not _has_npu():
        return
    try:
        require_libraries()
        provider = probe_provider(try_graph=True)
    except PlanloopError as error:
        provider = Provider(problem=error.problem)
    for check in _provider_checks(provider):
        # Nothing is broken for someone who does not use the NPU.
        yield check if paths or check.status == "ok" else replace(check, status="warning")
    for path in paths:
        yield _model_check(path, provider)
    if not paths:
        remedy = "To use it, add {backend: qnn, model: FOLDER} to `executors` in config.yaml."
        yield Check("qnn model", "warning", "this machine has a Qualcomm NPU, and no executor uses it", remedy)


def _has_npu() -> bool:
    # Asking Windows for its devices takes a second, so only a machine that may be a Snapdragon is asked.
    on_arm = platform.machine().lower() in ("arm64", "aarch64") and sys.platform != "darwin"
    return on_arm and hardware.probe().npu is not None


def _provider_checks(provider: Provider) -> Iterator[Check]:
    failure = provider.problem.message if provider.problem else ""
    if provider.versions is None:
        yield Check("qnn libraries", "failed", failure)
        return
    yield Check("qnn libraries", "ok", provider.versions)
    if provider.devices is None:
        yield Check("qnn provider", "failed", failure)
        return
    yield Check("qnn provider", "ok", "registers")
    if has_npu := "npu" in provider.devices:
        yield Check("qnn device", "ok", "an NPU is listed")
    else:
        listed = " and ".join(f"a {device.upper()}" for device in provider.devices) or "nothing"
        yield Check(
            "qnn device", "warning", f"no NPU: the provider lists {listed}", f"On a Snapdragon, {DRIVER_REMEDY}."
        )
    if provider.htp_works:
        where = "on the NPU" if has_npu else "imitated on the CPU"
        yield Check("qnn graph", "ok", f"a small graph runs on the HTP backend, {where}, with fallback forbidden")
    else:
        yield Check("qnn graph", "failed" if has_npu else "warning", failure)


def _model_check(path: Path, provider: Provider) -> Check:
    try:
        folder = read_folder(path)
    except PlanloopError as error:
        return Check("qnn model", "failed", error.message)
    if provider.versions is None:
        return Check("qnn model", "warning", f"{path} cannot be tried without the libraries")
    if problem := probe_model(path):
        # The memory may be held by an executor that has this very model loaded.
        return Check("qnn model", "warning" if problem.code == "out_of_memory" else "failed", problem.message)
    device = folder.device(provider.devices or [])
    detail = f"{path} loads, and runs on the {device.upper()}"
    if device != "cpu":
        return Check("qnn model", "ok", detail)
    if any(graph.qnn_target != "cpu" for graph in folder.qnn_graphs):
        remedy = f"The device that it asks for is not listed: {DRIVER_REMEDY}, or use the model's build for the CPU."
        return Check("qnn model", "warning", detail, remedy)
    if "npu" in (provider.devices or []):
        return Check("qnn model", "warning", detail, "To use the NPU, get the model's build for QNN.")
    return Check("qnn model", "ok", detail)
