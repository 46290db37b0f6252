"""A folder's files, by their SHA-256."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry, Manifest, digest_of
from planloop_contracts.limits import Limits


def entry_of(path: Path) -> FileEntry:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return FileEntry(digest=digest, size=file.tell(), mode=path.stat().st_mode & 0o777)


class Snapshot:
    def __init__(self, root: Path, paths: Iterable[str], limits: Limits) -> None:
        """Refuses a folder that is too large before it reads any file."""
        chosen, size = [], 0
        try:
            for path in paths:
                chosen.append(path)
                size += (root / path).stat().st_size
                limits.enforce("max_workspace_files", len(chosen), f"the workspace {root}, counted so far,")
                limits.enforce("max_workspace_bytes", size, f"the workspace {root}, counted so far,")
            self.manifest: Manifest = {path: entry_of(root / path) for path in chosen}
        except OSError as error:
            raise PlanloopError("bad_input", f"cannot read {error.filename}: {error.strerror}") from None
        self._paths = {entry.digest: root / path for path, entry in self.manifest.items()}

    def read(self, digest: str) -> bytes:
        path = self._paths[digest]
        if not path.is_file() or digest_of(data := path.read_bytes()) != digest:
            raise PlanloopError("workspace_changed", f"{path} changed while it was being read; try again")
        return data
