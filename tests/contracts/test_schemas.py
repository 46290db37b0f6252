"""JSON Schemas that users supply."""

import pytest
from pydantic import BaseModel, TypeAdapter, ValidationError

from planloop_contracts.schemas import UserSchema, violation

usable = TypeAdapter(UserSchema).validate_python


class Row(BaseModel):
    total: int


class Report(BaseModel):
    rows: list[Row]


def test_a_pydantic_model_is_a_schema_and_a_violation_names_its_place():
    schema = usable(Report)
    assert violation({"rows": [{"total": 1}]}, schema) is None
    assert violation({"rows": [{"total": "one"}]}, schema).startswith("rows.0.total: ")


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"$schema": 7}, "must be text"),
        ({"items": {"$ref": "#/$defs/missing"}}, "does not point inside"),
        ({"$ref": "urn:example:elsewhere"}, "does not point inside"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused(schema, cause):
    with pytest.raises(ValidationError, match=cause):
        usable(schema)
