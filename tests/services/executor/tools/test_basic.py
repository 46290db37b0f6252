import subprocess
import sys

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_text
from planloop_executor.tools.files.basic import echo, list_files, read_file, write_file
from tests.support.documents import workbook
from tests.support.steps import call, make_step

BINARY = bytes(range(256))


@pytest.mark.parametrize(
    ("name", "stored", "read"),
    [
        ("a.txt", "Café\r\n".encode("cp1252"), "Café\r\n".encode()),
        ("a.bin", BINARY, BINARY),
        ("a.xlsx", workbook(S=[["a", "b"], ["x, y", 2.0]]), b'a,b\n"x, y",2\n'),
        ("b.xlsx", workbook(S=[["a"]], T=[["b"]]), b"# S\na\n\n# T\nb\n"),
    ],
    ids=["text", "binary", "sheet", "sheets"],
)
async def test_read_file(tmp_path, name, stored, read):
    step = make_step(tmp_path, {name: stored})
    assert await call(read_file, step, path=f"./{name}") == read
    assert step.sources[0].path == name


async def test_any_bytes_pass_through(tmp_path):
    step, results = make_step(tmp_path, {"z": ""}), {"a": as_text(BINARY)}
    assert await call(echo, step, results, text="{{a}}") == BINARY
    assert await call(write_file, step, results, path="out/copy", text="{{a}}") == b"Wrote out/copy"
    assert await step.files.read("out/copy") == BINARY
    assert await call(list_files, step) == b'["out/copy","z"]'


@pytest.mark.parametrize("path", ["../a", ".git/config", "notes/", "notes", "notes/a.md/b"])
async def test_write_file_refuses_a_path_that_cannot_be_a_file(tmp_path, path):
    with pytest.raises(PlanloopError) as raised:
        await call(write_file, make_step(tmp_path, {"notes/a.md": ""}), path=path, text="x")
    assert raised.value.code == "bad_path"


def test_importing_the_tools_loads_no_heavy_library():
    code = (
        "import sys, planloop_executor.tools.builtin;"
        "print({'pandas', 'numpy', 'duckdb', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
