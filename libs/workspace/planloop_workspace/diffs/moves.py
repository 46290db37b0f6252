"""Finds the moves among changes, and lists them."""

from collections import defaultdict, deque
from collections.abc import Sequence
from posixpath import basename, dirname

from planloop_contracts.files import FileChange
from planloop_workspace.diffs.wording import SEE_ALL, counted, inline

Move = tuple[str, str]
_LISTED = 50
_FOLDERS = 30
_EXAMPLES = 3


def find_moves(changes: Sequence[FileChange]) -> tuple[list[Move], list[FileChange]]:
    """The moves, and the other changes. A move onto a file that existed is in both, since that file is overwritten."""
    moves: dict[str, str] = {}
    targets: set[str] = set()
    # Of files with one content, those that keep their names go together.
    for name_of in (basename, lambda _: ""):
        sources: dict[tuple[str, str], deque[str]] = defaultdict(deque)
        for change in changes:
            if change.before and not change.after and change.path not in moves:
                sources[change.before.digest, name_of(change.path)].append(change.path)
        for change in changes:
            if (after := change.after) and change.path not in targets:
                is_new_content = not change.before or change.before.digest != after.digest
                if is_new_content and (queue := sources.get((after.digest, name_of(change.path)))):
                    moves[queue.popleft()] = change.path
                    targets.add(change.path)
    others = [each for each in changes if each.path not in moves and (each.before or each.path not in targets)]
    return sorted(moves.items()), others


def list_moves(moves: Sequence[Move]) -> list[str]:
    """Many moves are grouped by the folders that they go between."""
    if not moves:
        return []
    heading = f"=== {counted(len(moves), 'file')} moved or renamed"
    if len(moves) <= _LISTED:
        return [heading, *map(_line, moves)]
    groups: dict[Move, list[Move]] = defaultdict(list)
    for source, target in moves:
        groups[dirname(source), dirname(target)].append((source, target))

    def word(folders: Move) -> str:
        members = groups[folders]
        lines = [
            f"@@ {counted(len(members), 'file')} from {inline(folders[0]) or '.'}/ to {inline(folders[1]) or '.'}/"
        ]
        lines += map(_line, members[:_EXAMPLES])
        if len(members) > _EXAMPLES:
            renamed = sum(basename(source) != basename(target) for source, target in members[_EXAMPLES:])
            names = f"{renamed:,} with new names" if renamed else "with the same names"
            lines.append(f"  … and {len(members) - _EXAMPLES:,} more, {names}")
        return "\n".join(lines)

    largest = sorted(groups, key=lambda folders: -len(groups[folders]))
    lines = list(map(word, largest[:_FOLDERS]))
    if left_out := sum(len(groups[folders]) for folders in largest[_FOLDERS:]):
        lines.append(f"  … and {counted(left_out, 'more file')}, between other folders")
    return [f"{heading}; {SEE_ALL}", *lines]


def _line(move: Move) -> str:
    return f"~ {inline(move[0])} → {inline(move[1])}"
