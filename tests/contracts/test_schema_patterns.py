"""A schema's patterns match as they always did, and a slow one fails its value alone."""

import pytest

from planloop_contracts import schema_patterns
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
    monkeypatch.setattr(schema_patterns, "_SECONDS_FOR_A_MATCH", 0.02)
    assert f"{SLOW!r} is too slow" in violation(value, schema)


def test_patterns_choose_and_check_properties():
    schema = {"properties": {"id": {}}, "patternProperties": {"^x-": {"pattern": "^ok"}}, "additionalProperties": False}
    assert violation({"id": 1, "x-a": "okay", "x-b": 2}, schema) is None
    assert violation({"x-a": "no"}, schema) == "x-a: 'no' does not match '^ok'"
    assert "'other' was unexpected" in violation({"x-a": "ok", "other": 1}, schema)
