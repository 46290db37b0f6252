"""Making tasks: from a goal, or from an earlier task's goal."""

from collections.abc import Mapping

from planloop._sdk import folders
from planloop._sdk.link import Link, new_id
from planloop_contracts import endpoints
from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Submit
from planloop_contracts.endpoints import Named
from planloop_contracts.files import FileEntry, Manifest
from planloop_contracts.goal import Goal
from planloop_contracts.task import Folder, Status, StepStatus, Task


async def submit(
    link: Link,
    goal: Goal,
    folder: Folder | None,
    *,
    yes: bool = False,
    schedule: str | None = None,
    stored_files: Mapping[str, FileEntry] | None = None,
    retries: str | None = None,
) -> Task:
    goal, snapshot, notices = await with_snapshot(link, goal, folder)
    request = Submit(
        goal=goal.model_copy(update={"id": goal.id or new_id()}),
        snapshot=snapshot | dict(stored_files or {}),
        folder=folder,
        warnings=notices,
        schedule=schedule,
        approver=link.actor if yes else None,
        retries=retries,
    )
    return await link.ask(endpoints.SUBMIT, request)


async def with_snapshot(link: Link, goal: Goal, folder: Folder | None) -> tuple[Goal, Manifest, list[str]]:
    """Uploads the folder's files that the goal gets. The goal comes back with a saved plan's default inputs."""
    if folder is None:
        return goal, {}, []
    plan = goal.plan
    if isinstance(plan, str):
        saved = await link.ask(endpoints.GET_PLAN, Named(name=plan))
        plan, goal = saved.plan, goal.model_copy(update={"inputs": saved.inputs | goal.inputs})
    return goal, *await folders.upload(link, folder, goal, plan)


async def rerun(
    link: Link,
    task_id: str,
    *,
    replan: bool,
    failed: bool,
    yes: bool = False,
    max_autonomy: int = 4,
    afresh: bool = True,
) -> Task:
    """`afresh` reads the task's folder again, if that is on this node."""
    from planloop_contracts.events import TaskCreated

    task = await link.task(task_id)
    created = (await link.facts(task_id, at=1))[0].data
    assert isinstance(created, TaskCreated)
    origin = created.origin
    if failed and replan:
        raise PlanloopError("bad_input", "failed items are tried again under the same plan, so it cannot be replanned")
    if failed and not any(step.status == StepStatus.FAILED and step.id.endswith("]") for step in task.steps):
        raise PlanloopError("bad_input", f"task {task_id} has no failed item of a for_each")
    is_sound = failed or (task.status == Status.COMPLETED and task.final)
    plan = None if replan else task.plan if is_sound else created.request.plan
    anew = {"id": None, "plan": plan, "reply_to": None, "draft": False, "conversation": None}
    goal = created.request.model_copy(update=anew | {"autonomy": min(created.request.autonomy, max_autonomy)})
    folder = origin.folder if afresh and origin.folder and origin.folder.node == link.settings.node else None
    stored = {path: entry for path, entry in origin.snapshot.items() if folder is None or path in origin.given}
    return await submit(link, goal, folder, yes=yes, stored_files=stored, retries=task_id if failed else None)
