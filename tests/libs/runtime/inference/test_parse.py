import pytest

from planloop_contracts.base import PlanloopError
from planloop_runtime.inference.parse import json_in, without_reasoning
from planloop_runtime.inference.tagged_calls import from_tagged_calls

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


def test_prose_may_hold_other_brackets_and_other_json_first():
    assert json_in('For {name}, as in [1] and {"m": 2}: {"n": 1}', SCHEMA) == {"n": 1}


def _call(name, **arguments):
    args = {"type": "object", "properties": arguments, "required": list(arguments)}
    properties = {"id": {"type": "string"}, "tool": {"enum": [name]}, "args": args}
    return {"type": "object", "properties": properties, "required": list(properties)}


CALLS = {"anyOf": [_call("add", a={"type": "integer"}, b={"type": "string"}), _call("list_files")]}
PLAN = {"type": "object", "properties": {"steps": {"type": "array", "items": CALLS}}, "required": ["steps"]}


@pytest.mark.parametrize(
    "text",
    [
        'I will.\n<tool_call>\n{"name": "add", "arguments": {"a": 1, "b": "2"}}\n</tool_call>'
        '<tool_call>{"name": "list_files"}</tool_call>',
        "<tool_call><function=add>\n<parameter=a>\n1\n</parameter>\n<parameter=b>\n2\n</parameter></function></tool_call>"
        "<tool_call><function=list_files></function></tool_call>",
        '<calls><invoke name="add"><parameter name="a">1</parameter><parameter name="b">2</parameter></invoke>'
        '<invoke name="list_files"/></calls>',
        "<add><a>1</a><b>2</b></add> and then <list_files></list_files>",
        "<call><name>add</name><args><a>1</a><b>2</b></args></call><call><name>list_files</name></call>",
    ],
)
def test_tagged_calls_become_what_the_schema_asks_for(text):
    first = {"id": "step1", "tool": "add", "args": {"a": 1, "b": "2"}}
    assert from_tagged_calls(text, PLAN) == {"steps": [first, {"id": "step2", "tool": "list_files", "args": {}}]}


@pytest.mark.parametrize("text", ["<b>add</b> them", "<rm><path>x</path></rm>", "<add><a>one</a><b>2</b></add>"])
def test_tags_that_are_no_valid_call_give_nothing(text):
    assert from_tagged_calls(text, PLAN) is None
