"""A step's or a goal's `check`, and a goal's `output_schema`."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes, as_text
from planloop_contracts.figures import unfounded_figures
from planloop_contracts.files import digest_of, matching
from planloop_contracts.jobs import Checked, CheckRequest
from planloop_contracts.plan import NOT_BLANK, Check
from planloop_contracts.recipes import DATA_CHANGED, data_changed
from planloop_contracts.references import Code, text_of
from planloop_contracts.schemas import violation
from planloop_executor.tools.code.shell import run_shell
from planloop_runtime.bus.jobs import Job
from planloop_runtime.inference.checked import Finding, NoSoundReply, Try, ask_checked
from planloop_runtime.inference.client import Model
from planloop_runtime.inference.parse import json_in
from planloop_runtime.prompts import load_prompt
from planloop_runtime.worker.context import StepContext


async def run_checks(job: Job, step: StepContext) -> Checked:
    request = job.assignment.request
    assert isinstance(request, CheckRequest)
    result = as_text(await job.blobs.load(request.result))
    if request.check and request.check.digest and not digest_of(as_bytes(result)).startswith(request.check.digest):
        what = f"step {step.step_id} has another result now, and later steps were written from the old one"
        raise PlanloopError(DATA_CHANGED, data_changed(what, step.task_id))
    if request.check and (fault := await _fault(request.check, result, step)):
        raise PlanloopError("check_failed", f"the check failed: {fault}")
    if request.output_schema is None:
        return Checked()
    return Checked(output=await _shape(request.goal, result, request.output_schema, step))


async def _fault(check: Check, result: str, step: StepContext) -> str | None:
    if check.contains is not None and check.contains not in result:
        return f"the result does not contain {check.contains!r}; it is {result[:200]!r}"
    if check == NOT_BLANK:
        return None if result.strip() else "the result is blank"
    if check.json_schema is not None:
        try:
            await asyncio.to_thread(_as_it_stands, result, check.json_schema)
        except PlanloopError as error:
            return error.message
    files = step.files.manifest
    if check.file is not None and check.file not in files and not matching(check.file, files):
        return f"the workspace has no file {check.file}"
    if check.command is not None:
        finished = await run_shell(step, Code((check.command,)), given=as_bytes(result), one_stream=True)
        if finished.status != 0:
            output = finished.output[-1500:].decode(errors="replace").strip()
            return f"`{check.command}` exited with status {finished.status}. {output}".strip()
    return None


def _as_it_stands(text: str, schema: dict[str, Any]) -> JsonValue:
    """The JSON in the text, or else the text itself, if that satisfies the schema."""
    try:
        return json_in(text, schema)
    except PlanloopError:
        if (fault := violation(text, schema)) is None:
            return text.encode(errors="replace").decode()
        if schema.get("type") == "string":
            raise PlanloopError("bad_output", fault) from None
        raise


def _leaves_of(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves_of(inner)
    else:
        yield text_of(value)


async def _figures_lacking(output: JsonValue, answer: str, goal: str, model: Model) -> list[str]:
    """Numbers in words are spelled in digits by a call that sees no schema, and so has no blank to fill."""
    if not (lacking := unfounded_figures(" ; ".join(_leaves_of(output)), [answer, goal])):
        return []
    in_digits = await model.ask(load_prompt(__package__, "digits").fill(text=answer), max_tokens=1024)
    return unfounded_figures(" ; ".join(lacking), [in_digits.text])


async def _shape(goal: str, answer: str, schema: dict[str, Any], step: StepContext) -> JsonValue:
    """Only an answer in prose goes to a model. One in JSON that does not fit would be bent into something untrue."""
    try:
        return await asyncio.to_thread(_as_it_stands, answer, schema)
    except PlanloopError as error:
        fault = error
    is_prose = True
    with suppress(ValueError, RecursionError):
        is_prose = not isinstance(json.loads(answer), dict | list)
    if is_prose and step.model.available:
        prompt = load_prompt(__package__, "shape")

        async def ask(this: Try) -> JsonValue:
            hinted = prompt.fill(goal=goal, answer=answer, schema="\n".join([json.dumps(schema), *this.hints]))
            return await this.model.ask_json(hinted, schema, max_tokens=1024, **this.options)

        async def check(output: JsonValue) -> list[Finding]:
            made_up = await _figures_lacking(output, answer, goal, step.model)
            return [Finding(f"The answer does not give the figure {figure}.") for figure in made_up[:5]]

        try:
            return (await ask_checked(step.model, ask, check, tries=2)).value
        except NoSoundReply as error:
            fault = error
    raise PlanloopError("output_mismatch", f"the answer does not satisfy output_schema: {fault.message}")
