"""Between a user's folder and the ledger: the snapshot that goes up, and the changes that come back."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import JsonValue

from planloop._sdk.link import Link
from planloop_contracts import endpoints
from planloop_contracts.agent_queries import GET_CONVERSATION, ConversationQuery
from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import MarkPulled
from planloop_contracts.files import FileChange, FileEntry, Manifest, digests_in
from planloop_contracts.goal import Goal
from planloop_contracts.plan import Plan
from planloop_contracts.task import Folder, Task
from planloop_runtime.settings import Settings
from planloop_workspace import write_back
from planloop_workspace.diff import MAX_COMPARED_BYTES, file_diff
from planloop_workspace.selection import Selection
from planloop_workspace.snapshot import Snapshot
from planloop_workspace.write_back import FileOutcome

_TURNS = 20


def folder_at(path: str | Path, settings: Settings, named_only: bool = False, include: Sequence[str] = ()) -> Folder:
    resolved = Path(path).expanduser().resolve()
    if not resolved.is_dir():
        raise PlanloopError("bad_input", f"the workspace {path} is not a folder")
    return Folder(node=settings.node, path=str(resolved), named_only=named_only, include=list(include))


async def upload(link: Link, folder: Folder, goal: Goal, plan: Plan | None) -> tuple[Manifest, list[str]]:
    """Returns the snapshot, and what to tell the user that it leaves out."""
    root, settings = _root_of(folder, link.settings), link.settings
    selection = Selection(root, folder.include, never=[settings.home.resolve(), settings.cache.resolve()])
    written: JsonValue = [goal.model_dump(include={"goal", "inputs", "check"}), plan.as_written() if plan else None]
    earlier = await _said_earlier(link, goal.conversation) if folder.named_only and goal.conversation else []
    paths = selection.named_in([*_texts_in(written), *earlier]) if folder.named_only else selection.everything()
    snapshot = await asyncio.to_thread(Snapshot, root, paths, settings)
    await link.blobs.upload(digests_in(snapshot.manifest.values()), snapshot.read)
    return snapshot.manifest, selection.notices()


async def _said_earlier(link: Link, conversation: str) -> list[str]:
    """So that a follow-up gets the files that the goals before it named or wrote."""
    try:
        turns = (await link.ask(GET_CONVERSATION, ConversationQuery(id=conversation, limit=_TURNS))).turns
    except PlanloopError as error:
        if error.code != "not_found":
            raise
        return []
    return [text for turn in turns for text in (turn.goal, *turn.files)]


async def pull(link: Link, task: Task, to: Folder | None) -> list[FileOutcome]:
    if not task.status.ended:
        raise PlanloopError("task_busy", f"task {task.id} is {task.status}; its changes can be pulled once it ends")
    if (folder := to or task.folder) is None:
        raise PlanloopError("bad_input", f"task {task.id} came from no folder; name one to write to")
    root, contents = _root_of(folder, link.settings), await _download(link, (change.after for change in task.files))
    outcomes = await asyncio.to_thread(write_back.write_back, root, task.files, contents.__getitem__, task.id)
    if all(outcome.action != "failed" for outcome in outcomes):
        await link.ask(endpoints.MARK_PULLED, MarkPulled(**link.command(task.id), folder=folder, undone=False))
    return outcomes


async def undo(link: Link, task: Task) -> list[FileOutcome]:
    if not task.pulled or task.folder is None:
        raise PlanloopError("not_pulled", f"task {task.id} has no changes in a folder to undo")
    root = _root_of(task.folder, link.settings)
    contents = await _download(link, (change.before for change in task.files))
    outcomes = await asyncio.to_thread(write_back.undo, root, task.files, contents.__getitem__, task.id)
    if all(outcome.action != "failed" for outcome in outcomes):
        folder = task.folder.model_copy(update={"write_back": False})
        await link.ask(endpoints.MARK_PULLED, MarkPulled(**link.command(task.id), folder=folder, undone=True))
    return outcomes


def is_due_here(task: Task, settings: Settings) -> bool:
    """Whether the task's changes should now be written back unasked, on this machine."""
    return bool(task.unpulled and task.folder and task.folder.write_back and task.folder.node == settings.node)


async def diff(link: Link, changes: list[FileChange]) -> str:
    entries = (entry for change in changes for entry in (change.before, change.after))
    contents = await _download(link, (entry for entry in entries if entry and entry.size <= MAX_COMPARED_BYTES))
    return "".join(file_diff(change, contents.__getitem__) for change in changes)


async def _download(link: Link, entries: Iterable[FileEntry | None]) -> dict[str, bytes]:
    return {digest: data async for digest, data in link.blobs.download(digests_in(entries))}


def _root_of(folder: Folder, settings: Settings) -> Path:
    if folder.node != settings.node:
        raise PlanloopError("bad_input", f"the folder {folder.path} is on the node {folder.node}, not on this one")
    if not Path(folder.path).is_dir():
        raise PlanloopError("bad_input", f"the folder {folder.path} no longer exists")
    return Path(folder.path)


def _texts_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)
