"""Docker and Podman, through their command lines: whether one answers, its images, and a container for a step."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_contracts.limits import MIB
from planloop_runtime.sandbox.layout import HOME, JOB_FOLDER, PACKAGES, VARIABLES, WORKING_FOLDER, Mounts
from planloop_runtime.sandbox.process import Program, running
from planloop_runtime.settings import Settings
from planloop_workspace.tables.cells import csv_text

_RECIPE = "FROM python:3.13-slim\nRUN pip install --no-cache-dir pandas matplotlib openpyxl python-docx\n"
_OWN_IMAGE = f"planloop-sandbox:{digest_of(_RECIPE.encode())[:12]}"
_ISOLATION = (
    "--rm --interactive --pull never --network none --read-only --cap-drop ALL --hostname sandbox --log-driver none "
    "--security-opt no-new-privileges --security-opt label=disable --entrypoint /bin/sh"
)
# A container outlives its client. So its standard input is a lifeline, which closes when the executor dies.
_FIRST_PROCESS = f"""
trap 'exit 143' TERM
exec 3<&0
(read -r _ <&3; kill -TERM $$) >/dev/null 2>&1 &
"$@" <{JOB_FOLDER}/input 3<&- &
wait $!
"""
_OWN_COMPLAINT = re.compile(r"^(?:docker: |Error: |Unable to find image)", re.MULTILINE)
_ANSWER_SECONDS = 20
_found: dict[str, "ContainerEngine"] = {}


@dataclass(frozen=True)
class ContainerEngine:
    program: str
    user: str
    """The one in a container whose files belong to us outside it."""
    _building: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def default_image(self, settings: Settings) -> str:
        if settings.sandbox_image:
            await self.pull(settings.sandbox_image)
            return settings.sandbox_image
        async with self._building:
            if not await self._has(_OWN_IMAGE):
                with tempfile.TemporaryDirectory() as context:
                    Path(context, "Dockerfile").write_text(_RECIPE)
                    await self._do("build", "--tag", _OWN_IMAGE, context)
        return _OWN_IMAGE

    async def pull(self, image: str) -> None:
        if not await self._has(image):
            await self._do("pull", image)

    @asynccontextmanager
    async def start(
        self, command: Sequence[str], image: str, settings: Settings, mounts: Mounts, *, file_bytes: int
    ) -> AsyncIterator[Program]:
        """The command reads the job folder's `input`. Nothing may be sent to the program."""
        name = f"planloop-{uuid4().hex}"
        options = [*_ISOLATION.split(), "--name", name, "--user", self.user, "--workdir", str(WORKING_FOLDER)]
        for variable, value in (VARIABLES | {"PYTHONPATH": str(PACKAGES)}).items():
            options += ["--env", f"{variable}={value}"]
        options += [*_limits(settings, file_bytes), *_storage(settings, mounts)]
        whole = [self.program, "run", *options, image, "-c", _FIRST_PROCESS, "sh", *command]
        async with running(whole, dict(os.environ), (), settings, watched=False) as program:
            try:
                yield program
            except BaseException:
                # The code may have cut its lifeline.
                with suppress(PlanloopError, TimeoutError):
                    await asyncio.shield(asyncio.wait_for(self._do("rm", "--force", name), _ANSWER_SECONDS))
                raise

    def check_started(self, status: int, errors: str) -> None:
        if status == 125 and _OWN_COMPLAINT.search(errors):
            raise PlanloopError("no_sandbox", f"{Path(self.program).stem} could not start a container: {errors[-500:]}")

    async def _has(self, image: str) -> bool:
        with suppress(PlanloopError):
            await self._do("image", "inspect", "--format", "{{.Id}}", image)
            return True
        return False

    async def _do(self, *arguments: str) -> None:
        process = await asyncio.create_subprocess_exec(
            self.program, *arguments, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        try:
            _, errors = await process.communicate()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if process.returncode:
            said = errors.decode(errors="replace").strip()[-500:]
            raise PlanloopError("no_sandbox", f"`{Path(self.program).stem} {' '.join(arguments[:3])}` failed: {said}")


def find_engine(name: str) -> ContainerEngine | str:
    """The engine, or why it cannot be used. One that is down is asked again next time."""
    if (program := shutil.which(name)) is None:
        return f"{name} is not on PATH"
    if program not in _found:
        try:
            answer = subprocess.run(
                [program, "info"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"{name} does not answer ({error})"
        if answer.returncode:
            return f"{name} does not answer ({answer.stderr.decode(errors='replace').strip()[-300:]}); start it"
        # Podman, and Docker when it is rootless, map a container's root to the user who runs them.
        maps_root = name == "podman" or b"rootless" in answer.stdout
        user = "0:0"
        if sys.platform != "win32" and not maps_root:
            user = f"{os.getuid()}:{os.getgid()}"
        _found[program] = ContainerEngine(program, user)
    return _found[program]


def _limits(settings: Settings, file_bytes: int) -> list[str]:
    memory, seconds = f"{settings.sandbox_memory_mib}m", settings.sandbox_cpu_seconds
    return [
        *("--memory", memory, "--memory-swap", memory, "--pids-limit", str(settings.sandbox_processes)),
        *("--cpus", str(min(settings.sandbox_cpus, os.cpu_count() or 1)), "--ulimit", f"cpu={seconds}:{seconds + 1}"),
        *("--ulimit", f"fsize={file_bytes}:{file_bytes}", "--ulimit", "core=0:0"),
    ]


def _storage(settings: Settings, mounts: Mounts) -> list[str]:
    size = settings.sandbox_memory_mib * MIB // 4
    options = ["--shm-size", str(size)]
    if HOME not in mounts.writable:
        options += ["--tmpfs", f"{HOME}:rw,exec,mode=1777,size={size}"]
    for inside, outside, writable in mounts.in_order():
        fields = ["type=bind", f"source={outside}", f"target={inside}", *([] if writable else ["readonly"])]
        options += ["--mount", csv_text([fields])]
    return options
