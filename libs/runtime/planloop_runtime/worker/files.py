"""A step's view of its workspace."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import (
    DEFAULT_MODE,
    Changes,
    FileEntry,
    Manifest,
    compare,
    spelled_as_in,
    workspace_path,
)
from planloop_contracts.limits import Limits
from planloop_workspace.snapshot import may_hold_text

FetchListed = Callable[[Mapping[str, FileEntry]], Awaitable[Mapping[str, str]]]
"""Has these listed files uploaded, and returns the digest of each one's content by its stamp."""


class LocalBlobs(Protocol):
    async def fetch(self, digests: Iterable[str]) -> dict[str, Path]:
        """Read-only files on this node that hold those blobs."""

    def keep(self, data: bytes) -> str:
        """Holds new content on this node, and returns its digest."""


class StepFiles:
    """The snapshot plus what earlier steps wrote. Writes stay here until the step's report commits them."""

    def __init__(self, manifest: Manifest, blobs: LocalBlobs, fetch_listed: FetchListed | None = None) -> None:
        self.initial = manifest
        """Before the step."""
        self._blobs = blobs
        self._fetch_listed = fetch_listed
        self._fetched: dict[str, str] = {}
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
        self.initial = {path: entry for path, entry in self.initial.items() if not path.startswith(place)} | files
        self.manifest = dict(self.initial)

    def spelled(self, path: str) -> str:
        """The path as the manifest spells it, or would spell a new file."""
        return spelled_as_in(workspace_path(path), self.manifest)

    def find(self, path: str) -> str:
        """The path of a file that must exist, as the manifest spells it."""
        name = self.spelled(path)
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
        located = await self._locate({name: self.manifest[name] for name in names if name not in in_place})
        return {name: in_place.get(name) or located[name] for name in names}

    async def read_entry(self, entry: FileEntry) -> bytes:
        """Also what a path held before this step."""
        name = next((path for path, held in self.initial.items() if held is entry), "a file") if entry.listed else ""
        return await asyncio.to_thread((await self._locate({name: entry}))[name].read_bytes)

    async def _locate(self, entries: Mapping[str, FileEntry]) -> dict[str, Path]:
        listed = {name: entry for name, entry in entries.items() if entry.listed and entry.digest not in self._fetched}
        if listed and self._fetch_listed:
            self._fetched |= await self._fetch_listed(listed)
        digests = {name: self._fetched.get(entry.digest, entry.digest) for name, entry in entries.items()}
        located = await self._blobs.fetch(digests.values())
        return {name: located[digest] for name, digest in digests.items()}

    def content_digest(self, name: str) -> str:
        """The SHA-256 of the file. A listed file has one once it has been located."""
        return self._fetched.get(digest := self.manifest[name].digest, digest)

    def to_scan(self, names: Collection[str], limits: Limits) -> tuple[list[str], list[str]]:
        """Splits the files of a search into those to read, and the listed ones that are not worth uploading for it.

        Those are recordings, other large files with no text, and the largest of any that exceed the limits.
        """
        passed_over = set()
        room, places = limits.max_workspace_bytes, limits.max_workspace_files
        listed = [name for name in names if self.manifest[name].listed] if len(names) > 1 else []
        for size, name in sorted((self.manifest[name].size, name) for name in listed):
            if places and size <= room and may_hold_text(name, size):
                room, places = room - size, places - 1
            else:
                passed_over.add(name)
        return [name for name in names if name not in passed_over], sorted(passed_over)

    async def read(self, path: str) -> bytes:
        (located,) = (await self.locate([path])).values()
        return located.read_bytes()

    def write(self, path: str, data: bytes, mode: int | None = None) -> str:
        name, digest = self.spelled(path), self._blobs.keep(data)
        before = self.manifest.get(name)
        if mode is None:
            mode = before.mode if before else DEFAULT_MODE
        if before and self.content_digest(name) == digest:
            self.manifest[name] = before.model_copy(update={"mode": mode})
        else:
            private = before.private if before else None
            self.manifest[name] = FileEntry(digest=digest, size=len(data), mode=mode, private=private)
        return name

    def delete(self, path: str) -> None:
        del self.manifest[self.find(path)]

    def changes(self) -> Changes:
        changes = {change.path: change.after for change in compare(self.initial, self.manifest)}
        if refused := next((path for path in changes if path.startswith(tuple(self.mounted))), None):
            raise PlanloopError("read_only", f"{refused} is in a node's folder, which is read-only; write elsewhere")
        return changes
