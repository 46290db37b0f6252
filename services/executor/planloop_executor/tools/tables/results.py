"""A query's result as the answer to a question."""

from dataclasses import replace

from planloop_executor.tools.tables.sql import QueryResult
from planloop_executor.tools.tables.trees import Tables, column_in
from planloop_workspace.tables.cells import cell_text, csv_text
from planloop_workspace.tables.model import LINK, Cell


def rounded(result: QueryResult, tables: Tables) -> QueryResult:
    """A figure that stands in a table keeps all its digits. The columns that tie nested lists together are left out."""

    def shown(cell: Cell, name: str) -> Cell:
        if not isinstance(cell, float) or not abs(cell) < 1e15 or name in stored:
            return cell
        return round(cell, 4) if abs(cell) >= 1 else float(f"{cell:.6g}")

    stored = {name for name in result.columns if any(column_in(t, name) for t in tables.values())}
    kept = [n for n, name in enumerate(result.columns) if not name.startswith(LINK)] or range(len(result.columns))
    rows = [[shown(row[n], result.columns[n]) for n in kept] for row in result.rows]
    return replace(result, columns=[result.columns[n] for n in kept], kinds=[result.kinds[n] for n in kept], rows=rows)


def in_words(result: QueryResult) -> str:
    if len(result.columns) == 1:
        return "\n".join(cell_text(row[0]) for row in result.rows)
    if len(result.rows) == 1:
        return ", ".join(
            f"{name}: {cell_text(cell)}" for name, cell in zip(result.columns, result.rows[0], strict=True)
        )
    return csv_text([result.columns, *result.rows])
