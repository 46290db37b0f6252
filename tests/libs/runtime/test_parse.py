import pytest

from planloop_contracts.base import PlanloopError
from planloop_runtime.inference.parse import json_in, without_reasoning

SCHEMA = {"type": "object", "required": ["n"]}


@pytest.mark.parametrize(
    ("text", "visible"),
    [("<think>a</think>\nYes", "Yes"), ('draft {"n": 0}</think>Yes', "Yes"), ("<think>never ends", ""), ("<thi", "")],
)
def test_reasoning_never_reaches_an_answer(text, visible):
    assert without_reasoning(text) == visible


@pytest.mark.parametrize("text", ['{"n": 1}', 'Here [it] is:\n```json\n{"n": 1}\n```', 'Sure: {"n": 1}. {"n": 2}'])
def test_json_is_found_bare_in_a_fence_or_in_prose(text):
    assert json_in(text, SCHEMA) == {"n": 1}


@pytest.mark.parametrize("text", ["No.", '{"m": 1}', '{"n": NaN}', '{"a": {"n": 1}', "[" * 100_000])
def test_anything_else_is_bad_output(text):
    with pytest.raises(PlanloopError) as refusal:
        json_in(text, SCHEMA)
    assert refusal.value.code == "bad_output"
