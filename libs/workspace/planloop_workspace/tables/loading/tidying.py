"""What a person means by a column when asking about it: `NORTH` is `North`, and `12 kg` is a number."""

import duckdb

from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.quoting import identifier, literal
from planloop_workspace.tables.values.inference import SORTS_AS_TEXT, STAY_APART

_MEASURE = literal(r"^(-?[0-9]{1,12}(?:\.[0-9]{1,2})?) ([A-Za-z]{1,8}?)s?$")


def tidy(database: duckdb.DuckDBPyConnection, name: str, remarks: list[Remark]) -> list[Remark]:
    """Changes the table, and returns the remarks that hold after that."""
    table = identifier(name)
    for column, duck_type, *_ in database.execute(f"DESCRIBE {table}").fetchall():
        cell = identifier(column)
        unit = f"regexp_extract({cell}, {_MEASURE}, 2)"
        units = f"SELECT DISTINCT {unit} FROM (SELECT DISTINCT {cell} FROM {table} WHERE {cell} IS NOT NULL) LIMIT 2"
        if duck_type == "VARCHAR" and [bool(u) for (u,) in database.execute(units).fetchall()] == [True]:
            number = f"regexp_extract({cell}, {_MEASURE}, 1)::DECIMAL(38, 2)"
            database.execute(f"ALTER TABLE {table} ALTER {cell} TYPE DECIMAL(38, 2) USING {number}")
            remarks = [each for each in remarks if each.column != column or not each.text.endswith(SORTS_AS_TEXT)]
    kept = []
    for remark in remarks:
        if remark.column and remark.text.endswith(STAY_APART):
            _unify(database, table, identifier(remark.column))
            text = remark.text.replace(STAY_APART, "are taken as one value.")
            remark = remark.model_copy(update={"text": text, "is_note": True})
        kept.append(remark)
    return kept


def _unify(database: duckdb.DuckDBPyConnection, table: str, cell: str) -> None:
    """Each value gets its most frequent spelling."""
    database.execute(
        f"UPDATE {table} SET {cell} = spellings.usual FROM (SELECT rtrim(lower(v), '.') AS folded, "
        f"first(v ORDER BY times DESC, v) AS usual FROM (SELECT {cell} AS v, count(*) AS times FROM {table} "
        f"GROUP BY 1) GROUP BY 1) AS spellings WHERE rtrim(lower({table}.{cell}), '.') = spellings.folded"
    )
