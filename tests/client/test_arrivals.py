import sys

import pytest

from planloop._host import arrivals
from planloop._host.arrivals import Arrivals


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Lets some seconds pass, and gives the names of the files that are then whole."""
    now = [0.0]
    monkeypatch.setattr(arrivals, "monotonic", lambda: now[0])

    def after(seconds):
        now[0] += seconds
        return list(after.arrivals.whole_files())

    after.arrivals = Arrivals(tmp_path, ["*.pdf", "*.docx", "*.csv"], ["bills-*.csv"], settle_seconds=3)
    return after


def test_a_file_is_whole_once_it_has_been_still_and_comes_again_only_if_it_changes(tmp_path, look):
    (tmp_path / "Scan.PDF").write_text("one")
    assert look(0) == look(2) == []
    (tmp_path / "Scan.PDF").write_text("one two")
    assert (look(2), look(2), look(2)) == ([], [], ["Scan.PDF"])
    look.arrivals.mark("Scan.PDF", is_dealt_with=True)
    assert look(9) == []
    (tmp_path / "Scan.PDF").write_text("one two three")
    assert (look(1), look(3)) == ([], ["Scan.PDF"])


def test_working_files_links_folders_and_the_watchs_own_sheet_are_passed_over(tmp_path, look):
    for name in ("~$memo.docx", ".a.pdf", "a.pdf.crdownload", "a.txt", "bills-2026.csv", "a.planloop-t1.csv", "b.pdf"):
        (tmp_path / name).write_text("x")
    (tmp_path / "folder.pdf").mkdir()
    (tmp_path / "link.pdf").symlink_to("b.pdf")
    assert (look(0), look(99)) == ([], ["b.pdf"])


@pytest.mark.parametrize("mark", ["report.docx.part", "~$port.docx", ".~lock.report.docx#"])
def test_a_file_that_is_downloading_or_open_waits_and_in_time_says_why(tmp_path, look, mark):
    for name in ("report.docx", mark):
        (tmp_path / name).write_text("x")
    assert (look(0), look(9), look.arrivals.held) == ([], [], {})
    assert look(99) == [] and mark in look.arrivals.held["report.docx"]
    (tmp_path / mark).unlink()
    assert look(0) == ["report.docx"]


def test_an_empty_file_waits_longer(tmp_path, look):
    (tmp_path / "a.pdf").touch()
    assert (look(0), look(30), look(31)) == ([], [], ["a.pdf"])


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS does not tell whether a file is open")
def test_a_stalled_copy_waits_while_its_program_has_the_file_open(tmp_path, look):
    with (tmp_path / "a.pdf").open("wb", buffering=0) as file:
        file.write(b"half")
        assert look(0) == look(30) == []
    assert look(0) == ["a.pdf"]
