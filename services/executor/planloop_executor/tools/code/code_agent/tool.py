"""`code_agent`, and the executor that offers it."""

import asyncio
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

from pydantic import Field

from planloop_contracts.base import PlanloopError
from planloop_contracts.tools import Guide
from planloop_executor.tools.code.code_agent.bridge import on_thread
from planloop_executor.tools.code.code_agent.interpreter import interpreter, python_name
from planloop_memory.step_memory import StepMemory
from planloop_runtime.executor_config import ExecutorConfig
from planloop_runtime.prompts import Prompt, load_prompt
from planloop_runtime.sandbox.bubblewrap import sandbox_problem
from planloop_runtime.service import Service
from planloop_runtime.signatures import signature
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.steps import StepRunner
from planloop_runtime.worker.tool import tool

_SLOTS = 4
_NOT_INSTALLED = "code_agent needs planloop's smolagents extra; install it and restart"


@tool(
    effects="workspace", uses_model=True, guide=Guide(title="Have a code agent do this: {task}", listing="on_request")
)
async def code_agent(
    step: StepContext, task: str, tools: list[str], max_turns: Annotated[int, Field(ge=1, le=50)] = 6
) -> str:
    """Has an agent work on a task by writing Python that calls the listed tools, and returns its answer."""
    assert step.calls
    known = step.calls.tools
    if absent := [name for name in tools if name not in known]:
        raise PlanloopError("no_executor", f"no executor offers the tool {absent[0]}")
    specs = [known[name] for name in dict.fromkeys(tools)]
    listing = "\n".join(signature(spec.model_copy(update={"name": python_name(spec.name)})) for spec in specs)
    opening = load_prompt(__package__, "code_agent").fill(tools=listing or "None", task=task)
    await asyncio.to_thread(import_module, f"{__package__}.agent")
    from planloop_executor.tools.code.code_agent.agent import run_agent

    async def ask(prompt: Prompt, stop: list[str]) -> str:
        reply = await step.model.ask(
            prompt, role="code", on_text=step.stream, stop=stop, max_tokens=step.model.profile.reply_tokens
        )
        step.log(reply.text)
        return reply.text

    async with interpreter(step, step.calls, specs) as python:
        return await on_thread(partial(run_agent, opening, ask, python.run, max_turns))


def build(service: Service, config: ExecutorConfig) -> None:
    problem = sandbox_problem() if find_spec("smolagents") else _NOT_INSTALLED
    service.describe(warnings=[problem] if problem else [])
    # Its calls may have acted, so it is never run again unasked.
    own = {"makes_calls": True, "repeatable": False, "uses_files": False, "refusal": problem}
    spec = code_agent.spec.model_copy(update=own)
    StepRunner(service, StepMemory, config.backend, [replace(code_agent, spec=spec)]).start(
        light_slots=config.slots or _SLOTS
    )
