import pytest

from planloop._stack import npu_checks
from planloop_catalog.qnn import probe
from planloop_catalog.qnn.probe import Provider
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.settings import Settings
from tests.support.onnx_model import toy_for_qnn, variant


def checks(*folders):
    executors = [ExecutorConfig(backend="qnn", model=str(folder)) for folder in folders]
    return list(npu_checks.npu_checks(executors, Settings().home))


def test_the_real_libraries_are_tried_and_so_is_each_model(tmp_path):
    broken = toy_for_qnn(tmp_path / "broken", compiled=True, pipeline=False, options={"backend_path": "no/QnnHtp"})
    libraries, provider, device, graph, *models = checks(variant(tmp_path / "good"), broken, tmp_path / "nothing")
    assert [check.status for check in (libraries, provider, graph)] == ["ok"] * 3
    assert ("imitated on the CPU" in graph.detail) == device.detail.startswith("no NPU")
    assert models[0].detail.endswith("loads, and runs on the CPU")
    assert models[1].status == "failed" and "`backend_path`" in models[1].detail
    assert models[2].status == "failed" and "does not exist" in models[2].detail


def test_nothing_is_tried_without_an_npu_or_an_executor(monkeypatch):
    monkeypatch.setattr(npu_checks.platform, "machine", lambda: "AMD64")
    monkeypatch.setattr(probe.subprocess, "run", lambda *_, **__: pytest.fail("a process was started"))
    assert checks() == []


def test_a_provider_that_hangs_only_warns_the_owner_of_an_unused_npu(monkeypatch):
    monkeypatch.setattr(npu_checks, "_has_npu", lambda: True)
    monkeypatch.setattr(probe, "_PROVIDER_SECONDS", 0)
    found = checks()
    assert {check.status for check in found} == {"warning"}
    assert "hung" in found[0].detail and "backend: qnn" in found[-1].remedy


def test_with_an_npu_listed_only_a_model_for_qnn_is_said_to_use_it(tmp_path, monkeypatch):
    listed = Provider(versions="all", devices=["npu"], htp_works=True)
    monkeypatch.setattr(npu_checks, "probe_provider", lambda try_graph: listed)
    monkeypatch.setattr(npu_checks, "probe_model", lambda path: None)
    *_, on_npu, on_cpu = checks(toy_for_qnn(tmp_path / "npu", compiled=False, pipeline=True), variant(tmp_path / "cpu"))
    assert (on_npu.status, on_npu.detail[-3:]) == ("ok", "NPU")
    assert (on_cpu.status, on_cpu.detail[-3:]) == ("warning", "CPU")
