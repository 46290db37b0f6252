"""Applies a task's changes: first whatever takes a new name, then the edits, and last the deletions.

Nothing is edited or deleted once a file could not be written, since it may be that file's source.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from posixpath import basename, commonpath, dirname, join

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileChange, FileEntry, digest_of
from planloop_workspace.selection import TRASH
from planloop_workspace.write_back.attributes import Attributes
from planloop_workspace.write_back.journal import Journal, JournalError, MakeFolder, Put
from planloop_workspace.write_back.moves import find_moves, moved_folders
from planloop_workspace.write_back.names import folded, folders_of, names_beside
from planloop_workspace.write_back.operations import Conflict, Read, UserFolder
from planloop_workspace.write_back.outcomes import Action, FileOutcome, failure, with_sources

_IGNORE_ALL = b"*\n"


def write_back(
    root: Path, changes: Iterable[FileChange], read: Read, task_id: str, journal: Path, keep: str | None = None
) -> list[FileOutcome]:
    """Run again, it does what is left to do, and nothing twice. The folder `keep` stays even if it is emptied."""
    try:
        return Writer(UserFolder(root, task_id, Journal(journal)), changes, read, keep=keep).run()
    except (JournalError, OSError) as error:
        return [FileOutcome(path=".", action="failed", message=str(error))]


def has_written(root: Path, path: str, task_id: str, journal: Path) -> bool:
    """Whether the task's version of the file took its place, whatever has become of the file since."""
    operations = UserFolder(root, task_id, Journal(journal)).journal.standing.values()
    return any(isinstance(each, Put) and each.path == path and each.after for each in operations)


class Writer:
    def __init__(
        self,
        folder: UserFolder,
        changes: Iterable[FileChange],
        read: Read,
        *,
        beside: bool = True,
        keep: str | None = None,
    ) -> None:
        """Without `beside`, a file whose path is taken is not written at all."""
        self._folder, self._read, self._beside = folder, read, beside
        self._changes = {change.path: change for change in sorted(changes, key=lambda change: change.path)}
        self._sources = find_moves(self._changes.values())
        self._targets = {source: target for target, source in self._sources.items()}
        self._predecessors = {
            new: old for target, source in self._sources.items() for new, old in moved_folders(source, target)
        }
        self._places = folder.journal.places()
        self._outcomes: dict[str, FileOutcome] = {}
        self._is_held = False
        self._made = {
            each.path: each.after
            for each in folder.journal.standing.values()
            if isinstance(each, Put) and each.after and not each.before
        }
        self._edits = {path: change for path, change in self._changes.items() if self._is_edit(change)}
        others = [change for path, change in self._changes.items() if path not in self._edits]
        self._arrivals = {change.path: change.after for change in others if change.after}
        self._needed_folders = {above for path in self._arrivals for above in folders_of(path)} | {keep}
        self._leaving = {
            change.path: change.before
            for change in others
            if change.before
            and not self._has_left(change.path)
            and folder.holds(self._place(change.path), change.before)
        }
        """The files that are as the task saw them, and have yet to be moved or deleted, by their first paths."""
        self._leaving_at: dict[str, list[str]] = defaultdict(list)
        self._leaving_under: dict[str, list[str]] = defaultdict(list)
        for path in self._leaving:
            self._leaving_at[folded(path)].append(path)
            for above in folders_of(path):
                self._leaving_under[folded(above)].append(path)

    def run(self) -> list[FileOutcome]:
        for path in self._in_order():
            with self._failing_alone(path):
                self._arrive(path, self._arrivals[path])
        self._folder.sync()
        for change in self._edits.values():
            with self._failing_alone(change.path):
                self._edit(change)
        self._folder.sync()
        for change in self._changes.values():
            if change.before and change.path not in self._edits:
                with self._failing_alone(change.path, holding=False):
                    self._depart(change, change.before)
        self._date_moved_folders()
        self._folder.sync()
        return with_sources([self._outcomes[path] for path in self._changes], self._sources)

    def _is_edit(self, change: FileChange) -> bool:
        if not (change.before and change.after) or change.path in self._sources or change.path in self._targets:
            return False
        # The ledger could not give back what a listed file held, so it makes way for the new one.
        is_replaced = change.before.listed and change.before.digest != change.after.digest
        return not is_replaced and change.path not in self._places

    def _place(self, path: str) -> str:
        return self._places.get(path, path)

    def _has_left(self, path: str) -> bool:
        place = self._place(path)
        return place == self._targets.get(path) or place.startswith(f"{TRASH}/")

    def _in_the_way_of(self, target: str) -> list[str]:
        """The leaving files that have its name or that of one of its folders, or are in a folder of its name."""
        found = [path for name in (target, *folders_of(target)) for path in self._leaving_at.get(folded(name), ())]
        found += self._leaving_under.get(folded(target), ())
        for above in folders_of(target):
            # A folder whose case changes must be gone before it is made anew.
            inside = self._leaving_under.get(folded(above), ())
            if inside and not inside[0].startswith(f"{above}/"):
                found += self._leaving_under.pop(folded(above))
        return [path for path in found if path in self._leaving and self._place(path) == path]

    def _in_order(self) -> Iterator[str]:
        """Each arrival after the move of the file that has its name. In a ring of moves, one has to step aside."""
        seen: set[str] = set()
        for first in self._arrivals:
            chain: list[str] = []
            path: str | None = first
            while path is not None and path not in seen:
                seen.add(path)
                chain.append(path)
                path = self._targets.get(path) if path in self._arrivals else None
            yield from (path for path in reversed(chain) if path in self._arrivals)

    def _arrive(self, path: str, entry: FileEntry) -> None:
        folder, source = self._folder, self._sources.get(path)
        if folder.is_behind_link(path):
            self._is_held = True
            self._tell(path, "kept", f"{path} lies behind a link: not written")
        elif source and self._place(source) == path and folder.status(path):
            self._finish(path, self._changes[source].before, entry, "unchanged")
        elif source and entry.listed and source not in self._leaving and self._has_changed(source, path, entry):
            self._is_held = True
            self._tell(path, "kept", f"{source} changed meanwhile, so it was not moved to {path}")
        else:
            self._make_way(path)
            if source and source in self._leaving:
                self._move(source, path, entry)
            else:
                self._write(path, entry)

    def _has_changed(self, source: str, target: str, entry: FileEntry) -> bool:
        """Whether something else stands at the source of a move that has not happened."""
        return bool(self._folder.status(self._place(source))) and not self._folder.holds(target, entry)

    def _make_way(self, target: str) -> None:
        for path in self._in_the_way_of(target):
            # A file whose own move fell short stays where it is.
            if (outcome := self._outcomes.get(self._targets.get(path, ""))) and outcome.fell_short:
                continue
            shared = commonpath([dirname(path), dirname(target)])
            self._relocate(path, self._folder.free_name_beside(join(shared, basename(path))), self._leaving[path])
        # An earlier run may have stopped before it removed a folder that it had emptied.
        if self._folder.status(target):
            for path in (path for path in self._places if path.startswith(f"{target}/")):
                self._prune(path)

    def _move(self, source: str, target: str, entry: FileEntry) -> None:
        before = self._leaving[source]
        if self._folder.holds(target, entry):
            self._tell(target, "unchanged")
            return
        try:
            self._make_folders(target)
            self._relocate(source, target, before)
        except Conflict:
            self._is_held = True
            self._tell(target, "kept", f"{target} is taken by another file, so {source} was not moved there")
            return
        del self._leaving[source]
        self._finish(target, before, entry, "written")

    def _write(self, path: str, entry: FileEntry) -> None:
        folder, before = self._folder, self._changes[path].before
        if folder.holds(path, entry):
            self._finish(path, None, entry, "unchanged")
            return
        # A file that takes another's name also takes its owner, mode and attributes.
        attributes = None
        if before and self._place(path) != path and folder.status(self._place(path)):
            old = Attributes.of(folder.root / self._place(path))
            attributes = old.but(mode=old.mode if before.mode == entry.mode else entry.mode, dates=None)
        try:
            self._make_folders(path)
            folder.create(path, entry, self._read, attributes)
        except Conflict:
            self._write_beside(path, entry)
        else:
            self._finish(path, None, entry, "written")

    def _edit(self, change: FileChange) -> None:
        path, before, after = change.path, change.before, change.after
        assert before and after
        if self._folder.is_behind_link(path):
            self._tell(path, "kept", f"{path} lies behind a link: not written")
        elif self._folder.holds(path, after):
            self._finish(path, before, after, "unchanged")
        elif self._is_held:
            self._tell(path, "kept", f"{path} was not changed, since another file was not written")
        else:
            try:
                self._folder.change(path, before, after, self._read, dates=None)
            except Conflict:
                self._write_beside(path, after)
            else:
                self._finish(path, None, after, "written")

    def _finish(self, path: str, before: FileEntry | None, after: FileEntry, action: Action) -> None:
        """Changes the mode if the task did, and removes the copy that an earlier run put beside the file."""
        status = self._folder.status(path)
        if before and status and before.mode != after.mode != status.st_mode & 0o777:
            with suppress(Conflict):
                self._folder.change(path, after.model_copy(update={"mode": before.mode}), after, self._read, None)
                action = "written"
        if copy := self._copy_beside(path, after):
            self._folder.remove(copy, after)
        self._tell(path, action)

    def _copy_beside(self, path: str, entry: FileEntry) -> str | None:
        for name in names_beside(path, self._folder.task_id):
            if self._made.get(name) == entry and self._folder.holds(name, entry):
                return name
            if name not in self._made and not self._folder.status(name):
                break
        return None

    def _write_beside(self, path: str, entry: FileEntry) -> None:
        message = f"{path} is not as the task saw it, so it stays"
        if not self._beside:
            self._tell(path, "kept", f"{path} changed after the task wrote it: left as it is")
            return
        if not (name := self._copy_beside(path, entry)):
            self._folder.make_folders_for(path)
            self._folder.create(name := self._folder.free_name_beside(path), entry, self._read)
        self._tell(path, "beside", f"{message}; the task's version is beside it, in {basename(name)}")

    def _depart(self, change: FileChange, entry: FileEntry) -> None:
        """Deletes the file that the path held, unless it has moved, or what was to follow from it is missing."""
        path, folder = change.path, self._folder
        successors = (self._outcomes.get(name) for name in (self._targets.get(path, ""), path))
        shortfall = next((outcome for outcome in successors if outcome and outcome.fell_short), None)
        if path in self._leaving and (self._is_held or shortfall):
            self._put_back(path, "its move did not happen" if shortfall else "another file was not written")
        elif path in self._leaving:
            self._delete(path, entry)
        elif self._has_left(path) or not folder.status(self._place(path)):
            self._prune(path)
            was_here = path in self._targets and self._outcomes[self._targets[path]].action == "written"
            self._outcomes.setdefault(path, FileOutcome(path=path, action="deleted" if was_here else "unchanged"))
        elif self._place(path) != path:
            self._put_back(path, "it changed meanwhile")
        elif path in self._needed_folders and (folder.root / path).is_dir():
            self._tell(path, "unchanged")
        elif not change.after:
            self._tell(path, "kept", f"{path} changed meanwhile: not deleted")

    def _delete(self, path: str, entry: FileEntry) -> None:
        folder, place, note = self._folder, self._place(path), None
        # The ledger has neither a listed file's content, nor the link between two names of a file.
        if entry.listed or ((status := folder.status(place)) and status.st_nlink > 1):
            kept = f"{TRASH}/{folder.task_id}/{path}"
            kept = folder.free_name_beside(kept) if folder.status(kept) else kept
            self._open_trash()
            folder.make_folders_for(kept)
            self._relocate(path, kept, None)
            note = f"The old {path} is in {dirname(kept)}, for undo; delete that folder to free the space"
        else:
            try:
                folder.remove(place, entry)
            except Conflict:
                self._put_back(path, "it changed meanwhile")
                return
            self._prune(path)
        outcome = self._outcomes.get(path) or FileOutcome(path=path, action="deleted")
        self._outcomes[path] = outcome.model_copy(update={"message": note})

    def _open_trash(self) -> None:
        folder = self._folder
        if not folder.status(TRASH):
            folder.make_folder(TRASH, Attributes.of(folder.root).but(mode=0o700, extended={}, dates=None))
        if not folder.status(f"{TRASH}/.gitignore"):
            entry = FileEntry(digest=digest_of(_IGNORE_ALL), size=len(_IGNORE_ALL))
            folder.create(f"{TRASH}/.gitignore", entry, lambda _: _IGNORE_ALL)

    def _put_back(self, path: str, cause: str) -> None:
        """For a file that stays after all. If it has stepped aside, it returns if its name is still free."""
        if self._place(path) != path and not self._folder.status(path):
            with suppress(Conflict, NotADirectoryError):
                self._folder.make_folders_for(path)
                self._relocate(path, path, self._changes[path].before)
        if self._place(path) != path:
            self._tell(path, "kept", f"the old {path} is now {self._place(path)}, and stays since {cause}")
        elif path not in self._outcomes:
            self._tell(path, "kept", f"{path} stays, since {cause}")

    def _relocate(self, path: str, to: str, entry: FileEntry | None) -> None:
        self._folder.move(self._place(path), to, entry)
        self._places[path] = to
        self._prune(path)

    def _prune(self, path: str) -> None:
        """Removes the folders that this file has left empty."""
        for above in folders_of(path):
            if above in self._needed_folders or not self._folder.remove_folder(above):
                break

    def _make_folders(self, path: str) -> None:
        """A folder that files move into takes after the one that they come from."""
        folder = self._folder
        for above in reversed(list(folders_of(path))):
            old, attributes = self._predecessors.get(above), None
            if old and not folder.status(above) and (attributes := folder.attributes_of_folder(old)):
                attributes = attributes.but(dates=folder.dates.get(old, attributes.dates))
            folder.make_folder(above, attributes, old)

    def _date_moved_folders(self) -> None:
        folder = self._folder
        for made in folder.journal.standing.values():
            if isinstance(made, MakeFolder) and made.successor_of and made.attributes and made.attributes.dates:
                with suppress(OSError):
                    if not (folder.status(made.successor_of) or folder.is_behind_link(f"{made.path}/-")):
                        os.utime(folder.root / made.path, ns=made.attributes.dates)

    @contextmanager
    def _failing_alone(self, path: str, holding: bool = True) -> Iterator[None]:
        try:
            yield
        except Conflict:
            self._tell(path, "kept", f"{path} changed while it was being written: left as it is")
            self._is_held |= holding
        except (OSError, PlanloopError) as error:
            self._outcomes[path] = failure(path, error)
            self._is_held |= holding

    def _tell(self, path: str, action: Action, message: str | None = None) -> None:
        self._outcomes[path] = FileOutcome(path=path, action=action, message=message)
