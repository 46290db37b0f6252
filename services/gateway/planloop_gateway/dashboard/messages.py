"""Rewords planloop's own messages for a person who is in a browser.

A message states its cause first, and its advice after that. Advice that names a command gives way to the page that does
the same. A command that no page stands in for stays, without its flags.
"""

import re

from planloop_contracts.base import Problem
from planloop_contracts.phrases import size_text

_ON_ITS_PAGE = "The task's page has more."
_WRITING = "The task's page shows its changes, and writes or undoes them."
_PAGES = {
    "approve": "You can answer on the Approvals page.",
    "settle": "You can say what became of it on the Approvals page.",
    "show": _ON_ITS_PAGE,
    "wait": _ON_ITS_PAGE,
    "diff": _WRITING,
    "pull": _WRITING,
    "undo": _WRITING,
    "rerun": "On the task's page, “Rerun what failed” tries just those again.",
    "delete": "It can be deleted on the Tasks page.",
    "logs": "The Logs page has more.",
    "status": "The Fleet page has more.",
    "audit": "The Audits page lists them.",
    "memory": "The Memory page lists them.",
    "prompts": "The Versions page lists them.",
    "tools": "The Versions page lists them.",
    "tokens": "Another admin can do that on the Tokens page.",
    "triggers": "The Schedules page has more.",
}
_IN_A_TERMINAL = ("cluster", "doctor", "down", "models", "plans", "run", "secrets", "serve", "setup", "skills", "up")
# Only planloop's own, since a message may quote another program.
_FLAGS = (
    *("as", "conversation", "detach", "failed", "file-input", "force", "full", "host", "include", "input"),
    *("listen", "notify", "plan", "protected", "step", "workspace", "yes"),
)
_COMMAND = re.compile(rf"\bplanloop ({'|'.join([*_PAGES, *_IN_A_TERMINAL])})\b( (?:set|save|repair)\b)?")
_FLAG = re.compile(rf"(?<![\w'\"/.-])--(?:{'|'.join(_FLAGS)})(?![\w=.-]?[\w'\"])")
_CLAUSE_END = re.compile(r"(?<=[.;]) ")
_ASIDE = re.compile(r" \([^()]*\)")
_RAW = re.compile(r"(?<=failed) \([a-z_]+\)|(?P<size>\d{1,3}(?:,\d{3})+) bytes")
_OF_USERS_CODE = ("python_error", "shell_error")


def for_browser(message: Problem | str) -> str:
    """What a user's own code said stays as it is."""
    if isinstance(message, str):
        return "\n".join(map(_reworded, _RAW.sub(_in_words, message).split("\n")))
    return message.message if message.code in _OF_USERS_CODE else for_browser(message.message)


def _in_words(raw: re.Match[str]) -> str:
    """An error's code goes, and a size gets a unit."""
    return size_text(int(raw["size"].replace(",", ""))) if raw["size"] else ""


def _reworded(line: str) -> str:
    if not _needs_rewording(line):
        return line
    advice: dict[str, None] = {}

    def cause_in(text: str, is_first: bool = False) -> str:
        if not _needs_rewording(text):
            return text
        if command := _COMMAND.search(text):
            advice[_PAGES.get(command[1]) or f"This takes `{command[0]}`, in a terminal."] = None
        cause = text[: min(found.start() for found in (command, _FLAG.search(text)) if found)]
        return f"{cause.rpartition(': ')[0]}." if is_first and ": " in cause else ""

    clauses = _CLAUSE_END.split(_ASIDE.sub(lambda aside: cause_in(aside[0]), line))
    kept = " ".join(filter(None, (cause_in(clause, number == 0) for number, clause in enumerate(clauses))))
    return " ".join([f"{kept.rstrip('.;')}.", *advice] if kept else advice) or line


def _needs_rewording(text: str) -> bool:
    return bool(_FLAG.search(text)) or any(command[1] in _PAGES for command in _COMMAND.finditer(text))
