"""The contents of a task's listed files, for diffs and write-back."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence

from planloop._sdk.link import Link
from planloop._sdk.listed_files import standing_in
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import LARGE_BYTES, FileChange, FileEntry, check_stored
from planloop_contracts.listed_files import FETCH_FOR_TASK, TaskStamps, Upload, Uploads

_TRIES = 12
_PAUSE_SECONDS = 0.25
"""A host that has just started answers within that many tries."""


async def with_contents(
    link: Link, task_id: str, changes: Sequence[FileChange], *, upload: bool = True
) -> list[FileChange]:
    """The changes, with the real digest of each listed file that was edited, or was deleted after its upload.

    With `upload`, also of one that was overwritten unread, unless it is large or private.
    """
    moved = {change.after.digest for change in changes if change.after and change.after.listed}
    gone = [(c.before, c.after) for c in changes if c.before and c.before.listed and c.before.digest not in moved]
    stamps: dict[Upload, list[str]] = defaultdict(list)
    for old, new in gone:
        is_shown = upload and old.size <= LARGE_BYTES and not old.private
        stamps["none" if not new else "all" if is_shown else "read"].append(old.digest)
    digests: dict[str, str] = {}
    for which, wanted in stamps.items():
        digests |= (await _ask(link, task_id, wanted, which)).digests
    return [
        change.model_copy(update={"before": change.before.stored_as(digests[change.before.digest])})
        if change.before and change.before.digest in digests
        else change
        for change in changes
    ]


async def stored_entry(link: Link, task_id: str, path: str, entry: FileEntry) -> FileEntry:
    """Has a listed file uploaded."""
    check_stored({path: entry.size}, link.settings, "what would be uploaded")
    uploads = await _ask(link, task_id, [entry.digest], "all")
    for problem in uploads.problems.values():
        raise PlanloopError(problem.code, f"the file that became {path} {problem.message}")
    if entry.digest not in uploads.digests:
        raise PlanloopError("folder_unreachable", f"{path} was never uploaded, and its machine does not answer")
    return entry.stored_as(uploads.digests[entry.digest])


async def _ask(link: Link, task_id: str, stamps: Collection[str], upload: Upload) -> Uploads:
    found, tries = Uploads(), _TRIES
    async with standing_in(link):
        while tries and (wanted := [s for s in stamps if s not in found.digests and s not in found.problems]):
            answer = await link.ask(FETCH_FOR_TASK, TaskStamps(task_id=task_id, stamps=wanted, upload=upload))
            found = Uploads(digests=found.digests | answer.digests, problems=found.problems | answer.problems)
            if answer.unanswered:
                tries -= 1
                await asyncio.sleep(_PAUSE_SECONDS)
            elif upload == "none":
                break
    return found
