import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from planloop_contracts.files import FileChange, FileEntry, compare, digest_of
from planloop_workspace.diff import file_diff
from planloop_workspace.write_back import undo, write_back

BLOBS = {}


def entry(data, mode=0o644):
    BLOBS[digest_of(data)] = data
    return FileEntry(digest=digest_of(data), size=len(data), mode=mode)


def change(path, before, after):
    return FileChange(path=path, before=before and entry(before), after=after and entry(after))


def lay_out(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def pull(root, *changes):
    return [outcome.action for outcome in write_back(root, changes, BLOBS.__getitem__, "t1")]


trees = st.dictionaries(st.sampled_from(["a", "b.txt", "d/c", "d/e/f"]), st.sampled_from([b"", b"1\n", b"2", b"\0"]))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(snapshot=trees, result=trees, meanwhile=trees)
def test_nothing_of_the_users_is_lost_and_undo_restores_the_folder(tmp_path_factory, snapshot, result, meanwhile):
    root = tmp_path_factory.mktemp("folder")
    edits = {path: b"the user's " + data for path, data in meanwhile.items()}
    lay_out(root, snapshot | edits)
    changes = compare(*({path: entry(data) for path, data in tree.items()} for tree in (snapshot, result)))
    pull(root, *changes)
    pulled = contents(root)
    assert {path: data for path, data in pulled.items() if ".planloop-" not in path} == result | edits
    pull(root, *changes)
    assert contents(root) == pulled
    undo(root, changes, BLOBS.__getitem__, "t1")
    assert contents(root) == snapshot | edits


def test_ours_goes_beside_a_file_that_the_snapshot_did_not_hold(tmp_path):
    lay_out(tmp_path, {"notes.md": b"theirs"})
    assert pull(tmp_path, change("notes.md", None, b"ours")) == ["beside"]
    assert contents(tmp_path) == {"notes.md": b"theirs", "notes.planloop-t1.md": b"ours"}


def test_undo_leaves_a_file_that_was_edited_since(tmp_path):
    changes = [change("a", None, b"ours")]
    pull(tmp_path, *changes)
    (tmp_path / "a").write_bytes(b"edited")
    assert [outcome.action for outcome in undo(tmp_path, changes, BLOBS.__getitem__, "t1")] == ["kept"]
    assert contents(tmp_path) == {"a": b"edited"}


def test_nothing_is_written_through_a_link(tmp_path):
    lay_out(tmp_path, {"outside/file": b"old", "root/keep": b""})
    (tmp_path / "root" / "folder").symlink_to(tmp_path / "outside")
    (tmp_path / "root" / "file").symlink_to(tmp_path / "outside" / "file")
    actions = pull(tmp_path / "root", change("folder/new/x", None, b"x"), change("file", b"old", b"new"))
    assert (actions, contents(tmp_path / "outside")) == (["kept", "beside"], {"file": b"old"})


def test_a_file_keeps_its_mode_unless_the_task_changed_it(tmp_path):
    lay_out(tmp_path, {"private": b"1", "script": b"1"})
    (tmp_path / "private").chmod(0o600)
    pull(
        tmp_path, change("private", b"1", b"2"), FileChange(path="script", before=entry(b"1"), after=entry(b"1", 0o755))
    )
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("private", "script")] == [0o600, 0o755]


def test_a_file_in_the_way_of_a_folder_fails_only_that_change(tmp_path):
    lay_out(tmp_path, {"out": b"a file"})
    assert pull(tmp_path, change("out/a", None, b"x"), change("b", None, b"y")) == ["failed", "written"]


def test_git_can_apply_the_diff(tmp_path):
    lay_out(tmp_path, {"edit": b"one\ntwo", "gone": b"bye\n"})
    changes = change("edit", b"one\ntwo", b"one\n2\n"), change("gone", b"bye\n", None), change("new", None, b"hi")
    patch = "".join(file_diff(each, BLOBS.__getitem__) for each in changes)
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=tmp_path, check=True)
    assert contents(tmp_path) == {"edit": b"one\n2\n", "new": b"hi"}
    assert "Binary files" in file_diff(change("x", None, b"\0"), BLOBS.__getitem__)
