"""Finds the files whose content a step's code replaced without reading it."""

from collections.abc import Collection

from planloop_contracts.files import FileEntry, covered
from planloop_runtime.worker.context import StepContext

_MOST_NAMED = 200


async def note_reads(step: StepContext, read: set[str] | None, replace: Collection[str] = ()) -> None:
    """Records them for the ledger, which knows what earlier steps read. `replace` holds paths or globs to pass over."""
    if read is None:
        return
    before, changes = step.files.initial, step.files.changes()
    moved = {before[path].digest for path, entry in changes.items() if entry is None}
    passed_over = read.union(covered(list(replace), changes), replace)
    step.read = sorted(read)[:_MOST_NAMED]
    for path, after in changes.items():
        if after and path in before and path not in passed_over and after.digest not in moved:
            step.replaced += [] if await _starts_with(step, after, before[path]) else [path]


async def _starts_with(step: StepContext, after: FileEntry, before: FileEntry) -> bool:
    if after.digest == before.digest or after.size < before.size:
        return after.digest == before.digest
    return (await step.files.read_entry(after)).startswith(await step.files.read_entry(before))
