"""Changes as a person reads them: cells for tables, paragraphs for documents, a list for moves, a patch for text."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

from planloop._sdk.link import Link
from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileChange, FileEntry, digests_in
from planloop_contracts.limits import KIB, MIB
from planloop_contracts.phrases import counted
from planloop_runtime.sandbox.parser import Parser
from planloop_workspace.diff import file_patch, move_patch
from planloop_workspace.diffs.files import describe_file, heading, shortened_patch
from planloop_workspace.diffs.kinds import kind_of
from planloop_workspace.diffs.moves import list_moves, split_moves
from planloop_workspace.diffs.wording import SEE_ALL

_COMPARED_BYTES = 64 * MIB
_SMALL_TEXT_BYTES = 32 * KIB
_PARSE_SECONDS = 30
_SHOWN_FILES = 100
_SHOWN_CHARACTERS = 200_000
_NAMED_FILES = 200
_KEPT_CHARACTERS = 16 * MIB
_kept: OrderedDict[tuple[FileChange, str | None, bool], str] = OrderedDict()
"""A page asks again at every refresh."""


async def describe_changes(link: Link, changes: Sequence[FileChange], full: bool = False) -> str:
    """Says what it leaves out. With `full` that is nothing, and text files and moves are a patch for `git apply`."""
    moves, others = split_moves(changes, simple=full)
    if full:
        parts = [move_patch(source, target) for source, target in moves]
    else:
        parts = [f"{line}\n" for line in list_moves(moves)]
        if len(others) > _SHOWN_FILES:
            others.sort(key=lambda change: change.before is None)
    shown = size = 0
    deadline = time.monotonic() + _PARSE_SECONDS
    async with Parser(link.settings, seconds=None if full else _PARSE_SECONDS) as parser:
        for change in others:
            if not full and (shown >= _SHOWN_FILES or size >= _SHOWN_CHARACTERS or time.monotonic() > deadline):
                break
            parts.append(await _described(link, parser, change, full))
            shown, size = shown + 1, size + len(parts[-1])
    return "".join([*parts, *_left_out(others[shown:])])


def _left_out(changes: Sequence[FileChange]) -> list[str]:
    if not changes:
        return []
    lines = [f"=== The content of {counted(len(changes), 'more file')} is not shown; {SEE_ALL}\n"]
    lines += map(heading, changes[:_NAMED_FILES])
    if rest := changes[_NAMED_FILES:]:
        new, deleted = sum(not change.before for change in rest), sum(not change.after for change in rest)
        lines.append(f"… and {len(rest) - new - deleted:,} more changed, {deleted:,} deleted and {new:,} new\n")
    return lines


async def _described(link: Link, parser: Parser, change: FileChange, full: bool) -> str:
    before, after = change.before, change.after
    if before and after and before.digest == after.digest:
        return file_patch(change)
    if any(entry and not _can_compare(entry) for entry in (before, after)):
        return heading(change, "Its content is not shown: it is too large, or was never uploaded.")
    key = (change, link.settings.legacy_encoding, full)
    if (text := _kept.pop(key, None)) is None:
        contents = {digest: data async for digest, data in link.blobs.download(digests_in([before, after]))}
        old, new = (contents[entry.digest] if entry else b"" for entry in (before, after))
        try:
            text = await _small_patch(change, old, new, full) or await parser.call(
                "it", describe_file, change, old, new, link.settings.legacy_encoding, full
            )
        except PlanloopError as error:
            text = heading(change, f"Its content is not shown: {error.message}.")
    _kept[key] = text
    while sum(map(len, _kept.values())) > _KEPT_CHARACTERS or len(_kept) > 10 * _SHOWN_FILES:
        _kept.popitem(last=False)
    return text


def _can_compare(entry: FileEntry) -> bool:
    return not entry.listed and entry.size <= _COMPARED_BYTES


async def _small_patch(change: FileChange, old: bytes, new: bytes, full: bool) -> str | None:
    """Most changes are to a short text in UTF-8, which needs no parser."""
    is_plain = not kind_of(change.path) and not any(mark in old + new for mark in (b"\0", b"\r", b"\xef\xbb\xbf"))
    if is_plain and max(len(old), len(new)) <= _SMALL_TEXT_BYTES:
        with suppress(UnicodeDecodeError):
            return shortened_patch(await asyncio.to_thread(file_patch, change, old.decode(), new.decode()), full)
    return None
