"""The tool `fix_code`."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace

from planloop_contracts.base import PlanloopError
from planloop_contracts.environment import DECLARATION
from planloop_contracts.files import covered
from planloop_contracts.limits import KIB
from planloop_contracts.references import Code
from planloop_executor.repair.pieces import Piece, apply_reply, pieces_of, show
from planloop_executor.repair.suspects import count_failures, errors_in, failing_tests, rank
from planloop_executor.tools.shell import run_shell
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.code import is_code, is_test
from planloop_workspace.diff import text_diff
from planloop_workspace.text import decode, encode_like

_TEMPERATURES = (0.0, 0.4, 0.7, 0.9)
"""One for each try. Each is also shown more of the code."""
_CHARACTERS_FOR_A_TRY = 1800
_MAX_FILE_BYTES = 256 * KIB
_SHOWN_TESTS = 2
_TEST_CHARACTERS = 1200
_NO_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '?(\w[\w-]*)")


@tool(effects="workspace", uses_model=True)
async def fix_code(step: StepContext, problem: str, test: Code, keep: list[str] | None = None) -> str:
    """Changes the code, but no test and none of the globs in `keep`, until the test command passes."""
    original = await _source_texts(step)
    texts, kept = dict(original), set(covered(keep or [], original))
    started = asyncio.get_running_loop().time()
    passes, output = await _run_tests(step, test, {})
    seconds = 30 + 5 * (asyncio.get_running_loop().time() - started)
    if passes:
        step.warn("The tests passed before the change too, so none of them shows that it fixes the problem.")
        output = ""
    _require_environment(output, step)
    faults = []
    for attempt, temperature in enumerate(_TEMPERATURES):
        room = min(_CHARACTERS_FOR_A_TRY << attempt, step.model.context_tokens)
        shown, prompt = await asyncio.to_thread(_question, texts, kept, output, problem, room)
        tokens = 300 + sum(len(piece.text) for piece in shown) // 2
        reply = await step.model.ask(prompt, role="code", max_tokens=tokens, temperature=temperature, seed=attempt)
        if not (changes := apply_reply(reply.text, shown, texts)):
            faults.append("its reply changed nothing")
            continue
        trial = {path: text for path, text in (texts | changes).items() if text != original[path]}
        try:
            async with asyncio.timeout(seconds):
                passes, after = await _run_tests(step, test, trial)
        except (TimeoutError, PlanloopError) as error:
            passes, after = False, str(error) or "the tests did not end"
        step.log(f"Try {attempt + 1}, which {'passed' if passes else 'failed'}:\n{_diff(texts, changes)}")
        if passes:
            await _write(step, trial)
            return _diff(original, trial)
        faults.append(errors_in(after).partition("\n")[0])
        # There may be several bugs. A change that stops the tests from being collected has cured none.
        if 0 < count_failures(after) < count_failures(output) and not re.search(r"^ERROR", after, re.MULTILINE):
            texts, output = texts | changes, after
    raise PlanloopError("not_fixed", f"none of the model's {len(faults)} tries passed the tests: {'; '.join(faults)}")


def _question(
    texts: Mapping[str, str], kept: set[str], output: str, problem: str, room: int
) -> tuple[list[Piece], Prompt]:
    pieces = [piece for path, text in texts.items() for piece in pieces_of(path, text)]
    tests = [piece for piece in pieces if is_test(piece.path)]
    code = [piece for piece in pieces if not is_test(piece.path) and piece.path not in kept]
    shown: list[Piece] = []
    for piece in rank(code, tests, output, problem):
        if not shown or len(piece.text) <= room:
            shown.append(piece)
            room -= len(piece.text)
    if not shown:
        raise PlanloopError("not_fixed", "the workspace has no code that may be changed")
    failing = "\n".join(test.text[:_TEST_CHARACTERS] for test in failing_tests(tests, output)[:_SHOWN_TESTS])
    failure = f"Failing tests, which are right:\n```\n{failing}\n```\n" * bool(failing) + errors_in(output)
    unit = "function" if shown[0].name else "file, whole and after its name,"
    prompt = load_prompt(__package__, "fix_code")
    return shown, prompt.fill(code=show(shown[::-1], texts), failure=failure, problem=problem, unit=unit)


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
