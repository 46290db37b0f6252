"""Turns a typed function into a tool."""

import asyncio
import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError, create_model
from pydantic_core import to_json

from planloop_contracts.base import PlanloopError, describe_invalid
from planloop_contracts.content import as_bytes
from planloop_contracts.references import Code, Lookup, bind, fill, text_of
from planloop_contracts.tools import Effects, Guide, ToolSpec
from planloop_runtime.secrets.filling import Filler, addresses_among
from planloop_runtime.secrets.hiding import hide_in_bytes
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.discretion import hiding_secrets

Arguments = Mapping[str, JsonValue]


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    function: Callable[..., Any]
    values: Callable[[StepContext, Arguments, Lookup], dict[str, Any]]
    """Turns a step's arguments into the function's."""
    meets_secrets: bool = False
    destination: str | None = None
    """The URL that it sends its arguments to, if that is fixed."""

    async def call(self, step: StepContext, args: Arguments, lookup: Lookup) -> bytes:
        if not self.meets_secrets:
            return await self._run(self.values(step, args, lookup))
        secrets = Filler(step.settings.home, lookup)
        async with hiding_secrets(step):
            values = self.values(step, args, secrets.look_up)
            if step_secrets := list(secrets.used.values()):
                named = addresses_among({name: fill(value, secrets.look_up) for name, value in args.items()})
                secrets.check_destinations([self.destination] if self.destination else named)
                step.secrets = step_secrets
            return await asyncio.to_thread(hide_in_bytes, await self._run(values))

    async def _run(self, values: dict[str, Any]) -> bytes:
        if inspect.iscoroutinefunction(self.function):
            result = await self.function(**values)
        else:
            result = await asyncio.to_thread(self.function, **values)
        if isinstance(result, bytes):
            return result
        return as_bytes(result) if isinstance(result, str) else b"" if result is None else to_json(result)


def _typed_values(
    hints: Mapping[str, Any], model: type[BaseModel], step: StepContext, args: Arguments, lookup: Lookup
) -> dict[str, Any]:
    # Text goes around pydantic, which refuses the escapes that stand for bytes that are not UTF-8.
    verbatim: dict[str, str | Code] = {}
    for name, value in args.items():
        if hints.get(name) is Code or (hints.get(name) == Code | None and value):
            verbatim[name] = bind(text_of(value), lookup)
        elif hints.get(name) is str:
            verbatim[name] = text_of(fill(value, lookup))
    typed = {name: "" if name in verbatim else fill(value, lookup) for name, value in args.items()}
    try:
        values = vars(model.model_validate(typed)) | verbatim
    except ValidationError as error:
        raise PlanloopError("bad_arguments", describe_invalid(error)) from None
    return values | {name: step for name, hint in hints.items() if hint is StepContext}


def tool(
    *,
    effects: Effects,
    repeatable: bool | None = None,
    sandboxed: bool = False,
    uses_model: bool = False,
    uses_files: bool = False,
    guide: Guide | None = None,
) -> Callable[[Callable[..., Any]], Tool]:
    """Makes a tool of a function, named and described as the function is.

    A parameter annotated `StepContext` gets the running step. Text and bytes are returned as they are, and
    anything else as JSON. A tool with `outside` effects is not repeatable unless it says so.
    """

    def decorate(function: Callable[..., Any]) -> Tool:
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in hints:
                raise TypeError(f"the parameter {name} of the tool {function.__name__} needs a type")
            if hints[name] is not StepContext:
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[name] = (str if hints[name] in (Code, Code | None) else hints[name], default)
        # A parameter may well be called `schema` or `json`, as methods of a model are.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Field name .* shadows an attribute")
            arguments = create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        spec = ToolSpec(
            name=function.__name__,
            description=inspect.getdoc(function) or function.__name__.replace("_", " "),
            parameters=arguments.model_json_schema(),
            effects=effects,
            repeatable=effects != "outside" or bool(repeatable),
            sandboxed=sandboxed,
            uses_model=uses_model,
            uses_files=uses_files or effects == "workspace",
            guide=guide or Guide(),
        )
        return Tool(spec, function, partial(_typed_values, hints, arguments), meets_secrets=effects == "outside")

    return decorate
