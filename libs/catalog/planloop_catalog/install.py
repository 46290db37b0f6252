"""Puts a model into the cache, once however many ask."""

import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import Timeout

from planloop_catalog.cache import checksum_file, install_lock, partial_folder
from planloop_catalog.models import CatalogModel, EmbeddingModel, first_cached
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of_file

if TYPE_CHECKING:
    from planloop_catalog.download import RemoteFile

Report = Callable[[str], None]

log = logging.getLogger(__name__)

# Beside the download, a conversion writes an unquantised copy and then the result, at most 8.5 bits of each 16.
_CONVERSION_SPACE = 1.55


def install(
    choices: tuple[CatalogModel, ...], cache: Path, report: Report = lambda _: None, *, download_only: bool = False
) -> CatalogModel:
    """Returns the first choice that is cached, or else installs the first that the hub allows.

    `report` is given a line for people whenever the work moves on. `download_only` needs no llama.cpp, and leaves the
    rest to a later call.
    """
    if cached := first_cached(choices, cache):
        return cached
    refusals: list[str] = []

    def report_with_refusals(activity: str) -> None:
        report(f"{'; '.join(refusals)}, so falling back: {activity}" if refusals else activity)

    for model in choices:
        try:
            _install_once(model, cache, report_with_refusals, download_only)
        except PlanloopError as error:
            if error.code != "download_refused":
                raise
            log.warning("%s", error.message)
            refusals.append(error.message)
        except OSError as error:
            raise PlanloopError(
                "install_failed", f"could not install {model.name}: {error}. Set PLANLOOP_CACHE to a writable folder"
            ) from None
        else:
            return model
    remedy = "Set HF_TOKEN or HF_ENDPOINT if your hub needs it, or set the executor's `model` to a .gguf file"
    raise PlanloopError("download_refused", f"{'; '.join(refusals)}. {remedy}")


def _install_once(model: CatalogModel, cache: Path, report: Report, download_only: bool) -> None:
    target = model.path(cache)
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = install_lock(target)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report(f"waiting for another process to install {model.name}")
        lock.acquire()
    try:
        if target.is_file():
            return
        folder = partial_folder(target)
        files = _download(model, folder, report)
        if download_only:
            return
        built, checksum = _build(model, files, folder, report)
        checksum_file(target).write_text(checksum or digest_of_file(built))
        for path in (built, checksum_file(target)):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        built.replace(target)
        shutil.rmtree(folder)
    finally:
        lock.release()


def _download(model: CatalogModel, folder: Path, report: Report) -> "list[RemoteFile]":
    # This module, like the converters, is slow to import.
    from planloop_catalog.download import download, list_files

    report(f"looking up {model.name}")
    files = list_files(model)
    folder.mkdir(exist_ok=True)
    for leftover in set(folder.iterdir()) - {file.path(folder) for file in files}:
        leftover.unlink()
    needed = sum(file.missing_bytes(folder) for file in files)
    if model.converted_gb:
        needed += int(_CONVERSION_SPACE * sum(file.size for file in files))
    _require_space(model, folder, needed)
    download(model, files, folder, report)
    return files


def _build(model: CatalogModel, files: "list[RemoteFile]", folder: Path, report: Report) -> tuple[Path, str | None]:
    """Returns the finished file, and its SHA-256 if that is known."""
    if isinstance(model, EmbeddingModel):
        from planloop_catalog.convert_embedding import convert_embedding

        report(f"converting {model.name}")
        convert_embedding({file.name: file.path(folder) for file in files}, folder / "converted.onnx")
        return folder / "converted.onnx", None
    if not model.pre_tokenizer:
        return files[0].path(folder), files[0].checksum

    from planloop_catalog.convert import convert, quantise

    report(f"converting {model.name}")
    convert({file.name: file.path(folder) for file in files}, model.pre_tokenizer, folder / "converted.gguf")
    report(f"quantising {model.name}")
    quantise(folder / "converted.gguf", model.quantisation, folder / "quantised.gguf")
    return folder / "quantised.gguf", None


def _require_space(model: CatalogModel, folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise PlanloopError(
            "disk_full",
            f"installing {model.name} needs {needed / 1e9:.1f} GB in {folder.parent}, which has {free / 1e9:.1f} GB "
            "free: make room, or set PLANLOOP_CACHE to a folder on another disk",
        )
