"""`create_tool`: looks for a tool that serves, writes and tests a new one, and proposes it with its analysis."""

import keyword
from typing import Any

from pydantic import TypeAdapter, ValidationError

from planloop_contracts.agent_queries import GET_REGISTRY
from planloop_contracts.agents import Analysis, Change, MadeTool, ToolTest
from planloop_contracts.base import PlanloopError, describe_invalid
from planloop_contracts.endpoints import Nothing
from planloop_contracts.improvement import LIST_TOOLS
from planloop_contracts.schemas import object_of
from planloop_contracts.tools import Guide
from planloop_executor.tools.teams.analysis import alike, analysed, require_model, serving
from planloop_executor.tools.teams.functions import failed_test, signature_of
from planloop_reasoning.programs import code_in
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try, ask_checked
from planloop_runtime.prompts import load_prompt
from planloop_runtime.service import Service
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import Tool, tool

_TRIED_TOOLS = 5
_NAME_LENGTH = 64
_GUIDE = Guide(
    title="Make the tool {name}",
    summary="makes a new tool that later goals can use",
    listing="on_request",
    advanced=("code", "tests", "analysis", "anyway"),
)
_RISK = "It is Python code. It runs in the sandbox, with no files and no network."
_TESTS: TypeAdapter[list[ToolTest]] = TypeAdapter(list[ToolTest])


def create_tool_tool(service: Service) -> Tool:
    @tool(effects="none", sandboxed=True, guide=_GUIDE)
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
        if not _is_function_name(name):
            raise PlanloopError("bad_arguments", f"name: {name[:80]!r} cannot name a Python function")
        step.settings.enforce("max_goal_bytes", len(f"{code}{tests}".encode(errors="replace")), "the tool")
        made = {e.name: e.tool for e in (await service.bus.request(GET_REGISTRY, Nothing())).tools if e.tool}
        usable = [spec for spec in (await service.bus.request(LIST_TOOLS, Nothing())).tools if not spec.refusal]
        described = {spec.name: spec.description for spec in usable} | {n: t.description for n, t in made.items()}
        # Code under a made tool's name is its next version, whatever it resembles.
        is_wanted = anyway or bool(code and name in made)
        if not is_wanted and (other := await serving(step, description, described)):
            return _instead(step, other, "it is described as doing the same")
        if name in described and name not in made:
            raise PlanloopError("name_taken", f"an executor already offers a tool named {name}")
        new = await _built(step, name, description, code, tests)
        rivals = [old for old in made.values() if old.parameters == new.parameters and old.name != name]
        for old in [] if is_wanted else rivals[:_TRIED_TOOLS]:
            if await failed_test(step, old, new.tests) is None:
                return _instead(step, old.name, "it passes the same tests")
        described.pop(name, None)
        analysis = await analysed(step, f"Tool {_called(name, new.parameters)}: {description}", analysis, [_RISK])
        step.proposal = Change(tools=[new], analysis=analysis, similar=alike(description, described))
        return name

    return create_tool


def _is_function_name(name: str) -> bool:
    is_plain = name.isascii() and name[:1].isalpha() and len(name) <= _NAME_LENGTH
    return is_plain and name.isidentifier() and not keyword.iskeyword(name)


def _instead(step: StepContext, name: str, reason: str) -> str:
    step.warn(f"The tool {name} already serves, since {reason}. To make another, give `anyway: true`.")
    return name


async def _built(step: StepContext, name: str, description: str, code: str, tests: list[ToolTest] | None) -> MadeTool:
    """The model writes what was not given, and starts afresh if the tests fail."""
    if code:
        signature_of(code, name)

    async def write(attempt: Try) -> MadeTool:
        source = code or await _write_code(step, attempt, f"{name}: {description}")
        try:
            parameters, result = signature_of(source, name)
        except PlanloopError as error:
            raise PlanloopError("bad_output", error.message) from None
        request = f"{_called(name, parameters)}: {description}"
        cases = tests or await _write_tests(step, attempt, request, object_of(args=parameters, result=result))
        try:
            return MadeTool(name=name, description=description, parameters=parameters, code=source, tests=cases)
        except ValidationError as error:
            raise PlanloopError("bad_arguments", describe_invalid(error)) from None

    async def check(new: MadeTool) -> list[Finding]:
        return [Finding(fault)] if (fault := await failed_test(step, new, new.tests)) else []

    try:
        return (await ask_checked(step.model, write, check, tries=1 if code and tests else 3)).value
    except NoSoundReply as error:
        raise PlanloopError("bad_tool", f"{name} fails its tests: {error.hints[-1]}") from None


async def _write_code(step: StepContext, attempt: Try, request: str) -> str:
    require_model(step, "code")
    told = "\n".join([request, *(f"An earlier attempt failed: {hint[:300]}" for hint in attempt.hints[-1:])])
    prompt = load_prompt(__package__, "tool_code").fill(request=told)
    options: dict[str, Any] = {"max_tokens": attempt.model.profile.reply_tokens, **attempt.options}
    return code_in((await attempt.model.ask(prompt, role="code", **options)).text, "")


async def _write_tests(step: StepContext, attempt: Try, request: str, test: dict[str, Any]) -> list[ToolTest]:
    """It is not shown the code, so that the two are written apart."""
    require_model(step, "tests")
    schema = object_of(tests={"type": "array", "items": test, "minItems": 2, "maxItems": 3})
    prompt = load_prompt(__package__, "tool_tests").fill(request=request)
    written = await attempt.model.ask_json(prompt, schema, role="code", max_tokens=400, **attempt.options)
    assert isinstance(written, dict)
    return _TESTS.validate_python(written["tests"])


def _called(name: str, parameters: dict[str, Any]) -> str:
    return f"{name}({', '.join(parameters['properties'])})"
