"""Checks the files that a step wrote: each must open as its type, and what it lost is named."""

from contextlib import suppress

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry
from planloop_contracts.limits import MIB
from planloop_runtime.sandbox.parser import Parser
from planloop_runtime.worker.context import StepContext
from planloop_workspace.diffs.kinds import Kind, kind_of, suffix_of, with_article
from planloop_workspace.diffs.losses import CAN_LOSE, find_losses
from planloop_workspace.diffs.opening import SQLITE, why_unopenable

_SECONDS = 60
_INSPECTED_BYTES = 128 * MIB
_UNCHECKED = "perhaps some of its content, which could not be checked"


async def inspect_changes(step: StepContext) -> dict[str, list[str]]:
    """Returns what each changed file lost, and warns of it. Raises `broken_file` for one that does not open."""
    typed = {path: (entry, kind) for path, entry in step.files.changes().items() if entry and (kind := kind_of(path))}
    if not typed:
        return {}
    digests = {entry.digest for entry, _ in typed.values()}
    carried = {(entry.digest, kind_of(path)) for path, entry in step.files.initial.items() if entry.digest in digests}
    losses = {}
    async with Parser(step.settings, seconds=_SECONDS) as parser:
        for path, (after, kind) in typed.items():
            before = step.files.initial.get(path)
            must_open = (after.digest, kind) not in carried and (before is not None or kind != "table")
            can_lose = before is not None and before.digest != after.digest and kind in CAN_LOSE
            if not (must_open or can_lose):
                continue
            try:
                if not _can_inspect(after) or after.listed:
                    raise PlanloopError("limit_exceeded", "it is too large, or was never uploaded")
                if must_open:
                    await _check_opens(step, parser, path, kind, before, after)
                lost = await _losses(step, parser, path, before, after) if before and can_lose else []
            except PlanloopError as error:
                if error.code == "broken_file":
                    raise
                step.warn(f"{path} was not checked: {error.message}.")
                if can_lose:
                    losses[path] = [_UNCHECKED]
                continue
            if lost:
                losses[path] = lost
                step.warn(f"{path} loses {'; '.join(lost)}.")
    return losses


def _can_inspect(entry: FileEntry) -> bool:
    """Reading a listed file uploads it, which a private one must not be for this."""
    return entry.size <= _INSPECTED_BYTES and not (entry.listed and entry.private)


async def _check_opens(
    step: StepContext, parser: Parser, path: str, kind: Kind, before: FileEntry | None, after: FileEntry
) -> None:
    async def fault_of(data: bytes) -> str | None:
        try:
            return await parser.call("it", why_unopenable, path, data, step.settings.legacy_encoding)
        except PlanloopError as error:
            if error.code != "bad_document":
                raise
            return error.message

    data = await step.files.read_entry(after)
    # Other databases use this ending too.
    if not before and suffix_of(path) == ".db" and not data.startswith(SQLITE):
        return
    if not (fault := await fault_of(data)):
        return
    with suppress(PlanloopError):
        if before and _can_inspect(before) and await fault_of(await step.files.read_entry(before)):
            return
    state = "no longer opens" if before else "does not open"
    message = f"{path} {state} as {with_article(kind)} ({fault}), so none of this step's changes was kept"
    raise PlanloopError("broken_file", message)


async def _losses(step: StepContext, parser: Parser, path: str, before: FileEntry, after: FileEntry) -> list[str]:
    if not _can_inspect(before):
        raise PlanloopError("limit_exceeded", "it was too large, or is private")
    old, new = await step.files.read_entry(before), await step.files.read_entry(after)
    try:
        return await parser.call("it", find_losses, path, old, new)
    except PlanloopError as error:
        if error.code != "bad_document":
            raise
        # It was damaged already, or has a password.
        return []
