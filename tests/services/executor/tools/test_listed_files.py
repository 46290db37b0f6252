"""Tools on files that are only listed, and on names in either Unicode form."""

from functools import partial
from unicodedata import normalize

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import LARGE_BYTES, FileEntry, covered, digest_of
from planloop_executor.sandbox import working_copy
from planloop_executor.tools.code.shell import shell
from planloop_executor.tools.files.basic import read_file, write_file
from planloop_executor.tools.files.changes import delete_file, move_file
from planloop_executor.tools.files.grep import grep
from planloop_planner.turns.paths import covered_by
from planloop_runtime.worker.files import StepFiles
from tests.support.steps import FolderBlobs, call, make_step

VIDEO = 2 * 2**30
decomposed = partial(normalize, "NFD")


def with_listed(tmp_path, **settings):
    """A step with a large table and a video, and the list of what gets uploaded for it."""
    step, blobs, uploaded = (
        make_step(tmp_path, {"notes.txt": "a note"}, **settings),
        FolderBlobs(tmp_path / "blobs"),
        [],
    )
    listed = {
        name: FileEntry(digest=digest_of(name.encode()), size=size, holder="home", modified_ns=10**18)
        for name, size in {"big.csv": LARGE_BYTES + 1, "film.mp4": VIDEO}.items()
    }

    async def fetch(files):
        uploaded.extend(files)
        return {entry.digest: blobs.keep(b"real rows") for entry in files.values()}

    step.files = StepFiles(step.files.manifest | listed, blobs, fetch)
    return step, uploaded


async def test_code_lists_moves_and_deletes_large_files_with_no_upload(tmp_path):
    step, uploaded = with_listed(tmp_path)
    film = step.files.manifest["film.mp4"]
    printed = await call(shell, step, command="stat -c %s film.mp4; mkdir old; mv *.mp4 old; rm big.csv")
    assert (printed, uploaded) == (str(VIDEO).encode(), [])
    assert step.files.changes() == {"big.csv": None, "film.mp4": None, "old/film.mp4": film}


@pytest.mark.parametrize(
    "command",
    [
        "cat *.csv > out",
        "cp big.csv out; rm big.csv",
        "gzip big.csv; zcat big.csv.gz > out",
        "mv big.csv out; printf s >> out",
    ],
)
async def test_code_that_reads_a_large_file_gets_its_content(tmp_path, command):
    step, uploaded = with_listed(tmp_path)
    await call(shell, step, command=command)
    assert ((await step.files.read("out"))[:9], uploaded) == (b"real rows", ["big.csv"])


async def test_code_that_reads_a_file_past_the_limit_is_told_which(tmp_path):
    step, uploaded = with_listed(tmp_path)
    with pytest.raises(PlanloopError, match=r"film\.mp4.*raise the setting max_workspace_bytes"):
        await call(shell, step, command="head -c 10 film.mp4")
    assert uploaded == []


async def test_where_reads_cannot_be_seen_code_gets_what_fits_and_cannot_open_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(working_copy, "reads_are_visible", lambda _: False)
    step, _ = with_listed(tmp_path)
    assert (
        await call(shell, step, command="cat big.csv; head -c 1 film.mp4 || echo ', refused'") == b"real rows, refused"
    )
    assert ("film.mp4" in step.warnings[0], step.files.changes()) == (True, {})


async def test_a_search_names_a_video_and_does_not_upload_it(tmp_path):
    step, uploaded = with_listed(tmp_path, max_workspace_bytes=2 * VIDEO)
    assert (await call(grep, step, pattern="rows"), uploaded) == (b"big.csv:1:real rows", ["big.csv"])
    assert "film.mp4" in " ".join(step.warnings)


async def test_a_glob_deletes_folders_only_if_it_says_so(tmp_path):
    step = make_step(tmp_path, dict.fromkeys(["draft1.md", "drafts-final/draft2.md", "keep"], ""))
    assert await call(delete_file, step, path="draft*") == b"Deleted draft1.md"
    with pytest.raises(PlanloopError, match=r"write draft\*/"):
        await call(delete_file, step, path="draft*")
    await call(delete_file, step, path="draft*/")
    assert list(step.files.manifest) == ["keep"]


async def test_names_match_in_either_unicode_form(tmp_path):
    stored = decomposed("Büro/März.txt")
    step = make_step(tmp_path, {stored: "old", "März.txt": "other"})
    assert covered_by("Büro/März.txt", step.files.manifest) == [stored]
    assert await call(read_file, step, path="Büro/März.txt") == b"old"
    assert await call(shell, step, command="cat Büro/März.txt; echo newer > Büro/März.txt") == b"old"
    await call(write_file, step, path="Büro/März.txt", text="new")
    assert list(step.files.changes()) == covered(["Bü*/"], step.files.manifest) == [stored]
    with pytest.raises(PlanloopError, match="exists already"):
        await call(move_file, step, path=decomposed("Mä*.txt"), to="Büro/")
