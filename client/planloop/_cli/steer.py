"""The commands that answer, steer and remove tasks."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from planloop._cli.output import Json, print_json, print_text, say
from planloop._cli.session import TaskId, with_client
from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import parse_plan
from planloop_contracts.task import ApprovalRequest, Task
from planloop_runtime.documents import read_document

if TYPE_CHECKING:
    from planloop._sdk.client import Client
    from planloop_workspace.write_back import FileOutcome

StepName = Annotated[str | None, Option("--step", help="The step whose request to answer.")]
RequestId = Annotated[str | None, Option("--request", help="The request's id. One that is stale is refused.")]


class Verdict(StrEnum):
    DONE = "done"
    RETRY = "retry"
    FAIL = "fail"


def _steer(change: Callable[["Client"], Awaitable[Task]], json: bool) -> None:
    task = with_client(change)
    print_json(task) if json else print_text(f"Task {task.id} is {task.status}.")


def _pending(task: Task, step: str | None, request_id: str | None) -> ApprovalRequest:
    found = [r for r in task.requests if step in (None, r.step_id) and request_id in (None, r.id)]
    if len(found) == 1:
        return found[0]
    pending = ", ".join(f"{request.id} ({request.step_id or 'the plan'})" for request in task.requests[:20])
    if found:
        raise PlanloopError("bad_input", f"several requests are pending; name one with --step or --request: {pending}")
    rest = f"pending: {pending}" if pending else f"it is {task.status}"
    if request_id:
        raise PlanloopError("stale_request", f"request {request_id} is stale, or is not this task's; {rest}")
    raise PlanloopError("no_request", f"task {task.id} has no request{f' for step {step}' if step else ''}; {rest}")


def approve(
    task_id: TaskId,
    step: StepName = None,
    request: RequestId = None,
    choice: Annotated[int | None, Option(metavar="N", help="Which of the alternative plans.")] = None,
    reading: Annotated[bool, Option("--reading", help="Also approve later plans whose steps only read.")] = False,
    json: Json = False,
) -> None:
    """Approve the plan, step or changes that a task asks about, or the install of its model."""

    async def answer(client: "Client") -> Task:
        task = await client.get(task_id)
        if task.awaits_install and not (task.requests or step or request):
            return await client.allow_install(task)
        await client.approve(_pending(task, step, request), choice=choice, reading=reading)
        return await client.get(task_id)

    _steer(answer, json)


def reject(
    task_id: TaskId,
    step: StepName = None,
    request: RequestId = None,
    comment: Annotated[str | None, Option("--comment", "-m", help="What to change in the next version.")] = None,
    json: Json = False,
) -> None:
    """Reject a step, which fails, or a plan, which is cancelled unless you comment."""

    async def answer(client: "Client") -> Task:
        await client.reject(_pending(await client.get(task_id), step, request), comment)
        return await client.get(task_id)

    _steer(answer, json)


def answer(
    task_id: TaskId,
    text: Annotated[str, Argument(help="Your answer, or the number of a choice.")],
    step: StepName = None,
    request: RequestId = None,
    json: Json = False,
) -> None:
    """Answer the question that a task asks."""

    async def reply(client: "Client") -> Task:
        task = await client.get(task_id)
        questions = [each for each in task.requests if each.kind == "question"] or task.requests
        await client.answer(_pending(task.model_copy(update={"requests": questions}), step, request), text)
        return await client.get(task_id)

    _steer(reply, json)


def edit(
    task_id: TaskId,
    plan: Annotated[Path | None, Option(help="Take the plan from this file, instead of opening $EDITOR.")] = None,
    json: Json = False,
) -> None:
    """Change a task's plan while none of its steps runs."""
    from planloop._cli.asking import edit_in_editor

    given = plan and parse_plan(read_document(plan))

    async def change(client: "Client") -> Task:
        task = await client.get(task_id)
        return await (client.edit(task_id, given, task.plan_version) if given else edit_in_editor(client, task))

    _steer(change, json)


def cancel(task_id: TaskId, json: Json = False) -> None:
    """End a task, and stop what it is running."""
    _steer(lambda client: client.cancel(task_id), json)


def pause(task_id: TaskId, json: Json = False) -> None:
    """Stop a task's work until `resume`. A step that cannot be repeated finishes first."""
    _steer(lambda client: client.pause(task_id), json)


def resume(task_id: TaskId, json: Json = False) -> None:
    """Let a paused task go on, or run a plan that was made as a draft."""
    _steer(lambda client: client.resume(task_id), json)


def autonomy(task_id: TaskId, level: Annotated[int, Argument(metavar="0-4")], json: Json = False) -> None:
    """Change how much a task may do unasked."""
    _steer(lambda client: client.set_autonomy(task_id, level), json)


def settle(
    task_id: TaskId,
    verdict: Annotated[Verdict, Argument(help="It took effect; run it again; or count it as failed.")],
    step: Annotated[str, Option(help="The step whose outcome is unknown.")],
    result: Annotated[str, Option(help="With done: its result, for the steps that read it.")] = "",
    json: Json = False,
) -> None:
    """Say what became of a step whose outcome is unknown."""
    _steer(lambda client: client.settle(task_id, step, verdict.value, result), json)


def pull(
    task_id: TaskId,
    to: Annotated[Path | None, Option("--to", "--workspace", help="Default: the task's folder, or this one.")] = None,
    json: Json = False,
) -> None:
    """Write an ended task's changes to its folder. A file that you changed meanwhile stays."""

    async def write(client: "Client") -> "list[FileOutcome]":
        return await client.pull(task_id, to or (None if (await client.get(task_id)).folder else Path()))

    _report(with_client(write), json)


def undo(task_id: TaskId, json: Json = False) -> None:
    """Take a task's changes out of its folder again. A file that you changed since stays."""
    _report(with_client(lambda client: client.undo(task_id)), json)


def _report(outcomes: "list[FileOutcome]", json: bool) -> None:
    from planloop._cli.follow import report_files

    report_files(outcomes) if outcomes else say("The task changed no files.")
    if json:
        print_json({"files": outcomes})
    if any(outcome.action == "failed" for outcome in outcomes):
        raise Exit(1)


def delete(task_id: TaskId, json: Json = False) -> None:
    """Delete an ended task's whole record. Your folder stays as it is."""
    with_client(lambda client: client.delete(task_id))
    print_json({"deleted": task_id}) if json else print_text(f"Deleted task {task_id}.")
