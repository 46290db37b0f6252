"""The setting `disabled`: names or globs of the tools and backends that nothing may use."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def refusal_of(name: str | None, disabled: Iterable[str]) -> str | None:
    if name and any(fnmatchcase(name, pattern) for pattern in disabled):
        return f"{name} is disabled (setting disabled)"
    return None
