import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.files.basic import read_file
from planloop_executor.tools.files.changes import delete_file, edit_file, move_file
from planloop_executor.tools.files.grep import grep
from planloop_executor.tools.tables.sql import sql
from tests.support import documents
from tests.support.steps import call, make_step

FILES = {"a.txt": "one\ntwo\ntwo\n", "notes/b.md": "Two birds\n", "notes/c.md": "three\n"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_an_edit_keeps_the_files_encoding_and_line_ends(tmp_path, encoding):
    step = make_step(tmp_path, {"menu.txt": "Café au lait\r\nprice: 3\r\n".encode(encoding)})
    await call(edit_file, step, path="menu.txt", old="lait\nprice: 3", new="lait\nprice: 4 €")
    assert await step.files.read("menu.txt") == "Café au lait\r\nprice: 4 €\r\n".encode(encoding)


@pytest.mark.parametrize(("old", "said"), [("two", "2 times"), ("onne", "nearest line is 'one'"), ("", "empty")])
async def test_an_edit_that_is_not_exact_is_refused(tmp_path, old, said):
    step = make_step(tmp_path, FILES)
    with pytest.raises(PlanloopError, match=said):
        await call(edit_file, step, path="a.txt", old=old, new="x")
    assert step.files.changes() == {}


@pytest.mark.parametrize(
    ("path", "to", "left"),
    [
        ("a.txt", "z.txt", ["notes/b.md", "notes/c.md", "z.txt"]),
        ("a.txt", "notes", ["notes/a.txt", "notes/b.md", "notes/c.md"]),
        ("notes", "old", ["a.txt", "old/b.md", "old/c.md"]),
        ("notes/*.md", ".", ["a.txt", "b.md", "c.md"]),
    ],
)
async def test_files_folders_and_globs_move(tmp_path, path, to, left):
    await call(move_file, step := make_step(tmp_path, FILES), path=path, to=to)
    assert sorted(step.files.manifest) == left


async def test_a_move_replaces_nothing_unasked_and_a_folder_is_deleted_whole(tmp_path):
    step = make_step(tmp_path, FILES)
    with pytest.raises(PlanloopError, match="exists already"):
        await call(move_file, step, path="notes/b.md", to="a.txt")
    await call(delete_file, step, path="notes/")
    assert list(step.files.manifest) == ["a.txt"]


async def test_grep_reads_documents_too(tmp_path):
    step = make_step(tmp_path, FILES | {"d.docx": documents.word(["Two ships"]), "e.bin": b"two\0"})
    found = (await call(grep, step, pattern="^two", ignore_case=True)).decode().splitlines()
    assert [line.split(":")[0] for line in found] == ["a.txt", "a.txt", "d.docx", "notes/b.md"]
    with pytest.raises(PlanloopError, match="set plain"):
        await call(grep, step, pattern="(")


@pytest.mark.parametrize("outside", ["../host.csv", "{}/host.csv", "notes/../../host.csv"])
async def test_no_tool_reaches_outside_the_workspace(tmp_path, outside):
    (tmp_path / "host.csv").write_text("n\n5\n")
    step, path = make_step(tmp_path, FILES), outside.format(tmp_path)
    for tool, args in [
        (read_file, {"path": path}),
        (edit_file, {"path": path, "old": "5", "new": "6"}),
        (move_file, {"path": "a.txt", "to": path}),
        (delete_file, {"path": path}),
        (grep, {"path": path, "pattern": "5"}),
        (sql, {"path": path, "query": "FROM t"}),
    ]:
        with pytest.raises(PlanloopError):
            await call(tool, step, **args)
    assert (step.files.changes(), (tmp_path / "host.csv").read_text()) == ({}, "n\n5\n")


async def test_grep_takes_several_paths(tmp_path):
    step = make_step(tmp_path, {"a.txt": "one", "b.txt": "one", "c/d.txt": "one"})
    assert await call(grep, step, pattern="one", path=["c", "a.txt", "a.*"]) == b"a.txt:1:one\nc/d.txt:1:one"


async def test_grep_with_no_match_finds_nothing_so_that_no_file_is_made_of_its_message(tmp_path):
    step = make_step(tmp_path, {"a.txt": "one"})
    assert await call(grep, step, pattern="two") == b"No line matches 'two'." and step.nothing
