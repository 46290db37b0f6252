"""Schemas and globs that would hold up the process that applies them."""

import pytest

from planloop_contracts import schema_keywords
from planloop_contracts.files import matching
from planloop_contracts.schemas import violation

SLOW, TEXT = "^(a|aa)+$", "a" * 80 + "."
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, TEXT),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": SLOW}, [TEXT]),
        ({"patternProperties": {SLOW: {}}}, {TEXT: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {TEXT: 1}),
    ],
)
def test_a_slow_pattern_is_stopped_and_named(schema, value, monkeypatch):
    monkeypatch.setattr(schema_keywords, "_SECONDS_FOR_A_MATCH", 0.02)
    assert f"{SLOW!r} is too slow" in violation(value, schema)


def test_unique_items_among_many_objects():
    many = [{"n": number, "tags": [number]} for number in range(20_000)]
    assert violation([*many, 1, True, [0], [False], "1", None, {}, []], {"uniqueItems": True}) is None
    assert violation([*many, {"tags": [7.0], "n": 7}], {"uniqueItems": True})


def test_a_glob_of_many_stars():
    names = ["quarterly report of the northern region, first draft.csv", "a/" * 40 + "b", "a/" * 40 + "c"]
    assert matching("*?" * 16 + "x", names) == []
    assert matching("*?" * 16 + "v", names) == names[:1]
    assert matching("**/a/" * 16 + "**/b", names) == names[1:2]


def test_patterns_choose_and_check_properties():
    schema = {"properties": {"id": {}}, "patternProperties": {"^x-": {"pattern": "^ok"}}, "additionalProperties": False}
    assert violation({"id": 1, "x-a": "okay", "x-b": 2}, schema) is None
    assert violation({"x-a": "no"}, schema) == "x-a: 'no' does not match '^ok'"
    assert "'other' was unexpected" in violation({"x-a": "ok", "other": 1}, schema)
