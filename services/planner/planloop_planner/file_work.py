"""When the tools that edit, move, delete, grep and run commands are offered, and how documents are read."""

import re
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_planner.draft import result_of, with_args
from planloop_planner.wording import Wording
from planloop_workspace.documents.formats import MARKUP, is_packed, is_word, kind_by_name, takes_text

_FILES = r"(?:(?:the|all|every|each|any|my|those|these|old|of) )*(?:\S+ ){0,2}?(?:files?|folders?|director\w+)\b"
_A_PATH = r"(?:the )?[`'\"]?[\w*.-]*(?:/|\.[a-z]\w{0,4}\b)"
_CUES = {
    "move_file": rf"\b(?:move|rename) (?:{_FILES}|{_A_PATH})",
    "delete_file": rf"\b(?:delete|remove|erase) (?:{_FILES}|{_A_PATH})",
    "grep": r"\bgrep\b|\breg(?:ex|ular expression)|\b(?:files?|lines?)(?: that| which)? (?:contain|mention|match|use)"
    r"|\bwhere is \S+ (?:defined|used|called)",
    "shell": r"\b(?:run|execute)\b[^.\n]{0,30}(?:`|\b(?:tests?|test suite|command|script|build|linter)\b"
    r"|\w\.(?:sh|py)\b)|\b(?:shell|bash) (?:command|script)|\bthe shell\b",
}
_REPLACES = re.compile(r"\b(?:replace|change|rename|set|bump)\b.+\b(?:with|to|by)\b", re.I)
_PLANNED_BY_CODE = ("extract", "fix_code", "save_records", "setup")


def file_tools_applying(goal: str, wording: Wording, has_files: bool) -> dict[str, bool]:
    applies = {name: bool(re.search(cue, goal, re.I)) and (has_files or name == "shell") for name, cue in _CUES.items()}
    has_text = any(not is_packed(path) or is_word(path) for path in wording.named)
    is_editable = has_text and set(wording.targets) <= set(wording.named)
    applies["edit_file"] = is_editable and bool(_REPLACES.search(goal)) and not (applies["move_file"] or wording.asks)
    return applies | dict.fromkeys(_PLANNED_BY_CODE, False)


def with_markup_kept(steps: list[Step], existing: set[str]) -> list[Step]:
    """A document's text cannot stand in for it, so a copy, or a page that is edited, is read as it is stored."""
    for write in [step for step in steps if step.tool == "write_file"]:
        path = text_of(write.args.get("path", ""))
        suffix, kind = PurePosixPath(path).suffix.lower(), kind_by_name(path)
        alike = [s for s in steps if kind and s.tool == "read_file" and text_of(s.args.get("path")).endswith(suffix)]
        raw = [read for read in alike if kind in MARKUP or write.args.get("text") == result_of(read.id)]
        if is_packed(path) and not takes_text(path) and path in existing and not raw:
            raise PlanloopError("invalid_plan", f"step {write.id}: text would destroy {path}; save it as a .md file")
        steps = [with_args(step, raw=True) if step in raw else step for step in steps]
    return steps
