import subprocess
from types import SimpleNamespace

from planloop._sdk.diffs import describe_changes
from planloop_contracts.files import FileChange, FileEntry
from planloop_runtime.settings import Settings
from tests.support.diffs import BLOBS, change
from tests.support.documents import workbook


async def download(digests):
    for digest in digests:
        yield digest, BLOBS[digest]


async def diff(*changes, full=False):
    link = SimpleNamespace(settings=Settings(), blobs=SimpleNamespace(download=download))
    return await describe_changes(link, changes, full)


def apply(patch, folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=folder, check=True)
    return {path.name: path.read_text() for path in folder.iterdir()}


async def test_git_applies_the_diff_of_plain_text(tmp_path):
    patch = await diff(change("edit", "one\ntwo", "one\n2\n"), change("gone", "bye\n", None), change("new", None, "hi"))
    assert apply(patch, tmp_path, {"edit": "one\ntwo", "gone": "bye\n"}) == {"edit": "one\n2\n", "new": "hi"}


async def test_git_applies_the_full_diff_of_tables_moves_and_long_texts(tmp_path):
    long = "".join(f"{number},{number}\n" for number in range(1200))
    before = {"a.csv": "x,y\n", "old name": "moved\n", "over": "wins\n", "under": "loses\n"}
    after = {"a.csv": f"x,y\n{long}", "new\nname": "moved\n", "under": "wins\n", "long": long}
    changes = [change(name, before.get(name), after.get(name)) for name in before | after]
    assert apply(await diff(*changes, full=True), tmp_path, before) == after
    short = await diff(*changes)
    assert "~ old name → new\\nname\n~ over → under\n" in short and "-loses" in short and " and 205 added;" in short


async def test_many_moves_and_many_files_are_summed_up():
    moves = [each for n in range(1500) for each in (change(f"in/{n}", f"{n}", None), change(f"out/{n}", None, f"{n}"))]
    lines = (await diff(*moves)).splitlines()
    assert lines[1:3] == ["@@ 1,500 files from in/ to out/", "~ in/0 → out/0"]
    assert lines[5:] == ["  … and 1,497 more, with the same names"]
    text = await diff(*(change(f"{n}.txt", None, f"new {n}") for n in range(400)), change("z.txt", "mine", None))
    assert "-mine" in text and text.endswith("… and 0 more changed, 0 deleted and 101 new\n")


async def test_a_file_that_cannot_be_compared_gets_a_sentence_and_the_next_is_shown():
    video = FileChange(path="v.mp4", before=FileEntry(digest="0" * 64, size=2 * 10**9), after=None)
    book = workbook(Sheet=[["a"], ["kept"]])
    broken, large, *rest = (await diff(change("a.xlsx", book, book[:900]), video, change("b.xlsx", None, book))).split(
        "\n"
    )
    assert broken.startswith("=== a.xlsx: changed workbook") and "Its content is not shown" in broken
    assert large.startswith("=== v.mp4: deleted file, 2.0 GB") and "+ row 2: kept" in rest
