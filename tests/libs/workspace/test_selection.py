import subprocess

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import Limits
from planloop_workspace.selection import Selection
from planloop_workspace.snapshot import Snapshot


def make(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root.resolve()


def test_ignored_hidden_and_linked_files_are_left_out_and_said_to_be(tmp_path):
    files = {".gitignore": "*.log\nbuild/\n", "a.txt": "", "a.log": "", "build/x": "", ".env": "", ".cache/y": ""}
    root = make(tmp_path, files | {"sub/.gitignore": "!keep.log\n", "sub/keep.log": "", "sub/drop.log": ""})
    (root / "link").symlink_to(root / "a.txt")
    (root / "loop").symlink_to(root)
    selection = Selection(root)
    assert list(selection.everything()) == ["a.txt", "sub/keep.log"]
    said = " ".join(selection.notices())
    assert all(name in said for name in (".env", "a.log", "build/", "link", "loop", "--include"))


def test_include_overrides_both(tmp_path):
    root = make(tmp_path, {".gitignore": "build/\n", "build/x.csv": "", "build/y.o": "", ".env": "", ".other": ""})
    assert list(Selection(root, include=[".env", "build/*.csv"]).everything()) == [".env", "build/x.csv"]


def test_hidden_files_that_git_tracks_are_taken_and_git_itself_never(tmp_path):
    root = make(tmp_path, {".ci/run": "", ".ci/untracked": "", ".env": "", ".gitignore": "*.tmp\n", "data/a.tmp": ""})
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    subprocess.run(["git", "add", ".ci/run", ".gitignore"], cwd=root, check=True)
    assert list(Selection(root).everything()) == [".ci/run", ".gitignore"]
    assert not [path for path in Selection(root, include=["**"]).everything() if path.startswith(".git/")]
    assert list(Selection(root / "data").everything()) == []


def test_a_folder_that_its_repository_ignores_can_still_be_the_workspace(tmp_path):
    root = make(tmp_path, {".git/HEAD": "", ".gitignore": "data/\n", "data/a.csv": ""})
    assert list(Selection(root / "data").everything()) == ["a.csv"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Sum up sales.csv.", ["sales.csv"]),
        ("Compare 'my notes.md' with (./sales.csv)", ["my notes.md", "sales.csv"]),
        ("Read data/a.csv, please", ["data/a.csv"]),
        ("Stack data/*.csv", ["data/a.csv", "data/sales.csv"]),
        ("Look in data/", ["data/a.csv", "data/sales.csv"]),
        ("Read data/sales.csv", ["data/sales.csv"]),
        ("What is *s* 3 * 4, in old-sales.csv or sales.csv.bak?", []),
        ("Show ../outside.txt, /etc/hostname and .env", []),
    ],
)
def test_with_no_workspace_a_task_gets_just_the_files_that_it_names(tmp_path, text, named):
    make(tmp_path, {"outside.txt": ""})
    root = make(
        tmp_path / "here", dict.fromkeys(["sales.csv", "my notes.md", "data/a.csv", "data/sales.csv", ".env"], "")
    )
    assert list(Selection(root).named_in([text])) == named


def test_a_snapshot_refuses_a_large_folder_and_a_file_that_changes_under_it(tmp_path):
    root = make(tmp_path, {"a": "12345", "b": "67890"})
    with pytest.raises(PlanloopError, match="max_workspace_bytes"):
        Snapshot(root, ["a", "b"], Limits(max_workspace_bytes=9))
    snapshot = Snapshot(root, ["a"], Limits())
    assert snapshot.read(snapshot.manifest["a"].digest) == b"12345"
    (root / "a").write_text("other")
    with pytest.raises(PlanloopError, match="changed"):
        snapshot.read(snapshot.manifest["a"].digest)
