"""The graders of the office and casual jobs pass a right solution, and fail near misses."""

import openpyxl
import pytest

from bench.quality import jobs
from bench.quality.data import select
from bench.quality.jobs.facts import Near, holds
from bench.quality.jobs.office import casual, formal, sealed
from bench.quality.jobs.office.graders import has_table
from bench.quality.results import Attempt
from bench.quality.scorer import is_right
from tests.bench.solutions import sealed as sealed_solutions
from tests.bench.solutions import work
from tests.bench.solutions.desk import Desk

MAKERS = {make.__name__: make for make in (*formal.JOBS, *casual.JOBS, *sealed.JOBS)}
SOLUTIONS = vars(work) | vars(sealed_solutions)


def laid_out(name, folder, seed=1):
    job = jobs.generate(MAKERS[name], seed)
    job.fill(folder)
    return job, Desk(folder)


@pytest.mark.parametrize("name", MAKERS)
def test_a_job_is_wrong_when_untouched_and_right_when_solved(name, tmp_path):
    job, desk = laid_out(name, tmp_path)
    verdicts = [job.grade("Done.", tmp_path), job.grade(SOLUTIONS[name](desk) or "Done.", tmp_path)]
    assert verdicts == [False, True]


def test_a_job_with_office_files_is_the_same_each_time(monkeypatch):
    before = jobs.generate(MAKERS["invoices_into_a_table"], 1)
    monkeypatch.setattr("time.time", lambda: 2e9)
    assert jobs.generate(MAKERS["invoices_into_a_table"], 1).files == before.files


@pytest.mark.parametrize(
    "slip",
    [
        lambda book: book["Staff"].cell(3, 6, 1),
        lambda book: book["Staff"].cell(1, 2, "Person"),
        lambda book: book["Staff"].delete_rows(21),
        lambda book: book.remove(book["Rooms"]),
        lambda book: setattr(book["Staff"]["A1"], "style", "Normal"),
    ],
)
def test_an_edit_is_wrong_if_anything_else_in_the_workbook_changed(slip, tmp_path):
    job, desk = laid_out("pay_rise", tmp_path)
    answer = work.pay_rise(desk)
    slip(book := openpyxl.load_workbook(tmp_path / "staff.xlsx"))
    book.save(tmp_path / "staff.xlsx")
    assert not job.grade(answer, tmp_path)


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("who,sum\nAnn,1200.5\nBo,7\n", True),
        ("Owed;;\n\nsum;note;name\n7,00 €;x;bo\n1.200,50 €;y;Ann\n", True),
        ("who,sum\nAnn,1200.5\nBo,7\nTotal,1207.5\n", True),
        ("who,sum\nAnn,7\nBo,1200.5\n", False),
        ("who,sum\nAnn,1200.5\nBo,7\nCy,1\n", False),
        ("who,sum\nAnn,1200.5\nBo,2025-01-07\n", False),
        ("who,a,b\nAnn,1200.5,0\nBo,0,7\n", False),
    ],
)
def test_a_table_is_right_in_any_layout_but_only_with_just_its_rows(text, right, tmp_path):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    assert has_table("*", [("Ann", 1200.5), ("Bo", 7)])("", tmp_path) is right


def test_a_figure_may_be_written_as_in_any_country():
    assert all(holds(text, 1234.5) for text in ("£1,234.50.", "1.234,50 €", "1\u202f234,5", "1234.5"))
    assert not any(holds(text, 1234.5) for text in ("1,235", "-1234.5", "11234.5"))
    assert holds("about 1,235", Near(1234.5))


def test_saying_that_there_is_no_answer_is_right_only_if_nothing_was_made_up():
    (item,) = select(None, ["jobs-office"], ids=["missing-file-1"])
    with item.workspace() as folder:
        assert is_right(item, Attempt("", error="Nein.", outcome="not_in_files"), folder)
        assert not is_right(item, Attempt("", error="The reply was cut off.", outcome="not_done"), folder)
        (folder / "mileage.csv").write_text("driver,miles\n")
        assert not is_right(item, Attempt("There is no such file.", outcome="not_in_files"), folder)
