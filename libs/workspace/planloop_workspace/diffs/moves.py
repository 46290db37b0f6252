"""Lists the moves among changes."""

from collections import defaultdict
from collections.abc import Sequence
from posixpath import basename, dirname

from planloop_contracts.files import FileChange
from planloop_contracts.phrases import counted
from planloop_workspace.diffs.wording import SEE_ALL, inline
from planloop_workspace.write_back.moves import find_moves

Move = tuple[str, str]
_LISTED = 50
_FOLDERS = 30
_EXAMPLES = 3


def split_moves(changes: Sequence[FileChange], simple: bool = False) -> tuple[list[Move], list[FileChange]]:
    """The moves, and the changes that those do not tell. `simple` takes only moves from a path to a free one."""
    sources, by_path = find_moves(changes), {change.path: change for change in changes}
    moves = {
        source: target
        for target, source in sources.items()
        # A source that has other content now was copied and then edited.
        if (not by_path[source].after and not (simple and by_path[target].before)) or (source in sources and not simple)
    }
    targets = set(moves.values())
    others = [c for c in changes if (c.before and c.path not in moves) or (c.after and c.path not in targets)]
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
