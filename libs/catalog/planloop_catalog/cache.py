"""What the cache holds of a model: whether it is there, whether it is whole, and its removal."""

import hashlib
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock, Timeout

from planloop_catalog.models import CatalogModel
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of_file

State = Literal["absent", "partial", "installing", "installed"]

# Longer than a look at a model's state holds its lock.
_REMOVAL_WAIT_SECONDS = 0.2


def install_lock(path: Path) -> BaseFileLock:
    return FileLock(path.with_suffix(".lock"))


def partial_folder(path: Path) -> Path:
    return path.with_suffix(".partial")


def checksum_file(path: Path) -> Path:
    # Not .sha256, which may lie beside a user's own model in another format.
    return path.with_suffix(".planloop-sha256")


def state_of(model: CatalogModel, cache: Path) -> State:
    path = model.path(cache)
    if path.is_file():
        return "installed"
    if not any(partial_folder(path).glob("*")):
        return "absent"
    try:
        with install_lock(path).acquire(blocking=False):
            return "partial"
    except Timeout:
        return "installing"
    except OSError:  # A cache that we may only read.
        return "partial"


def find_damage(path: Path) -> str | None:
    """Why a GGUF file is not whole. Without a checksum from its install, only its layout can be checked."""
    try:
        if checksum_file(path).is_file():
            whole = checksum_file(path).read_bytes() == digest_of_file(path).encode()
            return None if whole else "it has changed or been cut short since it was installed"
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                return "it is not a GGUF file"
        if find_spec("gguf"):
            from gguf import GGUFReader

            GGUFReader(path)
    except OSError as error:
        return f"it cannot be read ({error.strerror})"
    except (ValueError, LookupError, OverflowError):
        return "it is cut short, or its header is damaged or too new"
    return None


def remove(model: CatalogModel, cache: Path) -> int | None:
    """Returns the bytes freed, or None if the cache held nothing of the model."""
    path = model.path(cache)
    if not path.parent.is_dir():
        return None
    folder = partial_folder(path)
    try:
        with install_lock(path).acquire(timeout=_REMOVAL_WAIT_SECONDS):
            files = [*([path, *_prompt_states(path, cache)] if path.is_file() else []), *folder.glob("*")]
            freed = 0
            for file in files:
                with suppress(FileNotFoundError):  # Executors drop old prompt states.
                    freed += file.stat().st_size
                    file.unlink()
            checksum_file(path).unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                folder.rmdir()
            return freed if files else None
    except Timeout:
        raise PlanloopError(
            "model_busy",
            f"{model.name} is being installed: wait for that to end, or stop it (Ctrl-C, or `planloop down` if an "
            "executor is fetching it), and then remove it",
        ) from None
    except OSError as error:
        raise PlanloopError(
            "remove_failed",
            f"could not remove {model.name}: {error}. Stop any executor that has it loaded (`planloop down`), and "
            f"check that you may write to {path.parent}",
        ) from None


def state_format(path: Path, engine_version: str, on_gpu: bool) -> str:
    """What the names of a model file's prompt states begin with."""
    stat = path.stat()
    identity = (path.name, stat.st_size, stat.st_mtime_ns, engine_version, on_gpu)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def _prompt_states(path: Path, cache: Path) -> list[Path]:
    try:
        engine_version = version("llama-cpp-python")
    except PackageNotFoundError:
        return []
    formats = [state_format(path, engine_version, on_gpu) for on_gpu in (False, True)]
    return [state for name in formats for state in (cache / "prefixes").glob(f"{name}-*")]
