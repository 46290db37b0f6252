"""Names and constants in SQL that the reader writes."""

import re
from collections.abc import Collection
from itertools import count

_RESERVED = re.compile(
    "all|and|any|as|asc|at|both|by|case|check|column|default|desc|do|end|for|from|group|in|into|left|limit|not|null"
    "|offset|on|only|or|order|position|references|right|select|show|table|to|union|using|when|where|window|with",
    re.IGNORECASE,
)
_AS_TABLE = r'(?:\b(?:from|join|(?:un)?pivot|describe|summarize|table)|\bfrom\b[^;]*?,)\s*"?{}(?!\w)'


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


def applied(sql: str, cell: str) -> str:
    """SQL that speaks of `v`, with a cell in its place outside its own string constants."""
    return re.sub(r"'[^']*'|\bv\b", lambda found: cell if found[0] == "v" else found[0], sql)


def is_named(name: str, sql: str) -> bool:
    return bool(re.search(rf"(?<![\w']){_pattern_of(name)}(?![\w'])", sql, re.IGNORECASE))


def is_named_as_table(name: str, sql: str) -> bool:
    return bool(re.search(_AS_TABLE.format(_pattern_of(name)), sql, re.IGNORECASE | re.DOTALL))


def _pattern_of(name: str) -> str:
    return re.escape(identifier(name)[1:-1])
