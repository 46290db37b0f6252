"""JSON values and JSON Schemas that users supply."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, JsonValue

MAX_DEPTH = 64


def shallow(value: Any) -> Any:
    """Refuses a value that JSON parsers might not read back, once it is wrapped in an event."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        holders = (node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list))
        if not (level := [inner for holder in holders for inner in holder]):
            return value
    raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")


Shallow = AfterValidator(shallow)


def violation(value: JsonValue, schema: dict[str, Any]) -> str | None:
    """How the value fails the schema, if it does."""
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    # The empty registry keeps jsonschema from fetching a remote $ref.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    if (error := exceptions.best_match(validator.iter_errors(value))) is None:
        return None
    place = ".".join(map(str, error.absolute_path))
    return f"{place}: {error.message[:300]}" if place else error.message[:300]


def _references(node: object) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    if isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _references(inner)


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry, exceptions
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("not a valid JSON Schema: $schema must be text")
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema: {error.message[:300]}") from None
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except exceptions.Unresolvable:
            raise ValueError(f"the $ref {reference!r} does not point inside the schema") from None
    return schema


def _schema_of_model(given: object) -> object:
    return given.model_json_schema() if isinstance(given, type) and issubclass(given, BaseModel) else given


UserSchema = Annotated[dict[str, JsonValue], BeforeValidator(_schema_of_model), Shallow, AfterValidator(_usable)]
