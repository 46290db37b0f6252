"""Write-back and undo on real folders, with and without interruptions."""

import errno
import io
import os
import random
import shutil
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count, product

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry, compare, digest_of
from planloop_workspace.write_back import has_written, start_journal, undo, write_back
from planloop_workspace.write_back.journal import Journal

LONG_AGO = 1_500_000_000 * 10**9


class Task:
    """`files` maps the paths that the task changed to new content, to None, or to the path that each came from."""

    def __init__(self, root, files, name="t1", listed=(), unseen=()):
        self.root, self.name, self.journal, self.blobs = root, name, root.parent / f"{root.name}-{name}.jsonl", {}
        seen = {path: data for path, data in contents(root).items() if path not in unseen}
        before = {path: self.entry(data, (root / path).stat().st_mode & 0o777) for path, data in seen.items()}
        for path in listed:
            del self.blobs[before[path].digest]
            stamp = {"digest": digest_of(path.encode()), "modified_ns": (root / path).stat().st_mtime_ns}
            before[path] = before[path].model_copy(update={**stamp, "holder": "h"})
        after = {path: entry for path, entry in before.items() if path not in [*files, *files.values()]}
        for path, new in files.items():
            if new is not None:
                mode = before[path].mode if path in before else 0o644
                after[path] = before[new] if isinstance(new, str) else self.entry(new, mode)
        self.changes = compare(before, after)

    def entry(self, data, mode):
        self.blobs[digest_of(data)] = data
        return FileEntry(digest=digest_of(data), size=len(data), mode=mode)

    def read(self, entry):
        if entry.digest not in self.blobs:
            raise PlanloopError("not_found", "it was never uploaded")
        return self.blobs[entry.digest]

    def pull(self):
        start_journal(self.journal)
        return actions(write_back(self.root, self.changes, self.read, self.name, self.journal))

    def undo(self):
        start_journal(self.journal, pulled_before=True)
        return actions(undo(self.root, self.changes, self.read, self.name, self.journal))


def actions(outcomes):
    return {outcome.path: outcome.action for outcome in outcomes}


def is_whole(outcomes):
    return set(outcomes.values()) <= {"written", "deleted", "unchanged"}


def lay_out(root, files):
    """Each file and folder gets a date, an attribute, and under root an owner, of its own."""
    root.mkdir(exist_ok=True)
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).hardlink_to(root / data) if isinstance(data, str) else (root / name).write_bytes(data)
    for number, path in enumerate([root, *sorted(root.rglob("*"))]):
        os.setxattr(path, "user.tag", b"%d" % number)
        path.chmod(0o700 if path.is_dir() else (0o600, 0o664, 0o755)[number % 3])
        if os.geteuid() == 0:
            os.chown(path, 1000 + number, 2000 + number)
        os.utime(path, ns=(LONG_AGO, LONG_AGO + number))
    return root


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def traits(path):
    status = path.lstat()
    tags = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_mode, status.st_uid, status.st_gid, tags, path.is_file() and status.st_nlink, status.st_mtime_ns


def everything(root):
    return contents(root), {path.relative_to(root).as_posix(): traits(path) for path in [root, *root.rglob("*")]}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "folder"


class Killed(BaseException):
    pass


@contextmanager
def interrupted_at(step, error):
    """Raises in place of that change to the disk. A write that is cut short leaves its first byte behind."""
    steps, struck = count(), []

    def guarded(function, partly=None):
        def call(*args, **options):
            if next(steps) == step:
                struck.append(function)
                if partly:
                    partly(*args)
                raise error
            return function(*args, **options)

        return call

    def copy_a_byte(source, target, *_):
        target.write(source.read(1))

    def tear_the_line(journal, *_):
        with io.FileIO(journal.path, "a") as file:
            file.write(b'{"beg')

    with pytest.MonkeyPatch.context() as patch:
        for name in ("link", "rename", "replace", "unlink", "mkdir", "rmdir"):
            patch.setattr(os, name, guarded(getattr(os, name)))
        patch.setattr(os, "fsync", guarded(lambda _: None))
        patch.setattr(shutil, "copyfileobj", guarded(shutil.copyfileobj, copy_a_byte))
        if isinstance(error, Killed):
            patch.setattr(os, "utime", guarded(os.utime))
            patch.setattr(Journal, "_append", guarded(Journal._append, tear_the_line))
        with suppress(Killed):
            yield struck


def random_case(seed):
    """Moves among few names, so that they chain, swap, change case and turn files into folders."""
    chance = random.Random(seed)

    def paths(most):
        chosen = []
        for path in chance.sample(["a", "A", "b", "c.txt", "a/x", "d", "d/y", "d/e/z", "D/y", "f/y"], most):
            if not any(f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/") for other in chosen):
                chosen.append(path)
        return chosen

    files = {path: f"old {path}".encode() for path in paths(4)}
    listed = [path for path in files if chance.random() < 0.2]
    sources = chance.sample(list(files), len(files))
    result = {
        path: sources.pop() if sources and chance.random() < 0.7 else b"new " + path.encode() for path in paths(4)
    }
    changed = dict.fromkeys(files) | result
    edited = [path for path in files if isinstance(changed[path], bytes) and path not in [*listed, *result.values()]]
    if edited and chance.random() < 0.7:
        files["linked"] = edited[0]
    return files, changed, listed


CASES = {
    "swap": ({"a": b"1", "b": b"22"}, {"a": "b", "b": "a"}, ["b"]),
    "rotation": ({"log": b"1", "log.1": b"2"}, {"log.2": "log.1", "log.1": "log", "log": b"3"}, []),
    "file to folder": ({"a": b"1"}, {"a/a": "a"}, []),
    "folder to file": ({"d/e/x": b"1", "d/y": b"2"}, {"d": "d/e/x", "d/y": None}, []),
    "case": ({"Docs/a": b"1", "b": b"2"}, {"docs/a": "Docs/a", "B": "b"}, []),
    "links": ({"a": b"long text", "b": "a", "c": b"2", "d": "c"}, {"a": b"short", "c": None}, []),
    "moved and edited": ({"d/a": b"1", "video": b"22"}, {"d/a": None, "b": b"1+", "video": None}, ["video"]),
}
MORE_SEEDS = int(os.environ.get("WRITE_BACK_SEEDS", 0))
"""Set it for a long run, with every kind of interruption on every case."""
RUNS = [
    *product(["swap", "file to folder", "links", 1], ["kill"]),
    *product(["rotation", "folder to file", "case", "links"], ["full disk"]),
    ("moved and edited", "killed undo"),
    *product([*CASES, *range(MORE_SEEDS)] if MORE_SEEDS else [], ["kill", "full disk", "killed undo"]),
]


@pytest.mark.parametrize(("case", "interruption"), RUNS)
def test_an_interruption_at_any_step_loses_nothing_and_can_be_finished_or_undone(
    tmp_path, monkeypatch, case, interruption
):
    files, changed, listed = CASES.get(case) or random_case(case)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    names = (tmp_path / str(number) for number in count())

    def fresh():
        root = lay_out(next(names), files)
        start_journal((task := Task(root, changed, listed=listed)).journal)
        return root, task

    root, task = fresh()
    original, old = everything(root), contents(root)
    assert is_whole(task.pull())
    finished = contents(root)
    wanted = {path: old[new] if isinstance(new, str) else new for path, new in changed.items() if new is not None}
    assert wanted.items() <= finished.items()
    assert {path for path in finished if not path.startswith(".planloop-trash/")} <= {*wanted, *old.keys() - changed}
    kept = Counter(old[path] for path in old if path in [*changed.values(), *listed])

    def check_nothing_is_lost(root, written):
        now = Counter(contents(root).values())
        assert kept <= now
        # Any other content may go only once every new file is there, and an edited file is there in some version.
        is_written = all(data in now for path, data in written.items() if path not in old)
        assert all(data in now or (is_written and wanted.get(path, data) in [*now, data]) for path, data in old.items())

    error = OSError(errno.ENOSPC, "No space left on device") if interruption == "full disk" else Killed()
    for step in count():
        root, task = fresh()
        if interruption == "killed undo":
            task.pull()
            with interrupted_at(step, error) as struck:
                task.undo()
            assert kept <= Counter(contents(root).values())
        else:
            with interrupted_at(step, error) as struck:
                task.pull()
            check_nothing_is_lost(root, wanted)
            if random.Random(f"{case} {step}").random() < 0.5:
                assert is_whole(task.pull())
                assert contents(root) == finished
        assert is_whole(task.undo())
        assert everything(root) == original
        if not struck:
            break


def test_moves_and_edits_keep_what_a_file_has_beside_its_content(root):
    lay_out(root, {"private/deep/a": b"1", "b": b"2", "c": b"3", "twin": "c"})
    before = everything(root)[1]
    task = Task(root, {"secret/deep/a": "private/deep/a", "secret/added": b"4", "b": b"22", "c": b"33"})
    assert is_whole(task.pull())
    after = everything(root)[1]
    assert [after[f"secret{rest}"] for rest in ("", "/deep", "/deep/a")] == [
        before[f"private{rest}"] for rest in ("", "/deep", "/deep/a")
    ]
    assert [after[name][:-1] for name in "bc"] == [before[name][:-1] for name in "bc"]
    assert after["b"][-1] > before["b"][-1]
    assert contents(root) == {"secret/deep/a": b"1", "secret/added": b"4", "b": b"22", "c": b"33", "twin": b"33"}
    assert set(task.pull().values()) == {"unchanged"}


def test_a_changed_mode_is_written_and_undone(root):
    lay_out(root, {"script": b"1"})
    before, task = everything(root), Task(root, {"script": b"2"})
    task.changes = compare({"script": task.changes[0].before}, {"script": task.entry(b"1", 0o750)})
    assert (task.pull(), (root / "script").stat().st_mode & 0o777) == ({"script": "written"}, 0o750)
    assert (task.undo(), everything(root)) == ({"script": "written"}, before)


def test_a_move_into_a_link_leaves_its_source_and_holds_back_deletions(root, tmp_path):
    lay_out(root, {"a": b"1", "b": b"2"})
    task = Task(root, {"link/a": "a", "b": None})
    (root / "link").symlink_to(lay_out(tmp_path / "outside", {}))
    assert task.pull() == {"a": "kept", "b": "kept", "link/a": "kept"}
    assert (contents(root), contents(tmp_path / "outside")) == ({"a": b"1", "b": b"2"}, {})
    (root / "link").unlink()
    assert is_whole(task.pull())
    assert contents(root) == {"link/a": b"1"}


def test_a_chain_of_moves_that_ends_at_a_taken_name_moves_nothing(root):
    lay_out(root, files := {"a": b"1", "b": b"2", "c": b"theirs"})
    assert set(Task(root, {"b": "a", "c": "b"}, unseen=["c"]).pull().values()) == {"kept"}
    assert contents(root) == files


def test_a_name_that_is_taken_at_the_last_moment_is_not_overwritten(root, monkeypatch):
    lay_out(root, {"a": b"1"})
    task, link = Task(root, {"b": "a", "c": b"ours"}), os.link

    def taken_first(source, target):
        if target.name in ("b", "c"):
            target.write_bytes(b"theirs")
        link(source, target)

    monkeypatch.setattr(os, "link", taken_first)
    task.pull()
    assert contents(root) == {"a": b"1", "b": b"theirs", "c": b"theirs", "c.planloop-t1": b"ours"}


@pytest.mark.parametrize("code", [errno.EXDEV, errno.EPERM])
def test_a_move_works_where_no_link_can_be_made(root, monkeypatch, code):
    lay_out(root, {"a": b"1"})
    before, task, link = traits(root / "a"), Task(root, {"b": "a"}), os.link

    def refusing(source, target):
        if source.name == "a":
            raise OSError(code, os.strerror(code))
        link(source, target)

    monkeypatch.setattr(os, "link", refusing)
    assert is_whole(task.pull())
    assert (contents(root), traits(root / "b")) == ({"b": b"1"}, before)


def test_each_conflict_gets_its_own_copy_which_goes_once_it_is_resolved(root):
    names = ["é" * 124 + ending for ending in ("1.md", "2.md")]
    lay_out(root, dict.fromkeys(names, b"theirs"))
    task = Task(root, {names[0]: b"one", names[1]: b"two"}, unseen=names)
    assert list(task.pull().values()) == list(task.pull().values()) == ["beside", "beside"]
    assert sorted(contents(root).values()) == [b"one", b"theirs", b"theirs", b"two"]
    for name in names:
        (root / name).unlink()
    assert is_whole(task.pull())
    assert contents(root) == {names[0]: b"one", names[1]: b"two"}


def test_files_that_the_user_changed_meanwhile_stay(root):
    lay_out(root, {"edited.md": b"1", "deleted": b"2", "moved": b"3"})
    task = Task(root, {"edited.md": b"ours", "deleted": None, "there": "moved"})
    lay_out(root, theirs := dict.fromkeys(contents(root), b"theirs"))
    assert task.pull() == {"deleted": "kept", "edited.md": "beside", "moved": "kept", "there": "written"}
    assert contents(root) == theirs | {"edited.planloop-t1.md": b"ours", "there": b"3"}
    assert is_whole(task.undo())
    assert contents(root) == theirs


def test_a_listed_file_that_changed_meanwhile_is_neither_moved_nor_deleted(root):
    lay_out(root, {"film": b"1", "clip": b"2"})
    task = Task(root, {"there": "film", "clip": None}, listed=["film", "clip"])
    for name in ("film", "clip"):
        (root / name).write_bytes(b"3")
    assert (set(task.pull().values()), contents(root)) == ({"kept"}, {"film": b"3", "clip": b"3"})


def test_undo_leaves_what_was_edited_since_and_what_another_task_wrote(root):
    lay_out(root, {})
    first, second = Task(root, {"a": b"ours", "b": b"ours"}), Task(root, {"a": b"ours"}, "t2")
    first.pull()
    assert (second.pull(), second.undo()) == ({"a": "unchanged"}, {})
    (root / "b").write_bytes(b"edited")
    assert contents(root) == {"a": b"ours", "b": b"edited"}
    assert (first.undo(), contents(root)) == ({"a": "deleted", "b": "kept"}, {"b": b"edited"})


def test_a_file_in_the_way_of_a_folder_fails_only_that_new_file(root):
    lay_out(root, {"out": b"a file"})
    assert Task(root, {"out/a": b"x", "b": b"y"}, unseen=["out"]).pull() == {"b": "written", "out/a": "failed"}


def test_what_was_written_with_no_journal_can_be_undone(root):
    lay_out(root, files := {"d/a": b"1", "edited": b"2", "gone": b"3", "taken.md": b"theirs"})
    task = Task(root, {"b": "d/a", "edited": b"22", "gone": None, "new": b"4", "taken.md": b"5"}, unseen=["taken.md"])
    task.pull()
    task.journal.unlink()
    assert is_whole(task.undo())
    assert contents(root) == files


def test_it_is_known_whether_a_killed_edit_took_place_even_after_the_user_saved_the_file(tmp_path):
    verdicts = set()
    for step in count():
        root = lay_out(tmp_path / str(step), {"sheet.csv": b"old"})
        start_journal((task := Task(root, {"sheet.csv": b"old and new"})).journal)
        with interrupted_at(step, Killed()) as struck, suppress(Killed):
            task.pull()
        had_it = (root / "sheet.csv").read_bytes() == b"old and new"
        (root / "saved").write_bytes(b"the user's")
        (root / "saved").replace(root / "sheet.csv")
        assert has_written(root, "sheet.csv", task.name, task.journal) == had_it, step
        verdicts.add(had_it)
        if not struck:
            break
    assert verdicts == {False, True}
