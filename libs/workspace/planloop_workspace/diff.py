"""Changes as a unified diff."""

import json
import re
from collections.abc import Callable
from difflib import unified_diff

from planloop_contracts.files import FileChange, FileEntry
from planloop_contracts.limits import MIB

MAX_COMPARED_BYTES = 4 * MIB
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def text_diff(before: str, after: str, before_name: str, after_name: str) -> str:
    lines = unified_diff(_LINE.findall(before), _LINE.findall(after), before_name, after_name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def file_diff(change: FileChange, read: Callable[[str], bytes]) -> str:
    """`read` is asked only for files of at most MAX_COMPARED_BYTES."""
    before, after = change.before, change.after
    names = (f"a/{change.path}" if before else "/dev/null", f"b/{change.path}" if after else "/dev/null")
    header = f"diff --git a/{change.path} b/{change.path}\n"
    if before and after:
        header += f"old mode 100{before.mode:o}\nnew mode 100{after.mode:o}\n" if before.mode != after.mode else ""
    elif entry := before or after:
        header += f"{'new' if after else 'deleted'} file mode 100{entry.mode:o}\n"
    if before and after and before.digest == after.digest:
        return header
    old, new = _text(before, read), _text(after, read)
    if old is None or new is None:
        sizes = " -> ".join(f"{entry.size:,}" if entry else "0" for entry in (before, after))
        return f"{header}Binary files {names[0]} and {names[1]} differ ({sizes} bytes)\n"
    return header + text_diff(old, new, *names)


def _text(entry: FileEntry | None, read: Callable[[str], bytes]) -> str | None:
    if entry is None:
        return ""
    if entry.size > MAX_COMPARED_BYTES or b"\0" in (data := read(entry.digest)):
        return None
    return data.decode(errors="backslashreplace")


def file_patch(change: FileChange, old: str = "", new: str = "") -> str:
    before, after = change.before, change.after
    first, second = _quoted(f"a/{change.path}"), _quoted(f"b/{change.path}")
    header = f"diff --git {first} {second}\n"
    if before and after:
        header += f"old mode 100{before.mode:o}\nnew mode 100{after.mode:o}\n" if before.mode != after.mode else ""
    elif entry := before or after:
        header += f"{'new' if after else 'deleted'} file mode 100{entry.mode:o}\n"
    return header + text_diff(old, new, first if before else "/dev/null", second if after else "/dev/null")


def move_patch(source: str, target: str) -> str:
    header = f"diff --git {_quoted(f'a/{source}')} {_quoted(f'b/{target}')}\nsimilarity index 100%\n"
    return f"{header}rename from {_quoted(source)}\nrename to {_quoted(target)}\n"


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False) if re.search(r'[\n\r\t"\\]', path) else path
