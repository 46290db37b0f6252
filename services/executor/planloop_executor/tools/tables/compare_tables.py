"""The tool `compare_tables`."""

from collections import Counter

from planloop_contracts.task import Evidence
from planloop_contracts.tools import Guide
from planloop_executor.support.given_tables import table_source
from planloop_executor.tools.tables.sql import conventions_of
from planloop_runtime.sandbox.parser import parse
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.cells import csv_text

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
        advanced=("key",),
    ),
)
async def compare_tables(step: StepContext, first: str, second: str, key: str | None = None) -> str:
    """Compares or reconciles two tables, each a file or an earlier step's table, by key, reference, name or amount.

    The step's table has both side by side, with a status: changed, only in first, only in second, doubtful or matched.
    `key` names the columns that identify a row, as "id", "day, shop" or "invoice=reference". Code finds it otherwise.
    """
    from planloop_workspace.comparing.compare import DOUBTFUL, MATCHED, ONLY_FIRST, ONLY_SECOND, STATUSES, compare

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
    glosses = {
        ONLY_FIRST: "removed" if found.are_versions else f"no match in {other}",
        ONLY_SECOND: "added" if found.are_versions else f"no match in {one}",
    }
    labels = {status: f"{status} ({glosses[status]})" if status in glosses else status for status in STATUSES}
    lines = [
        f"First: {one}, {found.sizes[0]:,} rows. Second: {other}, {found.sizes[1]:,} rows.",
        ", ".join(f"{counts[status]:,} {label}" for status, label in labels.items()) + ".",
        f"Paired by {'; '.join(found.matched_by) or 'nothing'}. Compared: {', '.join(found.compared) or 'no more'}.",
    ]
    if found.are_versions:
        unshared = zip((one, other), found.unshared, strict=True)
        lines += [f"Columns only in {name}: {', '.join(columns)}." for name, columns in unshared if columns]
    listed = (status for status in STATUSES if status != MATCHED or not found.are_versions or len(table.columns) < 4)
    shown = [row for status in listed for row in [row for row in table.rows if row[0] == status][:_SHOWN_ROWS]]
    if shown:
        lines += ["", f"{len(shown):,} of {len(table.rows):,} rows:", csv_text([table.columns, *shown])]
    return "\n".join(lines)
