"""The read-only folders that this node offers, as steps and the planner see them."""

import asyncio
import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from planloop_contracts import subjects
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry, Manifest, digest_of, workspace_path
from planloop_contracts.limits import KIB
from planloop_contracts.node_folders import FilePreview, FolderPreview, PreviewQuery, place_of
from planloop_contracts.protection import protected_among
from planloop_runtime.service import Service
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import StepFiles
from planloop_workspace.listing import holds_key

_PREVIEWED_FILES = 200
_PREVIEWED_BYTES = 4 * KIB


def offer_folders(service: Service) -> None:
    async def preview(query: PreviewQuery) -> FolderPreview:
        return await asyncio.to_thread(_preview, query, service.settings)

    if service.settings.folders:
        service.describe(folders=list(service.settings.folders))
        service.answer_on(subjects.folder_previews(service.id), PreviewQuery, preview)


async def mount_folders(names: list[str], files: StepFiles, settings: Settings) -> None:
    for name in names:
        root = _root(name, settings)
        files.mount(place_of(name), root, await asyncio.to_thread(_listing, name, root, settings))


def _root(name: str, settings: Settings) -> Path:
    if name not in settings.folders:
        raise PlanloopError("no_folder", f"the node {settings.node} offers no folder {name} (setting folders)")
    if not (root := settings.home / settings.folders[name].expanduser()).is_dir():
        raise PlanloopError("no_folder", f"the folder {name} on {settings.node} is {root}, which is not there")
    return root.resolve()


def _listing(name: str, root: Path, settings: Settings) -> Manifest:
    """Hashing a large folder for each step would take too long, so size and time stand for content."""
    listed: Manifest = {}
    for path, status in _plain_files(root):
        stamp = digest_of(os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns}"))
        with suppress(PlanloopError):
            inside = workspace_path(place_of(name) + path.relative_to(root).as_posix())
            listed[inside] = FileEntry(digest=stamp, size=status.st_size, modified_ns=status.st_mtime_ns)
            with suppress(OSError):
                if holds_key(path.parent, path.name, status.st_size):
                    listed[inside] = FileEntry(digest=stamp, size=status.st_size, private="key")
        settings.enforce("max_workspace_files", len(listed), f"the folder {name}")
    # No approval covers a node's files, so protected ones are not offered.
    by_own_path = {path.removeprefix(place_of(name)): entry for path, entry in listed.items()}
    protected = protected_among(settings.protected, by_own_path)
    return {path: entry for path, entry in listed.items() if path.removeprefix(place_of(name)) not in protected}


def _plain_files(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Never through a link, which could lead out of the folder."""
    for folder, _, names in os.walk(root):
        for path in (Path(folder, name) for name in sorted(names)):
            with suppress(OSError):
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    yield path, status


def _preview(query: PreviewQuery, settings: Settings) -> FolderPreview:
    """The files that the goal names, and then a few of each type from each folder."""
    root = _root(query.folder, settings)
    listed, seen = _listing(query.folder, root, settings), Counter[tuple[Path, str]]()

    def turn(name: str) -> int:
        seen[kind := (Path(name).parent, Path(name).suffix)] += 1
        return 0 if Path(name).name in query.goal else seen[kind]

    files = {}
    for name in sorted(listed, key=turn)[:_PREVIEWED_FILES]:
        with suppress(OSError), (root / name.partition("/")[2]).open("rb") as file:
            start = file.read(_PREVIEWED_BYTES)
            start = start if len(start) == listed[name].size else start.rpartition(b"\n")[0] or start
            files[name] = FilePreview(size=listed[name].size, start=start)
    return FolderPreview(files=files)
