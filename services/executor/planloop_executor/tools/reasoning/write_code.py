"""Code that the model writes, tried in the sandbox on the examples in the request."""

import asyncio
import json
import zlib
from copy import copy
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Code
from planloop_contracts.tools import Guide
from planloop_executor.tools.code.python import run_python
from planloop_executor.tools.reasoning.asking import asker
from planloop_reasoning.asking import Request
from planloop_reasoning.programs import Case, cases_in, code_in, is_finished, syntax_fault, trial_script
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

_MAX_TOKENS = 1536
_TRIAL_SECONDS = 20
_MISSES_SHOWN = 3


_GUIDE = Guide(
    title="Write Python code",
    summary="Writes the source of a Python function or program that is asked for",
    listing="standing",
    advanced=("lesson", "strict"),
    prose=True,
)


@tool(effects="none", uses_model=True, guide=_GUIDE)
async def write_code(step: StepContext, request: str, lesson: str = "", strict: bool = True) -> str:
    """Writes a Python function or program, and tries it on the examples in the request."""
    blanks = {"request": request, "lesson": lesson}
    # Shown its failed code, a small model's likeliest reply is that code again.
    sample = zlib.crc32(lesson.encode(errors="replace")) % 999 + 1 if lesson else 0
    reply = await asker(step)(
        Request("code_again" if lesson else "code", blanks, _MAX_TOKENS, role="code", sample=sample)
    )
    code = code_in(reply.text, request)
    if reply.truncated and not is_finished(reply.text):
        raise PlanloopError("bad_output", "the code was cut off at the model's token limit; ask for a smaller part")
    if fault := syntax_fault(code) if code.strip() else "the reply held no code":
        raise PlanloopError("examples_failed", f"{fault}\nThe code:\n{code}")
    if not (cases := cases_in(request, code)):
        step.warn("The code has not been run, since the request gives no example of a call and its result.")
    elif misses := await _try(step, code, cases):
        shown = "\n".join(misses[:_MISSES_SHOWN])
        if strict:
            raise PlanloopError("examples_failed", f"{shown}\nThe code:\n{code}")
        step.warn(f"The code fails on the request's own examples: {shown}")
    return code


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
