"""The tool `fix_code`."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.environment import DECLARATION
from planloop_contracts.files import covered
from planloop_contracts.limits import KIB
from planloop_contracts.references import Code
from planloop_contracts.tools import Guide
from planloop_executor.tools.code.repair.repair_prompts import RepairPrompt, repair_prompts
from planloop_executor.tools.code.repair.runners import find_test_command
from planloop_executor.tools.code.repair.suspects import errors_in, failures_in
from planloop_executor.tools.code.shell import run_shell
from planloop_reasoning.asking import together
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.code import is_code
from planloop_workspace.diff import text_diff
from planloop_workspace.text import decode, encode_like

_BUGS = 3
_SAMPLES = 4
_FIRST_RUN_SECONDS = 180
_LEAST_TRIAL_SECONDS = 20
_MAX_FILE_BYTES = 256 * KIB
_UNCOLLECTED = ("ERROR collecting", "Failed to import test module")
_NO_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '?(\w[\w-]*)")


_GUIDE = Guide(
    title="Fix the code until its tests pass",
    summary="Finds and fixes bugs, and runs the tests. test: their command, if given",
    listing="standing",
    request="problem",
    needs=("code",),
    advanced=("keep",),
    seconds=1800,
    # It makes its own further tries, and another turn might replace the tests with ones that pass.
    final_errors=("not_fixed",),
)


@tool(effects="workspace", uses_model=True, guide=_GUIDE)
async def fix_code(step: StepContext, problem: str, test: Code | None = None, keep: list[str] | None = None) -> str:
    """Changes the code, but no test and none of the globs in `keep`, until the tests pass, and returns the diff.
    It finds the project's test command itself, unless `test` gives one."""
    test = test or Code((await find_test_command(step.files),))
    original = await _source_texts(step)
    texts, kept = dict(original), set(covered([*step.read_only, *(keep or [])], original))
    started, seconds = asyncio.get_running_loop().time(), float(_LEAST_TRIAL_SECONDS)
    try:
        async with asyncio.timeout(_FIRST_RUN_SECONDS):
            passes, output = await _run_tests(step, test, {})
        seconds += 5 * (asyncio.get_running_loop().time() - started)
    except TimeoutError:
        passes, output = False, f"The tests did not end in {_FIRST_RUN_SECONDS} seconds, so the code may loop for ever."
    if passes:
        step.warn("The tests passed before the change too, so none of them shows that it fixes the problem.")
        output = ""
    _require_environment(output, step)
    tried: list[dict[str, str]] = []
    states: list[set[str]] = [set()]
    for _ in range(_BUGS):
        states.append(failing := failures_in(output))
        cures = []
        asked = await asyncio.to_thread(repair_prompts, texts, kept, output, problem, step.model)
        async for changes in _proposals(asked):
            if (trial := {path: text for path, text in (texts | changes).items() if text != original[path]}) in tried:
                continue
            tried.append(trial)
            try:
                async with asyncio.timeout(seconds):
                    passes, after = await _run_tests(step, test, trial)
            except (TimeoutError, PlanloopError):
                passes, after = False, ""
            step.log(f"Try {len(tried)}, which {'passed' if passes else 'failed'}:\n{_diff(texts, changes)}")
            if passes:
                await _write(step, trial)
                ending = after.strip().rpartition("\n")[2][:200]
                return f"{_diff(original, trial)}\n\nThe tests pass.\n{ending}".rstrip()
            # There may be several bugs, and a cure that breaks another test is often one step from right.
            ran = after and not any(sign in after for sign in _UNCOLLECTED)
            if ran and (still := failures_in(after)) not in states and failing - still:
                cures.append((texts | changes, after))
        if not cures:
            break
        texts, output = min(cures, key=lambda cure: len(failures_in(cure[1])))
    left = errors_in(output).partition("\n")[0]
    raise PlanloopError("not_fixed", f"none of the model's {len(tried)} changes passed the tests, which say: {left}")


async def _proposals(prompts: Sequence[RepairPrompt]) -> AsyncIterator[dict[str, str]]:
    """The samples of one prompt are written together, in little more time than one takes."""

    async def sample(asked: RepairPrompt, seed: int) -> dict[str, str]:
        reply = await asked.model.ask(
            asked.prompt, role="code", max_tokens=asked.max_tokens, temperature=0.8 * bool(seed), seed=seed
        )
        return asked.changes_in(reply.text)

    for asked in prompts:
        seeds = range(_SAMPLES if asked.model.profile.has("votes") else 1)
        for changes in filter(None, await together(sample(asked, seed) for seed in seeds)):
            yield changes


async def _source_texts(step: StepContext) -> dict[str, str]:
    names = [name for name, entry in step.files.manifest.items() if is_code(name) and entry.size <= _MAX_FILE_BYTES]
    located, texts = await step.files.locate(names), {}

    def read() -> None:
        for name, location in located.items():
            with suppress(PlanloopError):
                texts[name] = decode(location.read_bytes(), name, step.settings.legacy_encoding).replace("\r\n", "\n")

    await asyncio.to_thread(read)
    return texts


async def _run_tests(step: StepContext, test: Code, changes: Mapping[str, str]) -> tuple[bool, str]:
    """On a copy of the files with these changes. What the tests write is dropped."""
    apart = replace(step, files=copy(step.files), warnings=[])
    apart.files.manifest = dict(step.files.manifest)
    await _write(apart, changes)
    finished = await run_shell(apart, test, one_stream=True)
    output = finished.output[-64 * KIB :].decode(errors="replace")
    if finished.status in (126, 127):
        raise PlanloopError("bad_environment", f"the test command did not run: {output[-300:]}; see {DECLARATION}")
    return finished.status == 0, output


async def _write(step: StepContext, changes: Mapping[str, str]) -> None:
    for path, text in changes.items():
        data = await step.files.read(path)
        text = text.replace("\n", "\r\n") if b"\r\n" in data else text
        step.files.write(path, encode_like(text, data, path, step.settings.legacy_encoding))


def _require_environment(output: str, step: StepContext) -> None:
    """No change to the code installs a package, and a model would try to do without it."""
    names = {part.partition(".")[0] for path in step.files.manifest for part in path.split("/")}
    if missing := next((name for name in _NO_MODULE.findall(output) if name not in names), None):
        raise PlanloopError(
            "bad_environment",
            f"the tests need {missing}, which the sandbox lacks; declare a `setup` command in {DECLARATION}",
        )


def _diff(before: Mapping[str, str], changes: Mapping[str, str]) -> str:
    return "".join(text_diff(before[path], text, path, path) for path, text in changes.items()).rstrip("\n")
