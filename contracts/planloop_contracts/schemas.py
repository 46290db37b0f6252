"""JSON values, and the JSON Schemas that describe them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, JsonValue, ValidationInfo

if TYPE_CHECKING:
    from referencing._core import Resolver

MAX_DEPTH = 64
MAX_SCHEMA_VALUES = 10_000
_MAX_SUBSCHEMAS_FOR_A_VALUE = 10_000
_APPLY_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_DEPENDENT = ("dependentSchemas", "dependencies")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


@dataclass
class Intake:
    """The context for validating a message that arrives. A stored one has none, and so stays readable."""

    schema_values: int = 0


def object_of(required: Collection[str] | None = None, /, **properties: dict[str, Any]) -> dict[str, Any]:
    """The schema of an object with just these properties. All are required, unless some are named."""
    required = list(properties if required is None else required)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def shallow(value: Any) -> Any:
    """Refuses a value that JSON parsers might not read back, once it is wrapped in an event."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        holders = (node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list))
        if not (level := [inner for holder in holders for inner in holder]):
            return value
    raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")


def _values_in(value: object) -> Iterator[object]:
    """Itself, and all that it holds, keys included."""
    pending = [value]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, dict | list):
            pending += [*node, *node.values()] if isinstance(node, dict) else node


def _storable(value: Any, info: ValidationInfo) -> Any:
    shallow(value)
    # JSON is read as UTF-8, which has no half characters.
    for node in _values_in(value) if info.mode == "python" else ():
        if isinstance(node, str) and not node.isascii():
            try:
                node.encode()
            except UnicodeEncodeError as error:
                raise ValueError(f"it holds half of a character, {node[error.start]!a}") from None
    return value


Shallow = AfterValidator(_storable)


def violation(value: JsonValue, schema: dict[str, Any]) -> str | None:
    """How the value fails the schema, if it does."""
    from jsonschema import exceptions

    from planloop_contracts.schema_keywords import SlowPattern, validator_of

    validator = validator_of(schema)
    try:
        if (error := exceptions.best_match(validator.iter_errors(value))) is None:
            return None
    except SlowPattern as slow:
        return f"the pattern {str(slow)[:200]!r} is too slow on this value; simplify it"
    except RecursionError:
        return "the schema refers to itself without end, or the value is nested too deeply"
    place = ".".join(map(str, error.absolute_path))
    return f"{place}: {error.message[:300]}" if place else error.message[:300]


def _references(node: object) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    if isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _references(inner)


def _refuse_endless(schema: dict[str, Any], root: "Resolver[Any]") -> None:
    """A schema may refer to itself for a part of the value, as a tree's does, but not for the same value."""
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    counts: dict[int, int | None] = {}

    def applied(node: object, resolver: "Resolver[Any]") -> int:
        if not isinstance(node, dict):
            return 1
        if id(node) not in counts:
            counts[id(node)] = None
            if isinstance(node.get("$id"), str):
                resolver = resolver.in_subresource(DRAFT202012.create_resource(node))
            parts = [node[word] for word in _APPLY_IN_PLACE if word in node]
            parts += [list(named.values()) for word in _DEPENDENT if isinstance(named := node.get(word), dict)]
            inner = [(each, resolver) for part in parts for each in (part if isinstance(part, list) else [part])]
            for reference in (node[word] for word in _REFERENCES if isinstance(node.get(word), str)):
                with suppress(Unresolvable):
                    inner.append(((found := resolver.lookup(reference)).contents, found.resolver))
            counts[id(node)] = 1 + sum(applied(*each) for each in inner)
        if (count := counts[id(node)]) is None:
            raise ValueError("the schema refers to itself without end")
        if count > _MAX_SUBSCHEMAS_FOR_A_VALUE:
            raise ValueError(f"the schema applies over {_MAX_SUBSCHEMAS_FOR_A_VALUE:,} subschemas to one value")
        return count

    try:
        for node in _values_in(schema):
            applied(node, root)
    except RecursionError:
        raise ValueError("the schema's references are nested too deeply") from None


def _usable(schema: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry, exceptions
    from referencing.jsonschema import DRAFT202012

    if isinstance(intake := info.context, Intake):
        intake.schema_values += sum(1 for _ in islice(_values_in(schema), MAX_SCHEMA_VALUES + 1))
        if intake.schema_values > MAX_SCHEMA_VALUES:
            raise ValueError(f"the schemas have over {MAX_SCHEMA_VALUES:,} keys and values together")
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
    if isinstance(intake, Intake):
        _refuse_endless(schema, resolver)
    return schema


def _schema_of_model(given: object) -> object:
    return given.model_json_schema() if isinstance(given, type) and issubclass(given, BaseModel) else given


UserSchema = Annotated[dict[str, JsonValue], BeforeValidator(_schema_of_model), Shallow, AfterValidator(_usable)]
