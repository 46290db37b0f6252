"""The settings of the sandbox that code runs in."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from planloop_contracts.base import Message
from planloop_contracts.limits import MIB


class SandboxSettings(Message):
    sandbox: Literal["auto", "bubblewrap", "docker", "podman"] = "auto"
    sandbox_image: str | None = None
    sandbox_folders: list[Path] = []
    sandbox_memory_mib: PositiveInt = 2048
    sandbox_cpus: PositiveInt = 2
    sandbox_cpu_seconds: PositiveInt = 3600
    sandbox_processes: int = Field(256, ge=8)
    max_environment_bytes: PositiveInt = 8192 * MIB
