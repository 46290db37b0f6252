"""A user's folder, and the snapshot of it that goes to the ledger."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import JsonValue

from planloop._sdk.link import Link
from planloop._sdk.listed_files import has_host
from planloop._sdk.skills import WORKSPACE_FOLDERS, upload_skills
from planloop_contracts.agent_queries import GET_CONVERSATION, ConversationQuery
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import Manifest, digests_in
from planloop_contracts.goal import Goal
from planloop_contracts.guidance import RULES_FILE, SKILL_TOOLS
from planloop_contracts.plan import Plan
from planloop_contracts.references import INPUTS, Reference, fill, look_up, text_of, texts_in
from planloop_contracts.run_dates import run_dates
from planloop_contracts.task import Folder, Task
from planloop_contracts.team_tools import runs_as_child
from planloop_runtime.node_names import is_this_node
from planloop_runtime.settings import Settings
from planloop_workspace.listing import Listing
from planloop_workspace.selection import Selection
from planloop_workspace.snapshot import Snapshot

_TURNS = 20
_LONGEST_PATH = 1000


def folder_at(path: str | Path, settings: Settings, named_only: bool = False, include: Sequence[str] = ()) -> Folder:
    resolved = Path(path).expanduser().resolve()
    if not resolved.is_dir():
        raise PlanloopError("bad_input", f"the workspace {path} is not a folder")
    return Folder(node=settings.node, path=str(resolved), named_only=named_only, include=list(include))


def in_project_of(folder: Folder | None, goal: Goal) -> Goal:
    """A goal that names no project has that of its folder."""
    if folder is None or "project" in goal.model_fields_set:
        return goal
    return goal.model_copy(update={"project": folder.path})


async def upload(link: Link, folder: Folder, goal: Goal, plan: Plan | None) -> tuple[Manifest, list[str]]:
    """Returns the snapshot, and what to tell the user that it leaves out."""
    selection = selection_of(folder, link.settings)
    inputs = (plan.defaults if plan else {}) | goal.inputs
    # A recipe's own goal and defaults name the files that it was made on, which this run may have replaced.
    steps = plan.model_dump(mode="json", include={"steps", "merge"}, exclude_defaults=True) if plan else None
    written: JsonValue = [goal.model_dump(include={"goal", "check"}), inputs, steps]
    earlier = await _said_earlier(link, goal.conversation) if folder.named_only and goal.conversation else []
    given: dict[str, JsonValue] = {**run_dates(goal.as_of or datetime.now()), INPUTS: inputs}
    texts = [*(_filled(text, given) for text in texts_in(written)), *earlier]
    paths = selection.named_in([*texts, RULES_FILE]) if folder.named_only else selection.everything()
    manifest, notices = await _upload(link, selection, paths, texts)
    if plan and not any(step.tool in SKILL_TOOLS or runs_as_child(step) for step in plan.all_steps):
        return manifest, notices
    skills, problems = await upload_skills(link, selection.root)
    return manifest | skills, notices + problems


async def upload_files(link: Link, folder: Folder, paths: Sequence[str]) -> Manifest:
    """A snapshot of just those of these files that exist. Refuses one that no task may get."""
    selection = selection_of(folder, link.settings)
    manifest, _ = await _upload(link, selection, selection.exactly(paths), paths)
    for cause, left_out in selection.left_out.items():
        raise PlanloopError("bad_path", f"{left_out[0]} cannot be used ({cause})")
    return manifest


def selection_of(folder: Folder, settings: Settings) -> Selection:
    never = [settings.home.resolve(), settings.cache.resolve()]
    return Selection(root_of(folder, settings), folder.include, never)


def _filled(template: str, given: Mapping[str, JsonValue]) -> str:
    """With its inputs and dates, so that a file's name may be made of those."""

    def known(reference: Reference) -> JsonValue:
        with suppress(KeyError, PlanloopError):
            if isinstance(value := look_up(reference, given), str | int) and len(str(value)) <= _LONGEST_PATH:
                return value
        return str(reference)

    return text_of(fill(template, known)) if "{{" in template else template


async def _upload(
    link: Link, selection: Selection, paths: Iterable[str], texts: Sequence[str]
) -> tuple[Manifest, list[str]]:
    settings = link.settings
    first = "\n".join([*texts, RULES_FILE])
    snapshot = await asyncio.to_thread(
        Snapshot, selection, paths, settings, Listing(settings.home), first, eager=not has_host(settings)
    )
    await link.blobs.upload(digests_in(snapshot.manifest.values()), snapshot.read)
    # Skills reach a task in their own way.
    return snapshot.manifest, selection.notices([f"{name.partition('/')[0]}/" for name in WORKSPACE_FOLDERS])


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
