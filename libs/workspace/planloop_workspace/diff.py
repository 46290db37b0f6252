"""Changes to text as a unified diff, in the form that `git apply` takes."""

import json
import re
from difflib import unified_diff

from planloop_contracts.files import FileChange

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def text_diff(before: str, after: str, before_name: str, after_name: str) -> str:
    lines = unified_diff(_LINE.findall(before), _LINE.findall(after), before_name, after_name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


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
