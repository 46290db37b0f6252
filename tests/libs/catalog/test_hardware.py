"""The hardware probe, on files and programs that stand in for other machines, and the choice made from it."""

import platform

import psutil
import pytest

from planloop_catalog.hardware import Gpu, Hardware, probe
from planloop_catalog.models import find_model
from planloop_catalog.recommend import recommend, require_memory
from planloop_contracts.base import PlanloopError


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def with_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
            (tmp_path / name).chmod(0o755)
        return probe(tmp_path)

    return with_files


@pytest.mark.parametrize(
    ("group", "limits"),
    [
        ("0::/", {"memory.max": "1500000000"}),
        ("0::/pod/ours", {"pod/memory.max": "1500000000", "pod/ours/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "1500000000"}),
    ],
)
def test_a_containers_memory_limit_counts(machine, group, limits):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    assert machine({"proc/self/cgroup": group, **files}).memory_gb == 1.5


def test_a_plain_machine_with_a_cpu_quota(machine):
    memory_gb = round(psutil.virtual_memory().total / 1e9, 1)
    assert machine({"sys/fs/cgroup/cpu.max": "150000 100000"}) == Hardware(memory_gb, 1)


@pytest.mark.parametrize(
    ("group", "quotas", "cores"),
    [
        ("0::/pod/ours", {"pod/cpu.max": "300000 100000", "pod/ours/cpu.max": "max 100000"}, 3),
        ("4:cpu,cpuacct:/docker/unseen", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_cpu_quota_counts_in_any_group_above_us(machine, monkeypatch, group, quotas, cores):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 8)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    files = {f"sys/fs/cgroup/{name}": quota for name, quota in quotas.items()}
    assert machine({"proc/self/cgroup": group, **files}).cores == cores


def test_nvidia_cards_add_up_and_a_broken_driver_is_no_gpu(machine):
    cards = "#!/bin/sh\necho 'RTX 3060, 12288'; echo 'T4, 15360'; echo 'GB10, [N/A]'"
    assert machine({"nvidia-smi": cards}).gpu == Gpu("RTX 3060 + T4", 29.0)
    assert machine({"nvidia-smi": "#!/bin/sh\necho 'no driver, 9'; exit 9"}).gpu is None


def test_apple_silicon_shares_its_memory(machine, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    hardware = machine({})
    assert hardware.gpu.memory_gb == pytest.approx(hardware.memory_gb * 2 / 3, abs=0.1)


def test_a_qualcomm_npu_on_linux_and_windows(machine, monkeypatch):
    assert machine({"dev/fastrpc-cdsp": ""}).npu
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    assert not machine({"powershell": "#!/bin/sh\necho 'Intel(R) AI Boost'"}).npu
    assert machine({"powershell": "#!/bin/sh\necho 'Qualcomm(R) Hexagon(TM) NPU'"}).npu


@pytest.mark.parametrize(
    ("hardware", "name"),
    [
        (Hardware(4, 4), "smollm3-3b"),
        (Hardware(16, 4), "qwen3-4b"),
        (Hardware(16, 8), "qwen3-8b"),
        (Hardware(32, 4), "qwen3-30b-a3b"),
        (Hardware(64, 4, Gpu("card", 12.9)), "qwen3-14b"),
    ],
)
def test_the_choice_follows_memory_cores_and_gpu(hardware, name):
    assert recommend(hardware).model.name == name


def test_too_little_memory_has_a_remedy():
    with pytest.raises(PlanloopError, match=r"qwen3-1.7b, needs 2.5 GB.*model server"):
        recommend(Hardware(2, 4))
    with pytest.raises(PlanloopError, match="models recommend"):
        require_memory(find_model("qwen3-14b"), Hardware(8, 4))
    require_memory(find_model("qwen3-14b"), Hardware(8, 4, Gpu("card", 24)))
