"""Loads files into one typed DuckDB table."""

from collections.abc import Mapping
from pathlib import Path

import duckdb

from planloop_workspace.tables.model import Conventions, Remark
from planloop_workspace.tables.quoting import identifier, literal


def load_table(
    database: duckdb.DuckDBPyConnection, name: str, files: Mapping[str, Path], conventions: Conventions, scratch: Path
) -> list[Remark]:
    paths = ", ".join(literal(str(path)) for path in files.values())
    database.execute(f"CREATE TABLE {identifier(name)} AS FROM read_csv([{paths}])")
    return []
