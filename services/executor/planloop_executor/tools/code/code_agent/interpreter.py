"""The sandboxed process that runs an agent's code. Nothing that it says is trusted."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated

from pydantic import JsonValue, TypeAdapter, ValidationError

from planloop_contracts.base import Message, PlanloopError
from planloop_contracts.content import as_text
from planloop_contracts.schemas import Shallow
from planloop_contracts.tools import ToolSpec
from planloop_runtime.sandbox.bubblewrap import sandbox_problem
from planloop_runtime.sandbox.layout import Mounts
from planloop_runtime.sandbox.process import Program, start
from planloop_runtime.sandbox.programs.session import LENGTH_BYTES, framed
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool_calls import CallFailed, ToolCalls


class _Call(Message):
    tool: str
    args: Annotated[dict[str, JsonValue], Shallow]


class Turn(Message):
    """How one piece of code ended."""

    printed: str
    error: str | None = None
    answer: str | None = None


_Said = TypeAdapter[_Call | Turn](_Call | Turn)


def python_name(tool: str) -> str:
    return "_" * tool[0].isdigit() + tool.replace("-", "_")


class Interpreter:
    def __init__(self, program: Program, step: StepContext, calls: ToolCalls, tools: Sequence[ToolSpec]) -> None:
        self._program = program
        self._step = step
        self._calls = calls
        self._unrepeatable = {tool.name for tool in tools if not tool.repeatable}
        self._spent: list[tuple[_Call, str]] = []
        """The unrepeatable calls of code that then failed. Its mended version gets their results, and not new calls."""

    async def run(self, code: str) -> Turn:
        made: list[tuple[_Call, str]] = []
        await self._program.send(framed(code))
        while isinstance(said := await self._receive(), _Call):
            try:
                result = await self._result_of(said)
            except CallFailed as error:
                await self._program.send(framed({"error": f"{said.tool} failed: {error.message}"}))
                continue
            if said.tool in self._unrepeatable:
                made.append((said, result))
            await self._program.send(framed({"result": result}))
        if said.error:
            self._spent += made
        return said

    async def _result_of(self, call: _Call) -> str:
        for index, (earlier, _) in enumerate(self._spent):
            if earlier == call:
                return self._spent.pop(index)[1]
        return as_text(await self._calls.call(call.tool, call.args))

    async def _receive(self) -> _Call | Turn:
        try:
            size = int.from_bytes(await self._program.read_exactly(LENGTH_BYTES))
            self._step.settings.enforce("max_result_bytes", size, "the code's answer or call")
            return _Said.validate_json(await self._program.read_exactly(size))
        except asyncio.IncompleteReadError:
            status, errors = await self._program.wait()
            raise PlanloopError("python_error", f"the code exited with status {status} {errors}".strip()) from None
        except ValidationError:
            raise PlanloopError("python_error", "the code made a call that cannot be read") from None


@asynccontextmanager
async def interpreter(step: StepContext, calls: ToolCalls, tools: Sequence[ToolSpec]) -> AsyncIterator[Interpreter]:
    """It has no files: whatever the code reads or changes, it does through a tool."""
    if problem := sandbox_problem():
        raise PlanloopError("no_sandbox", problem)
    functions = {python_name(tool.name): (tool.name, list(tool.arguments)) for tool in tools}
    async with start("session", step.settings, Mounts(), file_bytes=step.settings.max_workspace_bytes) as program:
        # What a turn prints takes about an eighth of the model's window at most.
        await program.send(framed({"tools": functions, "characters": step.model.context_tokens // 2}))
        yield Interpreter(program, step, calls, tools)
