"""Asks the person at the terminal about a request, a plan to edit, or an unknown outcome."""

import asyncio
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from planloop._cli import shown
from planloop._cli.output import console, say
from planloop._cli.progress import Progress
from planloop._cli.render import request_lines
from planloop._sdk.client import Client
from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import parse_plan
from planloop_contracts.task import ApprovalRequest, Task
from planloop_runtime.documents import as_yaml, read_document


class NobodyThere(Exception):
    """The terminal's input has ended."""


async def _read_line(prompt: str) -> str:
    """On a daemon thread, so that Ctrl-C need not wait for a line."""
    console().print(prompt, end=" ", style="bold")
    loop = asyncio.get_running_loop()
    line: asyncio.Future[bytes] = loop.create_future()

    def read() -> None:
        typed = b""
        with suppress(OSError):
            typed = os.read(sys.stdin.fileno(), 65536)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(lambda: None if line.done() else line.set_result(typed))

    threading.Thread(target=read, daemon=True).start()
    if not (typed := await line):
        say("")
        raise NobodyThere
    return typed.decode(errors="replace").strip()


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _drop_typed_ahead() -> None:
    """A line that was typed before the question appeared is no answer to it."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


async def agrees(question: str) -> bool:
    """With no terminal, nobody does."""
    with suppress(NobodyThere):
        return has_terminal() and await _choose(question, ["yes", "no"]) == "yes"
    return False


async def _choose(question: str, choices: list[str]) -> str:
    _drop_typed_ahead()
    prompt = f"{question} {', '.join(f'[{choice[0]}]{choice[1:]}' for choice in choices)}:"
    while True:
        typed = (await _read_line(prompt)).lower()
        if chosen := [choice for choice in choices if typed in (choice, choice[0])]:
            return chosen[0]


async def show_request(client: Client, request: ApprovalRequest, progress: Progress) -> None:
    task = await client.get(request.task_id) if request.kind == "plan" else None
    if task:
        progress.show_plan(task)
    say("\n".join(request_lines(request, task)), "yellow")
    if request.changes:
        say((await client.diff(request)).rstrip("\n"))
    shown.note(client._link.settings.home, request.task_id, [request])


async def accepts_unseen(client: Client, task: Task) -> bool:
    """Before the pull of a task that ended early. With no terminal, the diff is printed and the answer is no."""
    say((await client.diff(task)).rstrip("\n"))
    return await agrees(f"Task {task.id} {task.status} before anybody approved these changes. Write them?")


async def answer(client: Client, request: ApprovalRequest) -> None:
    if request.kind == "question":
        await client.answer(request, await _read_line("Your answer:"))
        return
    numbers = [str(number + 1) for number in range(len(request.alternatives))] if len(request.alternatives) > 1 else []
    choices = ["yes", *numbers, "no", "comment"]
    choice = await _choose("Go ahead?", [*choices, *(["edit"] if request.kind == "plan" else [])])
    if choice in ("yes", *numbers):
        await client.approve(request, choice=int(choice) if choice in numbers else None)
    elif choice == "edit":
        await edit_in_editor(client, await client.get(request.task_id))
    else:
        comment = None
        while choice == "comment" and not comment:
            comment = await _read_line("What should change?")
        await client.reject(request, comment)


async def allow_install(client: Client, task: Task) -> None:
    if await _choose("Download it? (no cancels the task)", ["yes", "no"]) == "yes":
        await client.allow_install(task)
    else:
        await client.cancel(task.id)


async def settle(client: Client, task_id: str, step_id: str) -> None:
    verdict: Any = await _choose(f"What became of step {step_id}?", ["done", "retry", "fail"])
    await client.settle(task_id, step_id, verdict)


async def edit_in_editor(client: Client, task: Task) -> Task:
    """A plan that is refused stays in its file, so that the work on it is not lost."""
    if task.plan is None:
        raise PlanloopError("bad_input", f"task {task.id} has no plan yet")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="plan-", suffix=".yaml", delete=False) as file:
        file.write(as_yaml(task.plan.as_written()))
    path = Path(file.name)
    try:
        command = [*shlex.split(editor), str(path)]
        await asyncio.to_thread(subprocess.run, command, check=True, stdout=sys.stderr)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        path.unlink()
        raise PlanloopError("bad_input", f"the editor {editor} failed, so the plan is as it was: {error}") from None
    try:
        if (plan := parse_plan(read_document(path))) != task.plan:
            task = await client.edit(task.id, plan, task.plan_version)
    except PlanloopError as error:
        remedy = f"Your version is in {path}; mend it, then run: planloop edit {task.id} --plan {path}"
        raise PlanloopError(error.code, f"{error.message}. {remedy}") from None
    path.unlink()
    return task
