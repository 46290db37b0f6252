"""Checks the files that a step wrote: each must open as its type, and what it lost is named."""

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
_PAST_LIMITS = ("timeout", "out_of_memory", "limit_exceeded")
_UNCHECKED = "perhaps some of its content: it is too large to check"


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
                if any(entry and not _can_inspect(entry) for entry in (before, after)):
                    raise PlanloopError("limit_exceeded", f"{path} is too large to check")
                if must_open:
                    await _check_opens(step, parser, path, kind, before, after)
                lost = await _losses(step, parser, path, before, after) if before and can_lose else []
            except PlanloopError as error:
                if error.code not in _PAST_LIMITS:
                    raise
                lost = [_UNCHECKED] if can_lose else []
            if lost:
                losses[path] = lost
                step.warn(f"{path} loses {'; '.join(lost)}.")
    return losses


def _can_inspect(entry: FileEntry) -> bool:
    return not entry.listed and entry.size <= _INSPECTED_BYTES


async def _check_opens(
    step: StepContext, parser: Parser, path: str, kind: Kind, before: FileEntry | None, after: FileEntry
) -> None:
    async def fault_of(data: bytes) -> str | None:
        try:
            return await parser.call("it", why_unopenable, path, data, step.settings.legacy_encoding)
        except PlanloopError as error:
            if error.code in _PAST_LIMITS:
                raise
            return error.message

    data = await step.files.read_entry(after)
    # Other databases use this ending too.
    if not before and suffix_of(path) == ".db" and not data.startswith(SQLITE):
        return
    if (fault := await fault_of(data)) and not (before and await fault_of(await step.files.read_entry(before))):
        state = "no longer opens" if before else "does not open"
        message = f"{path} {state} as {with_article(kind)} ({fault}), so none of this step's changes was kept"
        raise PlanloopError("broken_file", message)


async def _losses(step: StepContext, parser: Parser, path: str, before: FileEntry, after: FileEntry) -> list[str]:
    old, new = await step.files.read_entry(before), await step.files.read_entry(after)
    try:
        return await parser.call(path, find_losses, path, old, new)
    except PlanloopError as error:
        if error.code in _PAST_LIMITS:
            raise
        # It was damaged already, or has a password.
        return []
