"""Runs the quality benchmark's items through planloop's SDK, on a local stack in a home of its own."""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

from quality_arms import Arm
from quality_items import Item
from quality_results import Result

import planloop
from planloop._stack.control import stack_info, stop_stack
from planloop._stack.probes import listen
from planloop_contracts.references import escape
from planloop_runtime.settings import load_settings

_EXECUTOR = "item-tools"


@asynccontextmanager
async def product(
    options: argparse.Namespace, folder: Path, switched_off: tuple[str, ...]
) -> AsyncIterator[Callable[[Arm, Item], Awaitable[Result]]]:
    (home := folder / "home").mkdir(parents=True, exist_ok=True)
    config = {"executors": [{"backend": "llamacpp", "model": str(options.model)}]} | dict.fromkeys(switched_off, False)
    if options.at_once > 1:
        config["model_call_seconds"] = options.item_seconds
    (home / "config.yaml").write_text(json.dumps(config))
    # A run that was killed leaves its stack running, and its last task too.
    stop_stack(load_settings(home))
    try:
        async with planloop.connect(home) as client:
            for left in await client.tasks():
                if not left.status.ended:
                    with suppress(planloop.PlanloopError):
                        await client.cancel(left.id)
            loading = {"steps": [{"id": "load", "tool": "ask", "args": {"prompt": "Say: ready"}}]}
            task = await client.run(planloop.Goal(goal="Load the model", plan=loading), yes=True)
            if task.status != planloop.Status.COMPLETED:
                raise planloop.PlanloopError("no_model", f"the model does not answer: {task.error or task.blocker}")
            yield lambda arm, item: _run(client, home, arm, item, options)
    finally:
        stop_stack(load_settings(home))


async def _run(client: planloop.Client, home: Path, arm: Arm, item: Item, options: argparse.Namespace) -> Result:
    terms = {"project": arm.project or uuid4().hex, "deadline": options.item_seconds, **arm.terms}
    if arm.reason:
        terms["plan"] = {
            "steps": [{"id": "solve", "tool": "reason", "args": {"question": escape(item.goal), **arm.reason}}]
        }
    async with _tools_of(item, home, options.tool_seconds) as calls_made:
        with item.folder() as folder:
            started = time.monotonic()
            task = await client.run(planloop.Goal(goal=item.goal, **terms), folder, yes=True)
            seconds = time.monotonic() - started
            if not task.status.ended:
                await client.cancel(task.id)
            answer = json.dumps(calls_made()) if item.tools else task.answer or ""
            right = await asyncio.to_thread(item.grade, answer, folder)
    read, written = await _tokens(client, task)
    failure = task.error.message if task.error else f"it ended as {task.status}"
    error = None if task.status == planloop.Status.COMPLETED else failure
    return Result(answer, right and not error, round(seconds, 1), read, written, task.warnings, error, task.id)


async def _tokens(client: planloop.Client, task: planloop.Task) -> tuple[int, int]:
    calls = [call.summary for call in await client.calls(task.id)]
    counts = [(call.prompt_tokens, call.reply_tokens) for call in calls]
    counts += [await _tokens(client, await client.get(step.child)) for step in task.steps if step.child]
    return sum(read for read, _ in counts), sum(written for _, written in counts)


@asynccontextmanager
async def _tools_of(item: Item, home: Path, seconds: float) -> AsyncIterator[Callable[[], list[object]]]:
    """Serves the item's tools as a user would, and yields a function that lists the calls made."""
    if not item.tools:
        yield list
        return
    with tempfile.NamedTemporaryFile("r") as log:
        script = Path(__file__).with_name("quality_tools.py")
        arguments = map(str, (script, home, _EXECUTOR, json.dumps(item.tools), log.name, seconds))
        executor = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=asyncio.subprocess.DEVNULL)
        try:
            stack = stack_info(load_settings(home))
            assert stack
            while not any(member.backend == _EXECUTOR for member in await listen(stack.nats_url, 0.5)):
                if executor.returncode is not None:
                    raise planloop.PlanloopError("no_executor", f"the tools of {item.id} could not be served")
            yield lambda: [json.loads(line) for line in log]
        finally:
            with suppress(ProcessLookupError):
                executor.terminate()
            await executor.wait()
