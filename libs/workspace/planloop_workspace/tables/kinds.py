"""The kind of value that each of DuckDB's types holds."""

import re

from planloop_workspace.tables.model import ResultKind

_KINDS: dict[ResultKind, str] = {
    "number": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)",
    "text": "VARCHAR",
    "date": "DATE",
    "timestamp": r"TIMESTAMP[\w ]*",
    "time": "TIME",
    "duration": "INTERVAL",
    "boolean": "BOOLEAN",
}


def kind_of(duck_type: str) -> ResultKind:
    return next((kind for kind, types in _KINDS.items() if re.fullmatch(types, duck_type)), "other")
