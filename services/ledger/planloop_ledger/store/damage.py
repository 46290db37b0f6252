"""Stored rows that cannot be read. Each is left as it is, passed over, and named in the log and by `doctor`."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from pydantic import ValidationError

from planloop_contracts.base import PlanloopError, describe_invalid

log = logging.getLogger(__name__)
Row = TypeVar("Row")
Value = TypeVar("Value")
found: dict[str, str] = {}
"""What this process has come across, such as `the saved plan weekly`, and what to tell the user of each."""


def report(name: str, cause: Exception | str, remedy: str = "") -> PlanloopError:
    if isinstance(cause, Exception):
        cause = describe_invalid(cause) if isinstance(cause, ValidationError) else f"{type(cause).__name__}: {cause}"
    error = PlanloopError("damaged", f"{name} is damaged, and set aside ({cause[:300]}){remedy and f'. {remedy}'}")
    if found.get(name) != error.message:
        found[name] = error.message
        log.error("%s", error.message)
    return error


def forget(name: str) -> None:
    """It was replaced or deleted."""
    found.pop(name, None)


def readable(
    rows: Iterable[Row], read: Callable[[Row], Value], name: Callable[[Row], str], remedy: str = ""
) -> list[Value]:
    """What `read` makes of each row that it can read."""
    values = []
    for row in rows:
        try:
            values.append(read(row))
        except ValueError as error:
            report(name(row), error, remedy)
    return values
