"""Reads the JSON and YAML 1.2 that people write: plans, schemas and settings."""

import json
from pathlib import Path
from typing import Any

from planloop_contracts.base import PlanloopError
from planloop_workspace.text import decode


def read_document(path: Path) -> Any:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PlanloopError("bad_input", f"cannot read {path}: {error.strerror}") from None
    return parse_document(decode(data, str(path)), str(path))


def parse_document(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _parse_yaml(text, name)


def _parse_yaml(text: str, name: str) -> Any:
    from ruamel.yaml import YAML, YAMLError
    from ruamel.yaml.constructor import SafeConstructor

    class DatesStayText(SafeConstructor):
        pass

    DatesStayText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = DatesStayText
    try:
        return yaml.load(text)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        place = f"{name}, line {mark.line + 1}" if mark else name
        raise PlanloopError("bad_input", f"{place}: not valid JSON or YAML: {cause}") from None
