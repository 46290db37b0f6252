import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.reasoning import write_code as module
from planloop_executor.tools.reasoning.write_code import write_code
from tests.support.replies import Replies
from tests.support.steps import call, make_step

REQUEST = "Write a Python function so that\ndouble(2) == 4\ndouble(0.1) == 0.2"


def step_that_writes(tmp_path, body):
    replies = Replies(f"```python\ndef double(n):\n    {body}\n```")
    return make_step(tmp_path, {"notes.txt": "mine"}, replies.model), replies


async def test_code_that_meets_the_examples_is_the_result_and_touches_no_file(tmp_path):
    body = "import os; assert not os.path.exists('notes.txt'); open('x', 'w'); print('[1]'); return n * 3 - n"
    step, _ = step_that_writes(tmp_path, body)
    assert await call(write_code, step, request=REQUEST) == f"def double(n):\n    {body}".encode()
    assert not step.warnings and not step.files.changes()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return n * n", "double(0.1) should give 0.2, but gave 0.01"),
        ("return m", "double(2) should give 4, but raised NameError"),
        ("import os; os._exit(0)", "ended the process"),
    ],
)
async def test_with_strict_a_miss_fails_the_step_and_says_what_it_was(tmp_path, body, cause):
    with pytest.raises(PlanloopError) as failure:
        await call(write_code, step_that_writes(tmp_path, body)[0], request=REQUEST, strict=True)
    assert failure.value.code == "examples_failed"
    assert cause in failure.value.message and body in failure.value.message


async def test_code_that_never_ends_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_TRIAL_SECONDS", 0.3)
    with pytest.raises(PlanloopError, match="did not finish"):
        await call(write_code, step_that_writes(tmp_path, "while True: pass")[0], request=REQUEST, strict=True)


async def test_code_that_still_misses_is_kept_with_a_warning(tmp_path):
    step, replies = step_that_writes(tmp_path, "return 4")
    assert b"return 4" in await call(write_code, step, request=REQUEST, lesson="Do not square it.")
    assert "Do not square it." in replies.questions[0] and "should give 0.2" in step.warnings[0]


async def test_examples_in_prose_are_listed_by_the_model_and_a_miss_earns_another_try(tmp_path):
    listed = ["double(3) == 6", "double(5) == 11"]
    replies = Replies("def double(n): return (", "def double(n): return n * n", listed, "def double(n): return n + n")
    step = make_step(tmp_path, model=replies.model)
    assert b"n + n" in await call(write_code, step, request="Schreibe double. Aus 3 wird 6.")
    assert "double(3) should give 6, but gave 9" in replies.questions[3] and not step.warnings


async def test_code_with_no_examples_is_marked_as_untried(tmp_path):
    step, _ = step_that_writes(tmp_path, "return n + n")
    await call(write_code, step, request="Write a function that doubles.")
    assert "has not been run" in step.warnings[0]
