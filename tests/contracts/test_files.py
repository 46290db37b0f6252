"""Paths, globs, manifests and contents."""

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import INLINE_BYTES, Content, as_bytes, as_text
from planloop_contracts.files import FileEntry, check_workspace, compare, covered, matching, overlay, workspace_path
from planloop_contracts.limits import Limits

OLD, NEW = FileEntry(digest="0" * 64, size=1), FileEntry(digest="1" * 64, size=2)
PATHS = ["a.csv", "data/b.csv", "data/deep/c.csv"]


def test_a_path_has_one_spelling():
    assert workspace_path("./data//a.csv") == "data/a.csv"


@pytest.mark.parametrize("path", ["", ".", "/a", "../a", "a/../b", ".git/config", "a/.GIT/b", "a\0", "é" * 128])
def test_what_names_no_file_in_a_workspace_is_refused(path):
    with pytest.raises(PlanloopError) as refusal:
        workspace_path(path)
    assert refusal.value.code == "bad_path"


@pytest.mark.parametrize(
    ("pattern", "from_the_top", "as_gitignore"),
    [
        ("*.csv", PATHS[:1], PATHS),
        ("./data/*.csv", PATHS[1:2], PATHS[1:2]),
        ("**/*.csv", PATHS, PATHS),
        ("deep", [], PATHS[2:]),
    ],
)
def test_globs(pattern, from_the_top, as_gitignore):
    assert (matching(pattern, PATHS), covered([pattern], PATHS)) == (from_the_top, as_gitignore)


@pytest.mark.parametrize("name", ["#notes", "[z-a]", "odd\\", "!"])
def test_what_is_no_glob_stands_for_itself(name):
    assert covered([name], [name, "other"]) == matching(name, [name, "other"]) == [name]


def test_changes_lie_over_a_manifest_and_can_be_read_back():
    before = {"kept": OLD, "changed": OLD, "gone": OLD}
    changes = {"changed": NEW, "gone": None, "new": NEW}
    assert {change.path: change.after for change in compare(before, overlay(before, changes))} == changes


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({"max_workspace_files": 1}, "max_workspace_files"), ({"max_workspace_bytes": 2}, "bytes"), ({}, "is a file")],
)
def test_a_workspace_that_cannot_be_held_is_refused(limits, cause):
    with pytest.raises(PlanloopError, match=cause):
        check_workspace({"a": OLD, "a/b/c": NEW}, Limits(**limits))


@pytest.mark.parametrize(("data", "inline"), [(b"", True), (b"a\0", True), (b"\xff", False)])
def test_only_text_travels_as_itself(data, inline):
    assert (Content.of(data).ref is None) == inline
    assert as_bytes(as_text(data)) == data


def test_long_text_travels_as_a_blob():
    assert Content.of(b"a" * INLINE_BYTES).ref is None
    assert Content.of(b"a" * (INLINE_BYTES + 1)).ref.size == INLINE_BYTES + 1
