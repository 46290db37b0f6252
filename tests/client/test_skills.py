"""Finding the skills of a workspace and of its user."""

import pytest

from planloop._sdk.skills import _read_skills, find_skills
from planloop_runtime.settings import Settings

GOOD = "---\nname: tally\ndescription: Counts things.\n---\nCount.\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (GOOD.replace("\n", "\r\n").encode("utf-8-sig"), "Counts things."),
        (("\n" + GOOD).encode("utf-16"), "Counts things."),
        (GOOD.replace("Counts things.", ">\n  Counts\n  things.\nlicense: MIT"), "Counts things."),
        (GOOD.replace("Counts things.", "Use when: things need counting"), "Use when: things need counting"),
        (GOOD.replace("name: tally\n", ""), "Counts things."),
    ],
)
def test_a_skill_is_read_as_people_save_it(tmp_path, content, description):
    (skill,) = find_skills(write(tmp_path, {".agents/skills/tally/SKILL.md": content}), Settings())
    assert (skill.name, skill.description, skill.problem) == ("tally", description, None)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "must begin with"),
        ("---\nname: a\ndescription: Never closed\n", "must begin with"),
        ("---\nname: a\n---\n", "no `description:`"),
        ("---\nname: ../a\ndescription: Up\n---\n", "has the name '../a'"),
        ("---\nname: [a\ndescription: Open\n---\n", "line 3"),
        ("a" * 300_000, "256 KiB"),
    ],
    ids=range(6),
)
def test_a_broken_skill_says_why_and_spoils_no_other(tmp_path, content, problem):
    write(tmp_path, {".agents/skills/a/SKILL.md": content, ".claude/skills/tally/SKILL.md": GOOD})
    broken, good = find_skills(tmp_path, Settings())
    assert problem in broken.problem and (good.name, good.problem) == ("tally", None)


def test_the_workspaces_skill_goes_before_the_users(tmp_path):
    user = write(tmp_path / "user", {"tally/SKILL.md": GOOD, "other/SKILL.md": GOOD.replace("tally", "other")})
    workspace = write(tmp_path / "work", {".agents/skills/tally/SKILL.md": GOOD})
    found = find_skills(workspace, Settings().model_copy(update={"skill_folders": [user]}))
    assert [each.path for each in found] == [str(workspace / ".agents/skills/tally"), str(user / "other")]


def test_a_skill_brings_no_key_no_protected_file_and_nothing_from_outside_the_workspace(tmp_path):
    outside = write(tmp_path / "outside", {"SKILL.md": GOOD, "diary.txt": "Mine"})
    files = {"SKILL.md": GOOD, "scripts/a.py": "", ".env": "A=1", "id_rsa": "", "assets/pay.csv": "", ".git/HEAD": ""}
    skill = write(tmp_path / "work/.agents/skills/tally", files)
    (skill / "diary.txt").symlink_to(outside / "diary.txt")
    (skill.parent / "linked").symlink_to(outside)
    settings = Settings(protected=["/.agents/skills/tally/assets/"])
    (linked, none), (_, taken) = _read_skills(tmp_path / "work", settings)
    assert "link" in linked.problem and not none and sorted(taken) == ["SKILL.md", "scripts/a.py"]


@pytest.mark.parametrize(("ignored", "files"), [("*.local", ["SKILL.md"]), (".claude/", ["SKILL.md", "login.local"])])
def test_a_skill_brings_no_file_that_git_excludes_unless_all_of_it_is(tmp_path, ignored, files):
    write(tmp_path, {".gitignore": ignored})
    write(tmp_path / ".claude/skills/tally", {"SKILL.md": GOOD, "login.local": "heron"})
    [(_, taken)] = _read_skills(tmp_path, Settings())
    assert sorted(taken) == files
