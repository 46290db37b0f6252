"""The JSON and YAML 1.2 that people write: plans, schemas and settings."""

import json
from io import StringIO
from pathlib import Path
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.text import decode


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise PlanloopError("bad_input", f"cannot read {path}: {error.strerror}") from None


def read_document(path: Path) -> Any:
    return parse_document(read_text(path), str(path))


def parse_document(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _parse_yaml(text, name)


def _parse_yaml(text: str, name: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import ConstructorError, SafeConstructor
    from ruamel.yaml.error import YAMLError

    class JsonConstructor(SafeConstructor):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            if any(isinstance(key.value, list) for key, _ in node.value):
                raise ConstructorError(problem="text that starts with {{ needs quotes", problem_mark=node.start_mark)
            return super().construct_mapping(node, deep)

    JsonConstructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = JsonConstructor
    try:
        return yaml.load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        place = f"{name}, line {mark.line + 1}" if mark else name
        raise PlanloopError("bad_input", f"{place}: not valid JSON or YAML: {cause}") from None


def as_yaml(document: Any) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

    def readable(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: readable(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [readable(inner) for inner in value]
        if not isinstance(value, str) or value.isprintable():
            return value
        is_block = "\n" in value.strip() and value.replace("\n", "").isprintable() and not value[0].isspace()
        return LiteralScalarString(value) if is_block else DoubleQuotedScalarString(value)

    yaml, text = YAML(), StringIO()
    yaml.width = 1 << 30
    yaml.dump(readable(document), text)
    return text.getvalue()
