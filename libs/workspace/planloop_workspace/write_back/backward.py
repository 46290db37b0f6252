"""Takes back what the journal says that a task did, the latest operation first."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileChange
from planloop_workspace.selection import TRASH
from planloop_workspace.write_back.forward import Writer
from planloop_workspace.write_back.journal import (
    FolderDates,
    Journal,
    JournalError,
    MakeFolder,
    Move,
    Operation,
    Put,
    RemoveFolder,
    Unrecorded,
    start_journal,
)
from planloop_workspace.write_back.moves import find_moves
from planloop_workspace.write_back.operations import Conflict, Read, UserFolder
from planloop_workspace.write_back.outcomes import Action, FileOutcome, failure, with_sources

_HELPING = -1


def undo(root: Path, changes: Iterable[FileChange], read: Read, task_id: str, journal: Path) -> list[FileOutcome]:
    """A file that changed since stays. Run again, it does what is left to do."""
    try:
        return _Undoer(UserFolder(root, task_id, Journal(journal)), list(changes), read).run()
    except (JournalError, OSError) as error:
        return [FileOutcome(path=".", action="failed", message=str(error))]


class _Undoer:
    def __init__(self, folder: UserFolder, changes: list[FileChange], read: Read) -> None:
        self._folder, self._changes, self._read = folder, changes, read
        self._outcomes: dict[str, FileOutcome] = {}
        self._shown = {change.path for change in changes}

    def run(self) -> list[FileOutcome]:
        folder = self._folder
        for number, operation in reversed(list(folder.journal.standing.items())):
            try:
                if self._reverse(number, operation) and number in folder.journal.standing:
                    folder.journal.strike(number)
            except (OSError, PlanloopError) as error:
                # What was done before this operation may be all that holds its file.
                path = operation.source if isinstance(operation, Move) else getattr(operation, "path", ".")
                self._outcomes[path] = failure(path, error)
                break
        folder.sync()
        shown = [outcome for path, outcome in sorted(self._outcomes.items()) if path in self._shown or outcome.message]
        return with_sources(shown, {source: target for target, source in find_moves(self._changes).items()})

    def _reverse(self, number: int, operation: Operation) -> bool:
        """Tells whether nothing is left of it."""
        folder = self._folder
        folder.undoes = number
        try:
            match operation:
                case Move():
                    return self._move_back(operation)
                case Put():
                    return self._put_back(operation)
                case MakeFolder(path=path):
                    return folder.remove_folder(path)
                case RemoveFolder(path=path, attributes=attributes):
                    self._make_folders_for(path)
                    folder.make_folder(path, attributes)
                case FolderDates(path=path, dates=dates, listing=listing):
                    with suppress(OSError):
                        if not folder.is_behind_link(f"./{path}/-") and folder.listing(path) == listing:
                            os.utime(folder.root / path, ns=dates)
                case Unrecorded():
                    return self._reverse_unrecorded()
        except (Conflict, NotADirectoryError):
            if isinstance(operation, Move):
                self._keep(operation.source, f"{operation.source} is taken, so the old one stays in {operation.target}")
            elif isinstance(operation, Put):
                self._keep(operation.path, f"{operation.path} changed after the task wrote it: left as it is")
            return False
        return True

    def _move_back(self, move: Move) -> bool:
        folder, entry = self._folder, move.entry
        if folder.holds(move.target, entry) if entry else folder.status(move.target):
            self._make_folders_for(move.source)
            folder.move(move.target, move.source, entry)
            self._tell(move.target, "deleted")
            self._tell(move.source, "written")
            return True
        if folder.status(move.target):
            self._keep(move.target, f"{move.target} changed after the task moved it there: left as it is")
        if entry and folder.holds(move.source, entry):
            self._tell(move.source, "unchanged")
        elif entry and not entry.listed:
            self._make_folders_for(move.source)
            folder.create(move.source, entry, self._read)
            self._tell(move.source, "written")
        else:
            self._keep(move.source, f"{move.source} cannot be brought back: {move.target} has changed or is gone")
            return False
        return True

    def _put_back(self, put: Put) -> bool:
        folder, path, before, after = self._folder, put.path, put.before, put.after
        if not before:
            if path.startswith(f"{TRASH}/") and len(list((folder.root / TRASH).glob("*"))) > 1:
                return False
            if not path.startswith(f"{TRASH}/"):
                self._shown.add(path)
            if after and folder.status(path):
                folder.remove(path, after)
                self._tell(path, "deleted")
            return True
        if not (after and before.digest == after.digest) and folder.holds(path, before):
            self._tell(path, "unchanged")
            return True
        if after:
            folder.change(path, after, before, self._read, put.old.dates if put.old else None)
        else:
            self._make_folders_for(path)
            folder.create(path, before, self._read, put.old)
        self._tell(path, "written")
        return True

    def _reverse_unrecorded(self) -> bool:
        """With no record, the changes are applied backwards to each file that is as the task left it."""
        task_id, path = self._folder.task_id, self._folder.journal.path.with_suffix(".reversal")
        start_journal(path)
        folder, reversals = UserFolder(self._folder.root, task_id, Journal(path)), []
        for change in self._changes:
            name = PurePosixPath(change.path)
            beside = str(name.with_name(f"{name.stem[:40]}.planloop-{task_id}{name.suffix}"))
            if change.after and folder.holds(beside, change.after):
                self._shown.add(beside)
                reversals.append(FileChange(path=beside, before=change.after, after=None))
            else:
                reversals.append(FileChange(path=change.path, before=change.after, after=change.before))
        outcomes = Writer(folder, reversals, self._read, beside=False).run()
        self._outcomes |= {outcome.path: outcome for outcome in outcomes}
        if is_done := not any(outcome.fell_short for outcome in outcomes):
            path.unlink()
        return is_done

    def _make_folders_for(self, path: str) -> None:
        number, self._folder.undoes = self._folder.undoes, _HELPING
        self._folder.make_folders_for(path)
        self._folder.undoes = number

    def _keep(self, path: str, message: str) -> None:
        self._outcomes[path] = FileOutcome(path=path, action="kept", message=message)

    def _tell(self, path: str, action: Action) -> None:
        if not ((earlier := self._outcomes.get(path)) and earlier.fell_short):
            self._outcomes[path] = FileOutcome(path=path, action=action)
