"""An export holds what its task used, and nothing of a protected file unless asked."""

import json
import zipfile

import pytest

from planloop._sdk.disclosure import without_text
from tests.support.running import goal_with, step

KEY = "the-key-itself-0123456789"
FILES = {"id_rsa": KEY, "used.txt": "Used", "coded.txt": "Coded", "edited.txt": "Before", "bystander.txt": "Aside"}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def blobs_in(members):
    return {text for name, text in members.items() if name.startswith("blobs/")}


async def test_it_has_only_the_files_that_were_used_and_is_private(client, folder, tmp_path):
    steps = (
        step("read", "read_file", path="{{inputs.file}}"),
        step("code", "shell", command="cat coded.txt"),
        step("save", "write_file", path="edited.txt", text="After"),
    )
    task = await client.run(goal_with(*steps, inputs={"file": "used.txt"}), folder)
    path = tmp_path / "task.zip"
    assert await client.export(task.id, path) == []
    members = contents(path)
    assert blobs_in(members) == {"Used", "Coded", "Before", "After"}
    assert "bystander" not in str(members) and path.stat().st_mode & 0o077 == 0


async def test_a_protected_files_text_is_nowhere_in_it_unless_asked(client, model, folder, tmp_path):
    model.reply = lambda _: KEY[::-1]
    steps = (
        step("used", "read_file", path="used.txt"),
        step("key", "read_file", path="id_rsa"),
        step("turn", "ask", prompt="Reverse {{key}}"),
        step("save", "write_file", path="copy.txt", text="{{key}}"),
        step("say", "echo", text="{{key}} {{turn}}"),
    )
    goal = goal_with(*steps, conversation="exported-keys", project="exported-keys")
    task = await client.run(goal, folder, yes=True)
    assert KEY in task.answer
    exports = {task.id: client, goal.conversation: client.conversations}
    for number, (name, owner) in enumerate([*exports.items(), (goal.project, client.projects)]):
        notes = await owner.export(name, path := tmp_path / f"{number}.zip")
        members = contents(path)
        assert "id_rsa" in notes[0] and "--protected" in members["left-out.txt"]
        assert KEY not in str(members) and KEY[::-1] not in str(members) and blobs_in(members) == {"Used"}
    assert json.loads(contents(tmp_path / "0.zip")["task.json"])["steps"][1]["tool"] == "read_file"
    path = tmp_path / "all.zip"
    assert await client.export(task.id, path, protected=True) == []
    assert KEY in blobs_in(contents(path)) and KEY in contents(path)["calls.jsonl"]


async def test_a_key_that_came_into_a_task_by_another_way_is_noticed(client, folder, tmp_path):
    task = await client.run(goal_with(step("say", "echo", text=KEY)), folder)
    assert await client.export(task.id, tmp_path / "task.zip")
    assert KEY not in str(contents(tmp_path / "task.zip"))


def test_text_cannot_pass_under_the_name_of_a_harmless_field():
    record = {"status": "completed", "output": {"id": KEY}, "inputs": {"path": KEY}, "answer": KEY, "tokens": 5}
    assert without_text(record) == record | {"output": None, "inputs": {}, "answer": "(withheld)"}
