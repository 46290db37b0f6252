"""The changes that write-back makes to a folder. None goes through a link, or replaces what it has not checked.

Wherever one is interrupted, the old content or the new is whole in the folder, and `settle` tidies up.
"""

import errno
import filecmp
import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from posixpath import dirname
from typing import BinaryIO

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry, digest_of, workspace_path
from planloop_contracts.limits import MIB
from planloop_workspace.write_back.attributes import CAN_COPY_ALL, Attributes
from planloop_workspace.write_back.journal import FolderDates, Journal, MakeFolder, Move, Operation, Put, RemoveFolder
from planloop_workspace.write_back.names import draft_name, folders_of, names_beside

Read = Callable[[FileEntry], bytes]


class Conflict(Exception):
    """The path is not as it must be for the operation, which has changed nothing."""


class UserFolder:
    def __init__(self, root: Path, task_id: str, journal: Journal) -> None:
        self.root = root.resolve()
        self.task_id = task_id
        self.journal = journal
        self.undoes: int | None = None
        """While this is set, operations are recorded as taking back the one with this number."""
        self.dates = {each.path: each.dates for each in journal.standing.values() if isinstance(each, FolderDates)}
        self._unsynced: set[str] = set()
        self.settle()

    def status(self, path: str) -> os.stat_result | None:
        try:
            return (self.root / path).lstat()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def is_behind_link(self, path: str) -> bool:
        parent = (self.root / workspace_path(path)).parent
        return os.path.normcase(os.path.realpath(parent)) != os.path.normcase(parent)

    def attributes_of_folder(self, path: str) -> Attributes | None:
        """Also of one that the task has emptied, and so removed."""
        if (status := self.status(path)) and stat.S_ISDIR(status.st_mode):
            return Attributes.of(self.root / path)
        removed = (each for each in reversed(self.journal.standing.values()) if isinstance(each, RemoveFolder))
        return next((each.attributes for each in removed if each.path == path), None)

    def holds(self, path: str, entry: FileEntry) -> bool:
        """A listed file is known by its size and date, so it is only ever moved, and never destroyed."""
        try:
            status = self.status(path)
            if not status or not stat.S_ISREG(status.st_mode) or status.st_size != entry.size:
                return False
            if self.is_behind_link(path):
                return False
            if entry.listed:
                return status.st_mtime_ns == entry.modified_ns
            with (self.root / path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == entry.digest
        except OSError:
            return False

    def free_name_beside(self, path: str) -> str:
        return next(name for name in names_beside(path, self.task_id) if not self.status(name))

    def listing(self, folder: str) -> str:
        return digest_of(os.fsencode("/".join(sorted(entry.name for entry in (self.root / folder).iterdir()))))

    def move(self, source: str, target: str, entry: FileEntry | None) -> None:
        if self.status(target) or self.is_behind_link(target) or self.is_behind_link(source):
            raise Conflict
        with self._recorded(Move(source=source, target=target, entry=entry), source, target):
            try:
                _rename_if_free(self.root / source, self.root / target)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                draft = self._draft(target)
                self._copy(self.root / source, draft)
                _rename_if_free(draft, self.root / target)
                _sync_folder(draft.parent)
                (self.root / source).unlink()

    def create(self, path: str, entry: FileEntry, read: Read, attributes: Attributes | None = None) -> None:
        if self.status(path) or self.is_behind_link(path):
            raise Conflict
        data = read(entry)
        with self._recorded(put := Put(path=path, before=None, after=entry, old=None, new=attributes), path):
            draft = self._write_draft(path, data, 0o600 if attributes else entry.mode)
            if attributes:
                attributes.give_to(draft)
            self.journal.begin(put.model_copy(update={"inode": draft.stat().st_ino}), self.undoes)
            _rename_if_free(draft, self.root / path)

    def change(self, path: str, before: FileEntry, after: FileEntry, read: Read, dates: tuple[int, int] | None) -> None:
        """Keeps the file's owner, attributes and other links, and its mode unless the entries differ in that."""
        target, seen = self.root / path, self._checked(path, before)
        old = Attributes.of(target)
        new = old.but(mode=old.mode if before.mode == after.mode else after.mode, dates=dates)
        put = Put(path=path, before=before, after=after, old=old, new=new)
        if before.digest == after.digest:
            with self._recorded(put):
                target.chmod(new.mode)
            return
        data = read(after)
        with self._recorded(put, path):
            draft = self._write_draft(path, data, 0o600)
            if CAN_COPY_ALL and seen.st_nlink == 1 and new.give_to(draft):
                self.journal.begin(put.model_copy(update={"inode": draft.stat().st_ino}), self.undoes, sync=True)
                self._require_untouched(path, seen)
                draft.replace(target)
                return
            # Only this very file has all its links and attributes, so it is rewritten while a copy stands by.
            backup = self.free_name_beside(path)
            self.journal.begin(put.model_copy(update={"backup": backup}), self.undoes, sync=True)
            self._copy(target, self.root / backup)
            _sync_folder(target.parent)
            self._require_untouched(path, seen)
            _overwrite(target, draft, new)
            (self.root / backup).unlink()
            draft.unlink()

    def remove(self, path: str, entry: FileEntry) -> None:
        seen = self._checked(path, entry)
        put = Put(path=path, before=entry, after=None, old=Attributes.of(self.root / path), new=None)
        with self._recorded(put, path, sync=True):
            self._require_untouched(path, seen)
            (self.root / path).unlink()

    def make_folder(self, path: str, attributes: Attributes | None = None, successor_of: str | None = None) -> None:
        if self.is_behind_link(path):
            raise Conflict
        if status := self.status(path):
            if not stat.S_ISDIR(status.st_mode):
                raise NotADirectoryError(errno.ENOTDIR, f"{path} is not a folder")
            return
        with self._recorded(MakeFolder(path=path, attributes=attributes, successor_of=successor_of), path):
            (self.root / path).mkdir(0o700 if attributes else 0o777)
            if attributes:
                attributes.give_to(self.root / path)

    def make_folders_for(self, path: str) -> None:
        for folder in reversed(list(folders_of(path))):
            self.make_folder(folder)

    def remove_folder(self, path: str) -> bool:
        """Only an empty one. Tells whether it is gone."""
        if not (status := self.status(path)):
            return True
        with suppress(OSError):
            if not stat.S_ISDIR(status.st_mode) or self.is_behind_link(path):
                return False
            with os.scandir(self.root / path) as entries:
                if any(entries):
                    return False
            with self._recorded(RemoveFolder(path=path, attributes=Attributes.of(self.root / path)), path):
                (self.root / path).rmdir()
            return True
        return False

    def sync(self) -> None:
        """Makes what was done so far survive a power cut."""
        while self._unsynced:
            _sync_folder(self.root / self._unsynced.pop())
        self.journal.sync()

    def settle(self) -> None:
        """Gives the verdict on an operation that was cut short, and removes what it left."""
        match self.journal.in_doubt:
            case Move() as move:
                self.journal.end(self._settle_move(move))
            case Put() as put:
                self.journal.end(self._settle_put(put))
            case MakeFolder(path=path, attributes=attributes):
                is_made = bool((status := self.status(path)) and stat.S_ISDIR(status.st_mode))
                if is_made and attributes:
                    attributes.give_to(self.root / path)
                self.journal.end(is_made)
            case RemoveFolder(path=path):
                self.journal.end(not self.status(path))

    def _settle_move(self, move: Move) -> bool:
        self._discard(self._draft(move.target))
        source, target = self.status(move.source), self.status(move.target)
        if source and target:
            is_copy = source.st_dev != target.st_dev and filecmp.cmp(
                self.root / move.source, self.root / move.target, shallow=False
            )
            if os.path.samestat(source, target) or is_copy:
                (self.root / move.target).unlink()
        return bool(target and not source)

    def _settle_put(self, put: Put) -> bool:
        target, draft = self.root / put.path, self._draft(put.path)
        if put.backup and put.before and put.after and put.old and put.new:
            backup = self.root / put.backup
            if happened := self.holds(put.path, put.after):
                put.new.give_to(target)
            elif self.holds(put.backup, put.before) and _is_mixture(target, backup, draft):
                _overwrite(target, backup, put.old)
            # If the user has saved the file since, the copy is all that is left of the old content.
            if happened or self.holds(put.path, put.before) or not self.holds(put.backup, put.before):
                self._discard(backup)
        elif put.before and put.after and put.new and put.before.digest == put.after.digest:
            happened = bool((status := self.status(put.path)) and stat.S_IMODE(status.st_mode) == put.new.mode)
        elif put.after:
            # A finished draft that is gone took the name, even if the user has since saved another file over it.
            is_spent = put.inode is not None and not os.path.lexists(draft)
            is_new = is_spent and not (put.before and self.holds(put.path, put.before))
            happened = bool((status := self.status(put.path)) and (status.st_ino == put.inode or is_new))
        else:
            happened = not self.status(put.path)
        self._discard(draft)
        return happened

    @contextmanager
    def _recorded(self, operation: Operation, *paths: str, sync: bool = False) -> Iterator[None]:
        self.settle()
        for folder in map(dirname, paths):
            self._unsynced.add(folder)
            if self.undoes is None and folder not in self.dates:
                status = (self.root / folder).stat()
                dates = status.st_atime_ns, status.st_mtime_ns
                self.journal.note(FolderDates(path=folder, dates=dates, listing=self.listing(folder)))
                self.dates[folder] = dates
        self.journal.begin(operation, self.undoes, sync=sync)
        try:
            yield
        except (OSError, PlanloopError, Conflict):
            self.settle()
            raise
        self.journal.end(happened=True)

    def _checked(self, path: str, entry: FileEntry) -> os.stat_result:
        if not (status := self.status(path)) or not self.holds(path, entry):
            raise Conflict
        return status

    def _require_untouched(self, path: str, seen: os.stat_result) -> None:
        """Reading and writing took time, in which the user may have saved the file."""
        now = self.status(path)
        if not now or any(getattr(now, name) != getattr(seen, name) for name in ("st_ino", "st_size", "st_mtime_ns")):
            raise Conflict

    def _draft(self, path: str) -> Path:
        return self.root / draft_name(path, self.task_id)

    def _discard(self, file: Path) -> None:
        if os.path.lexists(file):
            file.unlink()

    def _write_draft(self, path: str, data: bytes, mode: int) -> Path:
        self._discard(draft := self._draft(path))
        with _new_file(draft, mode) as file:
            file.write(data)
        return draft

    def _copy(self, source: Path, target: Path) -> None:
        attributes = Attributes.of(source)
        with source.open("rb") as original, _new_file(target, 0o600) as copy:
            shutil.copyfileobj(original, copy, MIB)
        attributes.give_to(target)


@contextmanager
def _new_file(path: Path, mode: int) -> Iterator[BinaryIO]:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _rename_if_free(source: Path, target: Path) -> None:
    """A rename would replace a file that has appeared at the target, and a new link does not."""
    try:
        os.link(source, target)
    except OSError as error:
        if os.path.lexists(target):
            raise Conflict from None
        if error.errno in (errno.ENOSPC, errno.EXDEV):
            raise
        # Some file systems have no links, and some allow them only to a file's owner.
        source.rename(target)
    else:
        source.unlink()


def _overwrite(target: Path, content: Path, attributes: Attributes) -> None:
    if not os.access(target, os.W_OK):
        target.chmod(attributes.mode | stat.S_IWUSR)
    with content.open("rb") as source, target.open("r+b") as file:
        shutil.copyfileobj(source, file, MIB)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())
    attributes.give_to(target)


def _is_mixture(target: Path, old: Path, new: Path) -> bool:
    """Whether each of its bytes is the old content's or the new's, as when `_overwrite` was cut short."""
    if target.is_symlink() or not (target.is_file() and new.is_file()):
        return False
    if target.stat().st_size < min(old.stat().st_size, new.stat().st_size):
        return False
    with target.open("rb") as file, old.open("rb") as one, new.open("rb") as other:
        while block := file.read(MIB):
            first, second = one.read(len(block)), other.read(len(block))
            if block not in (first, second) and any(
                block[at : at + 1] not in (first[at : at + 1], second[at : at + 1]) for at in range(len(block))
            ):
                return False
    return True


def _sync_folder(folder: Path) -> None:
    # Windows and some network file systems cannot do this.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
