"""Documents into a table, a folder tidied, and the repair of a repository, on a real stack with a scripted model."""

import csv
import json
import re

import pytest

from planloop import Goal
from tests.support import documents
from tests.support.planning import planner
from tests.support.projects import index_pages, repository
from tests.support.running import goal_with, statuses, step
from tests.support.scripted_model import wanted_fields
from tests.support.sites import Site

WRONG_REWRITE = """```python
def newest(releases):
    return max(releases, key=len, default=None)
```"""
COMMAND = "python -m unittest discover -s tests"
EXTRACT = [
    {"id": "found", "tool": "extract_table", "args": {"path": "invoices/", "columns": ["total"]}},
    {"id": "save", "tool": "save_table", "args": {"path": "totals.csv", "table": "{{found}}"}},
]
FIX = [{"id": "fix", "tool": "fix_code", "args": {"problem": "The tests fail"}}]


@pytest.fixture
def project(tmp_path, package_index):
    package_index.pages, package_index.visits = index_pages(), []
    return repository(tmp_path / "project", package_index.url)


async def test_a_folder_becomes_a_table_and_only_a_mended_file_is_read_again(client, model, tmp_path):
    read = []

    def reply(request):
        if "total" not in wanted_fields(request):
            return "total"
        if "enum" in wanted_fields(request)["total"]:
            return json.dumps({"total": "amount"})
        read.append(re.search(r"Total\W+(\d+)", request["messages"][-1]["content"])[1])
        return json.dumps({"total": read[-1]})

    def totals():
        return {row["file"]: row["total"] for row in csv.DictReader((tmp_path / "totals.csv").open())}

    model.reply = planner(EXTRACT, otherwise=reply)
    (folder := tmp_path / "invoices").mkdir()
    (folder / "a.pdf").write_bytes(documents.pdf(["Total\t12"]))
    (folder / "b.docx").write_bytes(documents.word(["Total\t34"]))
    (folder / "c.pdf").write_bytes(documents.pdf(["Total\t56"])[:200])
    task = await client.run("Put each invoice's total in totals.csv", tmp_path, yes=True)
    assert totals() == {"invoices/a.pdf": "12", "invoices/b.docx": "34"}
    assert any("invoices/c.pdf" in warning and "damaged" in warning for warning in task.warnings)

    (folder / "c.pdf").write_bytes(documents.pdf(["Total\t56"]))
    await client.wait((await client.rerun(task.id, yes=True)).id)
    assert list(totals().values()) == ["12", "34", "56"] and read == ["12", "34", "56"]


async def test_a_folder_is_tidied_and_hidden_files_only_when_they_are_included(client, model, tmp_path):
    async def tidied(goal, reply, **options):
        model.reply = planner([{"id": "t", "tool": "tidy_files", "args": {"request": "{{goal}}"}}], otherwise=reply)
        task = await client.run(goal, tmp_path, yes=True, **options)
        return task, {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}

    for name in ("a.log", "b.tmp", "c.txt", ".DS_Store"):
        (tmp_path / name).write_text(name)
    task, files = await tidied("Put the logs away", "move: SELECT path, 'logs/' FROM files WHERE suffix = '.log'")
    assert (task.outcome, files) == ("done", {"logs/a.log", "b.tmp", "c.txt", ".DS_Store"})
    junk = "delete: SELECT path FROM files WHERE suffix = '.tmp' OR name = '.DS_Store'"
    task, files = await tidied("Delete the junk, hidden or not", junk)
    assert (task.outcome, task.left) == ("partial", ["delete the hidden files"]) and "b.tmp" not in files
    assert any("Hidden files were not looked at" in warning for warning in task.warnings)
    task, files = await tidied("Get rid of what the Mac left", junk, include=[".*"])
    assert (task.outcome, files) == ("done", {"logs/a.log", "c.txt"})


async def test_the_example_repository_is_set_up_and_repaired(client, model, project, package_index):
    def reply(request):
        is_gap = "MISSING LINE" in request["messages"][-1]["content"]
        return "return max(stable, key=Version, default=None)" if is_gap else WRONG_REWRITE

    model.reply = planner(FIX, otherwise=reply)
    tests = (project / "tests" / "test_report.py").read_bytes()
    task = await client.run(Goal(goal="Fix the bug that makes the tests fail", read_only=["tests/"]), project)
    assert "pip install" in task.plan.steps[0].args["command"] and package_index.visits == []
    await client.approve(task.requests[0])
    task = await client.wait(task.id)
    (request,) = task.requests
    assert "key=Version" in await client.diff(request)
    await client.approve(request)
    task = await client.wait(task.id)
    assert "The tests pass." in task.answer and set(statuses(task).values()) == {"completed"}
    assert [change.path for change in task.files] == ["releases/versions.py"]
    assert (project / "tests" / "test_report.py").read_bytes() == tests

    assert package_index.visits[-1].target.endswith(".whl")
    package_index.visits.clear()
    model.reply = planner([{"id": "tests", "tool": "shell", "args": {"command": COMMAND, "may_fail": True}}])
    assert (await client.run("Run the tests", project, yes=True)).answer.endswith("OK\nExit status 0")
    assert package_index.visits == []
    cheat = goal_with(step("cheat", "shell", command="rm tests/*.py"), read_only=["tests/"])
    assert (await client.run(cheat, project)).error.code == "read_only"


async def test_a_cure_that_breaks_another_test_is_mended_in_its_turn(client, model, project):
    def reply(request):
        asked = request["messages"][-1]["content"]
        if "MISSING LINE" in asked:
            return "return max(stable, key=Version)" if "default=None" not in asked else "pass"
        guarded = "return max(filter(is_stable, releases), key=Version) if releases else None"
        return f"```python\ndef newest(releases):\n    {guarded}\n```" if "ValueError" in asked else "It is right."

    model.reply = planner(FIX, otherwise=reply)
    task = await client.run(Goal(goal="Fix the bug that makes the tests fail", read_only=["tests/"]), project, yes=True)
    assert task.error is None
    assert "if releases else None" in (project / "releases" / "versions.py").read_text()


def test_a_setup_command_reaches_only_what_the_proxy_allows(stack, tmp_path):
    with Site(index_pages()) as unlisted:
        done = stack.cli("setup", repository(tmp_path / "project", unlisted.url), "--yes")
    assert (done.returncode, unlisted.visits) == (1, []) and "egress_allow" in done.stderr
