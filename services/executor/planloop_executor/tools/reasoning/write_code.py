"""Code that the model writes, tried in the sandbox on the examples in the request."""

import asyncio
import json
from copy import copy
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_contracts.tools import Guide
from planloop_executor.tools.code.python import run_python
from planloop_reasoning.examples import Case, cases_in, is_stated_in, trial_script
from planloop_reasoning.programs import code_in, definitions, is_finished, syntax_fault
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try, ask_checked
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_TRIAL_SECONDS = 20
_MISSES_SHOWN = 3
_EXAMPLES = {"type": "array", "items": {"type": "string"}, "maxItems": 3}
_GUIDE = Guide(
    title="Write Python code",
    summary="Writes the source of a Python function or program that is asked for",
    listing="standing",
    request="request",
    advanced=("lesson", "strict"),
    prose=True,
)


@tool(effects="none", uses_model=True, guide=_GUIDE)
async def write_code(step: StepContext, request: str, lesson: str = "", strict: bool = False) -> str:
    """Writes a Python function or program, and tries it on the examples in the request."""
    cases: list[Case] | None = None
    misses: dict[str, list[str]] = {}

    async def ask(attempt: Try) -> str:
        lessons, profile = "\n".join(filter(None, [lesson, *attempt.hints])), attempt.model.profile
        reply = await attempt.model.ask(
            load_prompt(__package__, "write_code_again" if lessons else "write_code").fill(
                request=request, lesson=lessons
            ),
            role="code",
            max_tokens=2 * profile.reply_tokens,
            thinking_tokens=profile.thinking_tokens,
            **attempt.options,
        )
        if reply.truncated and not is_finished(reply.text):
            raise PlanloopError("bad_output", "the code was cut off at the model's token limit, so it must be shorter")
        return code_in(reply.text, request)

    async def check(code: str) -> list[Finding]:
        nonlocal cases
        if fault := syntax_fault(code) if code.strip() else "the reply held no code":
            return [Finding(fault)]
        if cases is None:
            cases = cases_in(request, code) or await _cases_in_prose(step, request, code)
        misses[code] = await _try(step, code, cases) if cases else []
        return [Finding(miss) for miss in misses[code][:_MISSES_SHOWN]]

    try:
        code = (await ask_checked(step.model, ask, check, code="examples_failed")).value
    except NoSoundReply:
        if not misses:
            raise
        code = min(misses, key=lambda each: len(misses[each]))
        if strict:
            shown = "\n".join(misses[code][:_MISSES_SHOWN])
            raise PlanloopError("examples_failed", f"{shown}\nThe code:\n{code}") from None
        step.warn(f"The code fails on the request's own examples: {misses[code][0]}.")
    if not cases:
        step.warn("The code has not been run, since the request gives no example of a call and its result.")
    return code


async def _cases_in_prose(step: StepContext, request: str, code: str) -> list[Case]:
    """The model writes the examples as calls, and those count whose values the request holds."""
    if not (functions := definitions(code)):
        return []
    prompt = load_prompt(__package__, "list_examples").fill(request=request, function=functions[-1])
    try:
        listed = await step.model.ask_json(
            prompt, _EXAMPLES, role="code", max_tokens=step.model.profile.reply_tokens // 4
        )
    except PlanloopError as error:
        if error.code != "bad_output":
            raise
        return []
    assert isinstance(listed, list)
    return [case for case in cases_in("\n".join(map(str, listed)), code) if is_stated_in(case, request)]


async def _try(step: StepContext, code: str, cases: list[Case]) -> list[str]:
    # The trial gets no files, and what it writes is dropped.
    apart = replace(step, files=copy(step.files))
    apart.files.manifest = {}
    try:
        async with asyncio.timeout(_TRIAL_SECONDS):
            output = await run_python(apart, Code((trial_script(code, cases),)))
        misses: list[str] = json.loads(output.splitlines()[-1])
    except TimeoutError:
        return [f"the examples did not finish in {_TRIAL_SECONDS} seconds"]
    except (ValueError, IndexError):
        return ["the code ended the process"]
    except PlanloopError as error:
        if error.code != "no_sandbox":
            return [error.message]
        step.warn(f"The code has not been run: {error.message}")
        return []
    step.log("\n".join(f"Tried {case.call}, which should give {case.expected}" for case in cases))
    return misses
