"""The JSON and YAML 1.2 that people write: plans, schemas and settings."""

import json
from collections.abc import Iterable
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import KIB, MIB
from planloop_workspace.text import decode

_MAX_BYTES = 32 * MIB
_MAX_JSON_VALUES = 1_000_000
_MAX_YAML_VALUES = 50_000
_MAX_YAML_DEPTH = 100
_QUICKLY_READ = 8 * KIB


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise PlanloopError("bad_input", f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MAX_BYTES:
        raise PlanloopError("limit_exceeded", f"{path} is larger than {_MAX_BYTES // MIB} MiB")
    return decode(data, str(path))


def read_document(path: Path) -> Any:
    return parse_document(read_text(path), str(path))


def parse_document(text: str, name: str) -> Any:
    if sum(map(text.count, ",[{")) > _MAX_JSON_VALUES:
        raise PlanloopError("limit_exceeded", f"{name} has over {_MAX_JSON_VALUES:,} values; pass large data as files")
    try:
        return json.loads(text)
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError:
        return _parse_yaml(text, name)


def _too_deep(name: str) -> PlanloopError:
    return PlanloopError("limit_exceeded", f"{name} is nested too deeply")


def _measure(events: Iterable[Any], name: str) -> None:
    """Counts each alias as all that it stands for, since whoever reads the document will copy it out."""
    values = characters = 0
    anchors: dict[str, tuple[int, int] | None] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in events:
        # By name, since the events of two libraries come here.
        kind = type(event).__name__
        if kind == "AliasEvent":
            if (size := anchors.get(event.anchor, (0, 0))) is None:
                raise PlanloopError("bad_input", f"{name}: the alias *{event.anchor} stands inside what it names")
            values, characters = values + size[0], characters + size[1]
        if kind in ("ScalarEvent", "SequenceStartEvent", "MappingStartEvent"):
            opened.append((event.anchor, values, characters))
            anchors[event.anchor] = None
            values, characters = values + 1, characters + len(getattr(event, "value", ""))
        if kind in ("ScalarEvent", "SequenceEndEvent", "MappingEndEvent"):
            anchor, values_before, characters_before = opened.pop()
            anchors[anchor or ""] = values - values_before, characters - characters_before
        if len(opened) > _MAX_YAML_DEPTH:
            raise _too_deep(name)
        if values > _MAX_YAML_VALUES or characters > _MAX_BYTES:
            most = f"{_MAX_YAML_VALUES:,} values or {_MAX_BYTES // MIB} MiB of text"
            raise PlanloopError("limit_exceeded", f"{name} has over {most}, with each alias written out")


def _passes_quickly(text: str, name: str) -> bool:
    """ruamel.yaml takes seconds to get to the limit. libyaml knows only YAML 1.1, so it may not reach the end."""
    import yaml  # type: ignore[import-untyped,unused-ignore]

    with suppress(yaml.YAMLError, ValueError):
        _measure(yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)), name)
        return True
    return False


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
        # The two libraries differ on where an alias's name ends.
        if len(text) <= _QUICKLY_READ or not _passes_quickly(text, name) or "&" in text:
            _measure(YAML(typ="safe", pure=True).parse(text), name)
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
