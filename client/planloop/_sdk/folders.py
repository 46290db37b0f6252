"""A user's folder, and the snapshot of it that goes to the ledger."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import JsonValue

from planloop._sdk.link import Link
from planloop._sdk.listed_files import has_host
from planloop_contracts.agent_queries import GET_CONVERSATION, ConversationQuery
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest, digests_in
from planloop_contracts.goal import Goal
from planloop_contracts.plan import Plan
from planloop_contracts.task import Folder, Task
from planloop_runtime.node_names import is_this_node
from planloop_runtime.settings import Settings
from planloop_workspace.listing import Listing
from planloop_workspace.selection import Selection
from planloop_workspace.snapshot import Snapshot

_TURNS = 20


def folder_at(path: str | Path, settings: Settings, named_only: bool = False, include: Sequence[str] = ()) -> Folder:
    resolved = Path(path).expanduser().resolve()
    if not resolved.is_dir():
        raise PlanloopError("bad_input", f"the workspace {path} is not a folder")
    return Folder(node=settings.node, path=str(resolved), named_only=named_only, include=list(include))


async def upload(link: Link, folder: Folder, goal: Goal, plan: Plan | None) -> tuple[Manifest, list[str]]:
    """Returns the snapshot, and what to tell the user that it leaves out."""
    root, settings = root_of(folder, link.settings), link.settings
    selection = Selection(root, folder.include, never=[settings.home.resolve(), settings.cache.resolve()])
    written: JsonValue = [goal.model_dump(include={"goal", "inputs", "check"}), plan.as_written() if plan else None]
    earlier = await _said_earlier(link, goal.conversation) if folder.named_only and goal.conversation else []
    texts = [*_texts_in(written), *earlier]
    paths = selection.named_in(texts) if folder.named_only else selection.everything()
    snapshot = await asyncio.to_thread(
        Snapshot, selection, paths, settings, Listing(settings.home), "\n".join(texts), eager=not has_host(settings)
    )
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


def is_due_here(task: Task, settings: Settings) -> bool:
    """Whether the task's changes should now be written back unasked, on this machine."""
    return bool(task.unpulled and task.folder and task.folder.write_back and is_this_node(task.folder.node, settings))


def root_of(folder: Folder, settings: Settings) -> Path:
    if not is_this_node(folder.node, settings):
        raise PlanloopError(
            "bad_input",
            f"the folder {folder.path} is on the node {folder.node}, not on this one. If that is this machine, add "
            f"the name as a line of {settings.home / 'node'}",
        )
    if not Path(folder.path).is_dir():
        raise PlanloopError("bad_input", f"the folder {folder.path} no longer exists")
    return Path(folder.path)


def _texts_in(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)
