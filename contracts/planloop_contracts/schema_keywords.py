"""A JSON Schema validator in which no keyword can run for long.

jsonschema matches with `re`, which cannot be stopped and holds up the whole process. A pattern as plain as
`^(\\w+ ?)+$` takes years on a sentence that ends in a full stop. It also compares every pair of objects for
`uniqueItems`.
"""

from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry

_SECONDS_FOR_A_MATCH = 1.0


class SlowPattern(Exception):
    """Its text is the pattern."""


def validator_of(schema: dict[str, Any]) -> Validator:
    dialect = validators.validator_for(schema, Draft202012Validator)
    # jsonschema goes back to its own class wherever it meets `$schema`, as it does through a $ref to the root.
    plain = {word: part for word, part in schema.items() if word != "$schema"}
    # The empty registry keeps it from fetching a remote $ref.
    validator: Validator = _with_time_limits(dialect)(plain, registry=Registry())
    return validator


@cache
def _with_time_limits(dialect: Any) -> Any:
    def additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, dict) and (patterns := schema.get("patternProperties")):
            matched = [name for name in value if any(_matches(pattern, name) for pattern in patterns)]
            schema = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched])}
        yield from dialect.VALIDATORS["additionalProperties"](validator, allowed, value, schema)

    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": additional_properties,
        "uniqueItems": _unique_items,
    }
    extend: Any = validators.extend
    return extend(dialect, keywords)


def _pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _schema: Any) -> Iterator[ValidationError]:
    for pattern, subschema in patterns.items() if isinstance(value, dict) else ():
        for name in (name for name in value if _matches(pattern, name)):
            yield from validator.descend(value[name], subschema, path=name, schema_path=pattern)


def _unique_items(_validator: Any, wanted: bool, value: Any, _schema: Any) -> Iterator[ValidationError]:
    if wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError(f"{value!r} has non-unique elements")


def _hashable(value: Any) -> Hashable:
    """Equal where JSON Schema's values are: 1 is 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((name, _hashable(inner)) for name, inner in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else (type(value) is bool, value)


def _matches(pattern: str, text: str) -> bool:
    try:
        return regex.search(pattern, text, timeout=_SECONDS_FOR_A_MATCH, concurrent=True) is not None
    except TimeoutError:
        raise SlowPattern(pattern) from None
