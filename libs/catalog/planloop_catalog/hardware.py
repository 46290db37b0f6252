"""What this machine can give a model."""

import os
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

_COMMAND_SECONDS = 10
# About what Metal lets one process use of the memory that the processor and the GPU share.
_APPLE_GPU_SHARE = 2 / 3
_WINDOWS_ACCELERATORS = "(Get-PnpDevice -PresentOnly -Class ComputeAccelerator).FriendlyName"


@dataclass(frozen=True)
class Gpu:
    name: str
    memory_gb: float
    """Of all the cards together, since llama.cpp spreads a model over them."""


@dataclass(frozen=True)
class Hardware:
    memory_gb: float
    cores: int
    gpu: Gpu | None = None
    npu: str | None = None

    def __str__(self) -> str:
        gpu = f"{self.gpu.name} with {self.gpu.memory_gb} GB" if self.gpu else "no GPU found"
        cores = f"{self.cores} core{'s' * (self.cores > 1)}"
        return ", ".join(filter(None, (f"{self.memory_gb} GB of memory", cores, gpu, self.npu)))


def probe(root: Path = Path("/")) -> Hardware:
    memory = min([psutil.virtual_memory().total, *_memory_limits(root)])
    return Hardware(round(memory / 1e9, 1), usable_cores(root), _gpu(memory), _npu(root))


def _control_groups(root: Path, controller: str) -> list[Path]:
    """The folders of this process's control group and of each above it, under either version of cgroups."""
    folders = [root / "sys/fs/cgroup"]
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            folders += [mount / each for each in (group, *group.parents)]
    return folders


def _memory_limits(root: Path) -> list[int]:
    files = ("memory.max", "memory.limit_in_bytes")
    limits = [_read(folder / file) for folder in _control_groups(root, "memory") for file in files]
    return [int(limit) for limit in limits if limit.isdigit()]


def usable_cores(root: Path = Path("/")) -> int:
    """A model's threads wait for each other at every layer, so one too many costs far more than one too few."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for folder in _control_groups(root, "cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match " ".join(_read(folder / file) for file in files).split():
            case [quota, period] if quota.isdigit():
                limits.append(int(quota) // int(period))
    return max(1, min(limits))


def _gpu(memory: int) -> Gpu | None:
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return Gpu("Apple silicon GPU", round(memory * _APPLE_GPU_SHARE / 1e9, 1))
    lines = _output("nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits")
    cards = [(name, int(mib)) for name, _, mib in (line.rpartition(", ") for line in lines) if mib.isdigit()]
    if not cards:
        return None
    return Gpu(" + ".join(name for name, _ in cards), round(sum(mib for _, mib in cards) * 2**20 / 1e9, 1))


def _npu(root: Path) -> str | None:
    if platform.system() == "Windows":
        found = any("Hexagon" in name for name in _output("powershell", "-NoProfile", "-c", _WINDOWS_ACCELERATORS))
    else:
        found = any(root.glob("dev/fastrpc-cdsp*"))
    return "Qualcomm Hexagon NPU" if found else None


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _output(*command: str) -> list[str]:
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return result.stdout.decode(errors="replace").splitlines()
