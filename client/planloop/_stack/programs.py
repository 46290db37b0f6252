"""Finds the programs that the stack runs, and installs the missing ones into the cache."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from planloop._stack.locks import locked
from planloop_contracts.base import PlanloopError

POSTGRES_MAJOR = 18
OLDEST_NATS = (2, 9, 10)
OLDEST_BUBBLEWRAP = (0, 7, 0)
CONDA_FORGE = "conda-forge"
_DOWNLOAD_RETRIES = 5

Say = Callable[[str], None]


@dataclass(frozen=True)
class Program:
    command: str
    folder: str
    """Under the cache's `programs`."""
    fetch: Callable[[Path, Path], None]
    """Fills a prefix, given a scratch folder."""
    suits: Callable[[Path], bool]
    """Whether a copy on PATH will do."""
    remedy: str

    def find(self, cache: Path) -> Path | None:
        if (on_path := shutil.which(self.command)) and self.suits(Path(on_path)):
            return Path(on_path).absolute()
        prefix = cache / "programs" / self.folder
        with suppress(OSError):
            # Conda writes the prefix into its programs, so a cache that was moved is filled again.
            if (prefix / "installed").read_bytes() == bytes(prefix.resolve()):
                return found if (found := prefix / "bin" / self.command).exists() else None
        return None

    def ensure(self, cache: Path, say: Say) -> Path:
        if found := self.find(cache):
            return found
        say(f"Installing {self.command} into {cache} (first use only)")
        prefix = cache / "programs" / self.folder
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with locked(prefix.parent / f"{self.folder}.lock"):
                if not self.find(cache):
                    self._install(prefix.resolve())
        except Exception as error:  # rattler's errors share no base class.
            raise PlanloopError("install_failed", f"cannot install {self.command}: {error}\n{self.remedy}") from error
        return prefix / "bin" / self.command

    def _install(self, prefix: Path) -> None:
        for unfinished in (prefix, *prefix.parent.glob(f"{self.folder}.scratch*")):
            shutil.rmtree(unfinished, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=f"{self.folder}.scratch", dir=prefix.parent) as scratch:
            self.fetch(prefix, Path(scratch))
        (prefix / "installed").write_bytes(bytes(prefix))


def _from_conda_forge(spec: str, prefix: Path, scratch: Path) -> None:
    import rattler

    async def install() -> None:
        client = rattler.Client([rattler.networking.RetryMiddleware(_DOWNLOAD_RETRIES)])
        records = await rattler.solve(
            [CONDA_FORGE],
            [spec],
            gateway=rattler.Gateway(cache_dir=scratch / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=scratch / "packages", client=client, show_progress=False)

    asyncio.run(install())


def _fetch_nats(prefix: Path, scratch: Path) -> None:
    from planloop._stack.nats_sources import from_debian, from_release

    causes = []
    for source in (from_debian, from_release):
        try:
            program = source(scratch)
        except PlanloopError as error:
            causes.append(error.message)
            continue
        if _is_at_least(OLDEST_NATS, program):
            (prefix / "bin").mkdir(parents=True)
            program.rename(prefix / "bin" / "nats-server")
            return
        causes.append(f"{program.relative_to(scratch)} is too old, or does not run here")
    raise PlanloopError("install_failed", "; ".join(causes))


def _is_at_least(oldest: tuple[int, ...], program: Path) -> bool:
    try:
        answer = subprocess.run([program, "--version"], capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except OSError:
        return False
    version = re.search(rb"(\d+)\.(\d+)\.(\d+)", answer.stdout)
    return version is not None and tuple(map(int, version.groups())) >= oldest


POSTGRES = Program(
    command="postgres",
    folder=f"postgres-{POSTGRES_MAJOR}",
    fetch=partial(_from_conda_forge, f"postgresql {POSTGRES_MAJOR}.*"),
    # A home's data opens only with the major version that made it, whatever the system has today.
    suits=lambda _: False,
    remedy="Check that conda-forge can be reached and the cache written, or set postgres_dsn to a server of yours.",
)
NATS = Program(
    command="nats-server",
    folder="nats",
    fetch=_fetch_nats,
    suits=partial(_is_at_least, OLDEST_NATS),
    remedy=f"Put nats-server {'.'.join(map(str, OLDEST_NATS))} or later on PATH.",
)
BUBBLEWRAP = Program(
    command="bwrap",
    folder="bubblewrap",
    fetch=partial(_from_conda_forge, "bubblewrap"),
    suits=partial(_is_at_least, OLDEST_BUBBLEWRAP),
    remedy="Code steps are refused until bubblewrap 0.7 or later is on PATH.",
)


def path_with_sandbox(cache: Path, say: Say) -> str:
    """PATH, with bwrap on it where it can be had."""
    path = os.environ.get("PATH", os.defpath)
    if sys.platform == "linux":
        try:
            program = BUBBLEWRAP.ensure(cache, say)
        except PlanloopError as error:
            say(error.message)
        else:
            if program.is_relative_to(cache):
                return f"{program.parent}{os.pathsep}{path}"
    return path
