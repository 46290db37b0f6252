from dataclasses import replace

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.code.repair import fix_code as module
from planloop_executor.tools.code.repair.fix_code import fix_code
from planloop_executor.tools.code.repair.runners import find_test_command
from tests.support.replies import Replies
from tests.support.steps import call, make_step

TEST = """import unittest
from half import half

class Test(unittest.TestCase):
    def test_half(self):
        assert half(8) == 4
"""
WRONG = '"""Halves numbers."""\n\ndef half(n):\n    return n * 2\n'
RIGHT = "```python\ndef half(n):\n    return n // 2\n```"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"planloop.yaml": "test: make check", "test_a.py": ""}, "make check"),
        ({"my tests/test_a.py": TEST}, "python -m unittest discover -s 'my tests'"),
        ({"a_test.py": "def test_a(): ..."}, "python -m pytest -q"),
        ({"go.mod": ""}, "go test ./..."),
    ],
)
async def test_the_test_command_follows_from_the_files(tmp_path, files, command):
    assert await find_test_command(make_step(tmp_path, files).files) == command


async def test_a_stronger_model_has_the_last_try_and_the_result_says_that_the_tests_pass(tmp_path):
    stronger = Replies(RIGHT)
    model = replace(Replies("It is right.").model, stronger=stronger.model)
    step = make_step(tmp_path, {"half.py": WRONG, "test_half.py": TEST}, model)
    result = (await call(fix_code, step, problem="Repariere es")).decode()
    assert "+    return n // 2" in result and result.endswith("The tests pass.\nOK")
    assert list(step.files.changes()) == ["half.py"] and "Halves numbers." in stronger.questions[0]


async def test_code_whose_tests_hang_is_repaired(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_FIRST_RUN_SECONDS", 0.3)
    files = {"half.py": "def half(n):\n    while True: pass\n", "test_half.py": TEST}
    assert b"The tests pass." in await call(
        fix_code, make_step(tmp_path, files, Replies(RIGHT).model), problem="Fix it"
    )


async def test_a_read_only_file_is_left_alone(tmp_path):
    step = make_step(tmp_path, {"half.py": WRONG, "test_half.py": TEST}, Replies(RIGHT).model)
    with pytest.raises(PlanloopError, match="no code that may be changed"):
        await call(fix_code, replace(step, read_only=["half.py"]), problem="Fix it")
