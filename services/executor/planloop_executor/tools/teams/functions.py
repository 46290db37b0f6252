"""A made tool's Python function: the schema of its arguments, and calling it in the sandbox."""

import ast
import json
from collections.abc import Mapping
from math import isclose
from typing import Any

from pydantic import JsonValue

from planloop_contracts.agents import MadeTool, ToolTest
from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_contracts.references import Bound, Code, Lookup, fill, text_of
from planloop_contracts.schemas import object_of, violation
from planloop_executor.tools.code.python import run_python
from planloop_runtime.worker.context import StepContext

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}


def signature_of(code: str, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The schemas of its arguments and of its result, read without running it."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise PlanloopError("bad_tool", f"the code is not valid Python: {error}") from None
    if not (found := [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name]):
        raise PlanloopError("bad_tool", f"the code must define a function {name}")
    given = found[-1].args
    if given.posonlyargs or given.vararg or given.kwarg:
        raise PlanloopError("bad_tool", f"each parameter of {name} must have a name to be passed by")
    properties = {each.arg: _schema_of(each.annotation) for each in (*given.args, *given.kwonlyargs)}
    if untyped := [parameter for parameter, schema in properties.items() if not schema]:
        raise PlanloopError("bad_tool", f"the parameter {untyped[0]} needs one of the types {', '.join(_TYPES)}")
    required = [each.arg for each in given.args[: len(given.args) - len(given.defaults)]]
    required += [each.arg for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default]
    arguments = object_of(required, **properties)
    return arguments, _schema_of(found[-1].returns)


def _schema_of(annotation: ast.expr | None) -> dict[str, Any]:
    match annotation:
        case ast.Name(id=name) if name.lower() in _TYPES:
            return {"type": _TYPES[name.lower()]}
        case ast.Subscript(value=holder, slice=inner):
            schema = _schema_of(holder)
            return schema | {"items": _schema_of(inner)} if schema.get("type") == "array" else schema
        case ast.BinOp(left=kind, op=ast.BitOr(), right=ast.Constant(value=None)):
            return _schema_of(kind)
    return {}


async def call_function(step: StepContext, name: str, code: str, calls: list[dict[str, JsonValue]]) -> list[JsonValue]:
    ending = f"\n\nprint('', __import__('json').dumps([{name}(**each) for each in "
    printed = await run_python(step, Code((code, ending, Bound([*calls]), "], allow_nan=False), sep='\\n')")))
    step.files.manifest.clear()
    try:
        results = json.loads(printed.rpartition(b"\n")[2])
    except ValueError:
        results = None
    if not isinstance(results, list) or len(results) != len(calls):
        raise PlanloopError("python_error", f"{name} ended without returning a result")
    return results


async def failed_test(step: StepContext, tool: MadeTool, tests: list[ToolTest]) -> str | None:
    for test in tests:
        if fault := violation(test.args, tool.parameters):
            return f"the arguments {text_of(test.args)[:200]} do not fit it: {fault}"
    try:
        results = await call_function(step, tool.name, tool.code, [test.args for test in tests])
    except PlanloopError as error:
        if error.code != "python_error":
            raise
        return error.message.strip()
    for test, result in zip(tests, results, strict=True):
        if not _is_same(result, test.result):
            return f"for {text_of(test.args)[:200]} it gives {json.dumps(result)[:200]}, not {json.dumps(test.result)}"
    return None


def _is_same(one: JsonValue, other: JsonValue) -> bool:
    if isinstance(one, float) and isinstance(other, int | float):
        return isclose(one, other, rel_tol=1e-6, abs_tol=1e-9)
    return one == other


async def run_made_tool(tool: MadeTool, step: StepContext, args: Mapping[str, JsonValue], lookup: Lookup) -> bytes:
    kinds = {name: schema["type"] for name, schema in tool.parameters["properties"].items()}
    values = {name: _as_type(fill(value, lookup), kinds.get(name)) for name, value in args.items() if value is not None}
    if fault := violation(values, tool.parameters):
        raise PlanloopError("bad_arguments", fault)
    (result,) = await call_function(step, tool.name, tool.code, [values])
    return as_bytes(text_of(result))


def _as_type(value: JsonValue, kind: str | None) -> JsonValue:
    """A step's result is text, even where it spells a number or a list."""
    if kind == "string" or not isinstance(value, str):
        return text_of(value) if kind == "string" else value
    try:
        parsed: JsonValue = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return parsed
