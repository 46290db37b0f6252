"""A step's view of its workspace."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import DEFAULT_MODE, Changes, FileEntry, Manifest, compare, workspace_path


class LocalBlobs(Protocol):
    async def fetch(self, digests: Iterable[str]) -> dict[str, Path]:
        """Read-only files on this node that hold those blobs."""

    def keep(self, data: bytes) -> str:
        """Holds new content on this node, and returns its digest."""


class StepFiles:
    """The snapshot plus what earlier steps wrote. Writes stay here until the step's report commits them."""

    def __init__(self, manifest: Manifest, blobs: LocalBlobs) -> None:
        self._initial = manifest
        self._blobs = blobs
        self.manifest = dict(manifest)
        self.mounted: dict[str, Path] = {}
        """The node's folders, by their places in the manifest."""

    @property
    def own(self) -> Manifest:
        """Without the node's folders."""
        places = tuple(self.mounted)
        return {p: entry for p, entry in self.manifest.items() if not p.startswith(places)} if places else self.manifest

    def mount(self, place: str, root: Path, files: Manifest) -> None:
        self.mounted[place] = root
        self._initial = {path: entry for path, entry in self._initial.items() if not path.startswith(place)} | files
        self.manifest = dict(self._initial)

    def find(self, path: str) -> str:
        """The path as the manifest spells it."""
        name = workspace_path(path)
        if name not in self.manifest:
            nearest = get_close_matches(name, list(self.manifest)[:2000], n=3, cutoff=0.5)
            hint = f"; did you mean {' or '.join(nearest)}?" if nearest else ""
            raise PlanloopError("file_not_found", f"the workspace has no file {path}{hint}")
        return name

    async def locate(self, paths: Iterable[str]) -> dict[str, Path]:
        """A read-only file on this node for each path. Its name says nothing of the path."""
        names = list(map(self.find, paths))
        in_place = {
            name: root / name.removeprefix(place)
            for place, root in self.mounted.items()
            for name in names
            if name.startswith(place)
        }
        located = await self._blobs.fetch(self.manifest[name].digest for name in names if name not in in_place)
        return {name: in_place.get(name) or located[self.manifest[name].digest] for name in names}

    async def read(self, path: str) -> bytes:
        (located,) = (await self.locate([path])).values()
        return located.read_bytes()

    def write(self, path: str, data: bytes, mode: int | None = None) -> str:
        name = workspace_path(path)
        if mode is None:
            mode = self.manifest[name].mode if name in self.manifest else DEFAULT_MODE
        self.manifest[name] = FileEntry(digest=self._blobs.keep(data), size=len(data), mode=mode)
        return name

    def delete(self, path: str) -> None:
        del self.manifest[self.find(path)]

    def changes(self) -> Changes:
        changes = {change.path: change.after for change in compare(self._initial, self.manifest)}
        if refused := next((path for path in changes if path.startswith(tuple(self.mounted))), None):
            raise PlanloopError("read_only", f"{refused} is in a node's folder, which is read-only; write elsewhere")
        return changes
