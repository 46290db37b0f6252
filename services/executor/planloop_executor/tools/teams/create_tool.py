"""`create_tool`: looks for a tool that serves, writes and tests a new one, and proposes it with its analysis."""

import keyword
import re
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from planloop_contracts.agent_queries import GET_REGISTRY
from planloop_contracts.agents import Analysis, Change, MadeTool, ToolTest
from planloop_contracts.base import PlanloopError, describe_invalid
from planloop_contracts.endpoints import Nothing
from planloop_contracts.improvement import LIST_TOOLS
from planloop_executor.tools.teams.analysis import SERVES, SIMILAR, alike, analysed, require_model
from planloop_executor.tools.teams.functions import failed_test, signature_of
from planloop_reasoning.programs import code_in
from planloop_runtime.prompts import load_prompt
from planloop_runtime.service import Service
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool, tool

_TEMPERATURES = (0.0, 0.4, 0.8)
_TRIED_TOOLS = 5
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_CUE = r"\b(?:create|make|build)(?: me| yourself)? an? (?:\w+ ){0,2}tool\b|\bcreate_tool\b"
_RISK = "It is Python code. It runs in the sandbox, with no files and no network."
_TESTS: TypeAdapter[list[ToolTest]] = TypeAdapter(list[ToolTest])


def create_tool_tool(service: Service) -> Tool:
    @tool(effects="none", sandboxed=True)
    async def create_tool(
        step: StepContext,
        name: str,
        description: str,
        code: str = "",
        tests: list[ToolTest] | None = None,
        analysis: Analysis | None = None,
        anyway: bool = False,
    ) -> str:
        """Makes a new tool that later goals can use: a Python function that does what the description says."""
        if not _NAME.fullmatch(name) or keyword.iskeyword(name):
            raise PlanloopError("bad_arguments", f"name: {name[:80]!r} cannot name a Python function")
        step.settings.enforce("max_goal_bytes", len(f"{code}{tests}".encode(errors="replace")), "the tool")
        made = {e.name: e.tool for e in (await service.bus.request(GET_REGISTRY, Nothing())).tools if e.tool}
        usable = [spec for spec in (await service.bus.request(LIST_TOOLS, Nothing())).tools if not spec.refusal]
        described = {spec.name: spec.description for spec in usable} | {n: t.description for n, t in made.items()}
        # Code under a made tool's name is its next version, whatever it resembles.
        is_wanted = anyway or bool(code and name in made)
        if not is_wanted and (serving := alike(description, described, SERVES)):
            return _instead(step, serving[0], "it is described in the same words")
        if name in described and name not in made:
            raise PlanloopError("name_taken", f"an executor already offers a tool named {name}")
        new = await _built(step, name, description, code, tests)
        rivals = [old for old in made.values() if old.parameters == new.parameters and old.name != name]
        for old in [] if is_wanted else rivals[:_TRIED_TOOLS]:
            if await failed_test(step, old, new.tests) is None:
                return _instead(step, old.name, "it passes the same tests")
        described.pop(name, None)
        analysis = await analysed(step, f"Tool {_called(name, new.parameters)}: {description}", analysis, [_RISK])
        step.proposal = Change(tools=[new], analysis=analysis, similar=alike(description, described, SIMILAR))
        return name

    return replace(create_tool, spec=create_tool.spec.model_copy(update={"cue": _CUE}))


def _instead(step: StepContext, name: str, reason: str) -> str:
    step.warn(f"The tool {name} already serves, since {reason}. To make another, give `anyway: true`.")
    return name


async def _built(step: StepContext, name: str, description: str, code: str, tests: list[ToolTest] | None) -> MadeTool:
    """The model writes what was not given, and starts afresh if the tests fail."""
    fault = ""
    for attempt, temperature in enumerate(_TEMPERATURES[: 1 if code and tests else None]):
        options: dict[str, Any] = {"role": "code", "temperature": temperature, "seed": attempt}
        try:
            source = code or await _write_code(step, f"{name}: {description}", fault, options)
            parameters, result = signature_of(source, name)
            cases = tests or await _write_tests(step, name, description, parameters, result, options)
            new = MadeTool(name=name, description=description, parameters=parameters, code=source, tests=cases)
        except ValidationError as error:
            raise PlanloopError("bad_arguments", describe_invalid(error)) from None
        except PlanloopError as error:
            if error.code not in ("bad_tool", "bad_output") or (code and error.code == "bad_tool"):
                raise
            fault = error.message
            continue
        if not (fault := await failed_test(step, new, new.tests) or ""):
            return new
    raise PlanloopError("bad_tool", f"{name} fails its tests: {fault}")


async def _write_code(step: StepContext, request: str, fault: str, options: dict[str, Any]) -> str:
    require_model(step, "code")
    told = f"{request}\nAn earlier attempt failed: {fault[:300]}" if fault else request
    reply = await step.model.ask(load_prompt(__package__, "tool_code").fill(request=told), max_tokens=700, **options)
    return code_in(reply.text, "")


async def _write_tests(
    step: StepContext,
    name: str,
    description: str,
    parameters: dict[str, Any],
    result: dict[str, Any],
    options: dict[str, Any],
) -> list[ToolTest]:
    """It is not shown the code, so that the two are written apart."""
    require_model(step, "tests")
    test = _object(args=parameters, result=result)
    schema = _object(tests={"type": "array", "items": test, "minItems": 2, "maxItems": 3})
    prompt = load_prompt(__package__, "tool_tests").fill(request=f"{_called(name, parameters)}: {description}")
    written = await step.model.ask_json(prompt, schema, max_tokens=400, **options)
    assert isinstance(written, dict)
    return _TESTS.validate_python(written["tests"])


def _called(name: str, parameters: dict[str, Any]) -> str:
    return f"{name}({', '.join(parameters['properties'])})"


def _object(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
