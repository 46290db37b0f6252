"""Downloads a model's files from the hub, going on from where an earlier attempt stopped."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers, disable_progress_bars  # type: ignore[attr-defined]

from planloop_catalog.models import CatalogModel
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of_file

_METADATA_SECONDS = 20
_REFUSALS = (401, 403, 404, 410, 451)


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int
    etag: str

    def path(self, folder: Path) -> Path:
        # Named by version, so that the halves of two versions are never joined.
        return folder / f"{hashlib.sha256(self.etag.encode()).hexdigest()[:16]}-{self.name}"

    @property
    def checksum(self) -> str | None:
        """The hub's version tag of a large file is its SHA-256."""
        return self.etag if re.fullmatch(r"[0-9a-f]{64}", self.etag) else None

    def missing_bytes(self, folder: Path) -> int:
        path = self.path(folder)
        return max(0, self.size - path.stat().st_size) if path.exists() else self.size


def list_files(model: CatalogModel) -> list[RemoteFile]:
    files = []
    for name in model.files:
        url = hf_hub_url(model.repository, name)
        with _hub_errors(model):
            found = get_hf_file_metadata(url, timeout=_METADATA_SECONDS)
            if not found.size or not found.etag:
                raise ValueError(f"the hub gave no size or version for {name}")
        files.append(RemoteFile(name, url, found.size, found.etag))
    return files


def download(model: CatalogModel, files: list[RemoteFile], folder: Path, report: Callable[[str], None]) -> None:
    disable_progress_bars("huggingface_hub.http_get")
    total = sum(file.size for file in files)

    def report_progress() -> None:
        done = total - sum(file.missing_bytes(folder) for file in files)
        report(f"downloading {model.name} {100 * done // total}% of {total / 1e9:.1f} GB")

    for file in files:
        report_progress()
        if missing := file.missing_bytes(folder):
            # hf_hub_download would start again from nothing after a restart.
            with _ReportingFile(file.path(folder), report_progress) as target, _hub_errors(model):
                headers = build_hf_headers()
                http_get(file.url, target, resume_size=file.size - missing, headers=headers, expected_size=file.size)
    report(f"checking {model.name}")
    for file in files:
        if not _is_whole(file, file.path(folder)):
            file.path(folder).unlink()
            raise PlanloopError("download_failed", f"{file.name} of {model.name} arrived damaged: try again")


class _ReportingFile(io.BufferedWriter):
    def __init__(self, path: Path, on_write: Callable[[], None]) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._on_write = on_write

    def write(self, data: Any, /) -> int:
        written = super().write(data)
        self.flush()
        self._on_write()
        return written


def _is_whole(file: RemoteFile, path: Path) -> bool:
    return path.stat().st_size == file.size and (file.checksum is None or file.checksum == digest_of_file(path))


@contextmanager
def _hub_errors(model: CatalogModel) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client lets its HTTP library's errors through, and has changed library.
        if isinstance(error, HfHubHTTPError) and (status := error.response.status_code) in _REFUSALS:
            raise PlanloopError("download_refused", f"the hub refused {model.name} (HTTP {status})") from None
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise PlanloopError(
            "download_failed",
            f"could not download {model.name}: {cause}. Check the connection and try again; the download will resume. "
            "Without a network, set the executor's `model` to a .gguf file",
        ) from None
