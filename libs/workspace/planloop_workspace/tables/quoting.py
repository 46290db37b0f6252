"""Names and constants in SQL that the reader writes."""

import re
from collections.abc import Collection
from itertools import count

_RESERVED = re.compile(
    "all|and|any|as|asc|at|both|by|case|check|column|default|desc|do|end|for|from|group|in|into|left|limit|not|null"
    "|offset|on|only|or|order|position|references|right|select|show|table|to|union|using|when|where|window|with",
    re.IGNORECASE,
)


def spelled(name: str) -> str:
    """In quotes only where it needs them."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) and not _RESERVED.fullmatch(name) else identifier(name)


def table_name(wanted: str, taken: Collection[str]) -> str:
    """One that needs no quotes."""
    name = re.sub(r"\W+", "_", wanted.lower()).strip("_") or "data"
    name = name if spelled(name) == name and name != "t" else f"t_{name}"
    return next(free for free in (f"{name}_{n}" if n > 1 else name for n in count(1)) if free not in taken)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
