"""The tool `compare_tables`."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.support.given_tables import table_source
from planloop_executor.tools.tables.sql import conventions_of
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool

if TYPE_CHECKING:
    from planloop_workspace.comparing.compare import Comparison

_SIDE = re.compile("_(first|second|both)$")
_SHOWN_ROWS = 10
"""Of each status."""


@tool(
    effects="none",
    uses_files=True,
    guide=Guide(
        title="Compare the rows of {first} and {second}",
        summary="Matches two tables row by row: added, removed, changed, unpaid; gives a table.",
        listing="standing",
        needs=("tables",),
        reads=("first", "second"),
        tables=("first", "second"),
        verbatim=True,
        advanced=("key",),
    ),
)
async def compare_tables(step: StepContext, first: str, second: str, key: str | None = None) -> str:
    """Compares or reconciles two tables, each a file or an earlier step's table, by key, reference, name or amount.

    The step's table has both side by side, with a status: changed, only in first, only in second, doubtful or matched.
    `key` names the columns that identify a row, as "id", "day, shop" or "invoice=reference". Code finds it otherwise.
    """
    from planloop_workspace.comparing.compare import DOUBTFUL, compare

    sources = await table_source(step, first, "the first table"), await table_source(step, second, "the second table")
    one, other = (name for name, _ in sources)
    found = await parse(step.settings, f"{one} or {other}", compare, *sources, key, conventions_of(step))
    step.table = table = found.table
    counts = Counter(row[0] for row in table.rows)
    for warning in found.warnings:
        step.warn(warning)
    if counts[DOUBTFUL]:
        step.warn(f"Check the matches that are marked doubtful: {counts[DOUBTFUL]:,} of {len(table.rows):,} rows.")
    files = [name for name, content in sources if isinstance(content, bytes)]
    for name in files:
        step.cite(name)
    conditions = [f"paired by {how}" for how in found.matched_by]
    rows = sum(found.sizes)
    step.evidence.append(
        Evidence(files=files, rows_used=rows, rows_total=rows, conditions=conditions, notes=found.notes)
    )
    return _in_words(found, one, other)


def _in_words(found: "Comparison", one: str, other: str) -> str:
    """The counts, and then some rows of each status. A small model misreads the table's empty cells."""
    from planloop_workspace.comparing.compare import CHANGED, DOUBTFUL, MATCHED, ONLY_FIRST, ONLY_SECOND

    table = found.table
    headings = {
        CHANGED: f"Changed from {one} to {other}",
        ONLY_FIRST: f"Only in {one}",
        ONLY_SECOND: f"Only in {other}",
        DOUBTFUL: "Doubtful matches",
        MATCHED: "The same in both" if found.are_versions else "Matched",
    }
    lines = [
        f"First: {one}, {found.sizes[0]:,} rows. Second: {other}, {found.sizes[1]:,} rows.",
        f"Paired by {'; '.join(found.matched_by) or 'nothing'}. Compared: {', '.join(found.compared) or 'no more'}.",
    ]
    if found.are_versions:
        unshared = zip((one, other), found.unshared, strict=True)
        lines += [f"Columns only in {name}: {', '.join(columns)}." for name, columns in unshared if columns]
    lines.append("")
    for status, heading in headings.items():
        rows = [row for row in table.shown if row[0] == status]
        is_listed = status != MATCHED or not found.are_versions or len(table.columns) < 4
        lines += [f"{heading}: {len(rows):,}"] * bool(rows or status != DOUBTFUL)
        lines += [_line(table.columns, row) for row in rows[: _SHOWN_ROWS * is_listed]]
        if is_listed and len(rows) > _SHOWN_ROWS:
            lines.append(f"- and {len(rows) - _SHOWN_ROWS:,} more, which a saved table would list")
    return "\n".join(lines)


def _line(columns: list[str], row: list[str]) -> str:
    """A value stands once, though both tables or the note have it."""
    named = ((_SIDE.sub("", name), cell) for name, cell in zip(columns[2:], row[2:], strict=True))
    cells = dict.fromkeys(f"{name} {cell}" for name, cell in named if cell and f"{name}: " not in row[1])
    return " ".join(f"- {', '.join(cells)} {row[1] and f'({row[1]})'}".split())
