"""Other readings of columns, for a query that fails on their types: 20240301 as a date, or 007 as a number."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.quoting import applied, identifier

_MAX_TRIES = 16


@dataclass(frozen=True)
class Recast:
    table: str
    column: str
    sql: str
    note: str


def recastings(remarks: Iterable[tuple[str, Remark]]) -> Iterator[tuple[Recast, ...]]:
    """The sets to try in turn, from none at all upwards. Each remark comes after its table."""
    recasts = [
        Recast(table, remark.column, applied(remark.recast, identifier(remark.column)), remark.text)
        for table, remark in remarks
        if remark.column and remark.recast
    ]
    every = (some for size in range(min(len(recasts), 4) + 1) for some in itertools.combinations(recasts, size))
    apart = (some for some in every if len({(each.table, each.column) for each in some}) == len(some))
    return itertools.islice(apart, _MAX_TRIES)


def views_for(recasts: Iterable[Recast], catalog: str) -> list[str]:
    """Statements that hide each table behind a view with the other readings."""
    replaced: dict[str, list[str]] = {}
    for recast in recasts:
        replaced.setdefault(identifier(recast.table), []).append(f"{recast.sql} AS {identifier(recast.column)}")
    return [
        f"CREATE TEMP VIEW {table} AS SELECT * REPLACE ({', '.join(columns)}) FROM {catalog}.main.{table}"
        for table, columns in replaced.items()
    ]
