"""The DuckDB database that holds loaded tables: in memory, or in a file that later queries can open."""

from collections.abc import Callable, Mapping
from pathlib import Path

import duckdb

from planloop_workspace.tables.model import Contents, Conventions
from planloop_workspace.tables.quoting import literal

Tables = Mapping[str, Mapping[str, Path]]
"""Each table's files: where each lies, by the name that the user knows."""


def connect(scratch: Path, memory_mib: int = 1024) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # Past its share DuckDB spills to disk. The rest is for Python, and for what DuckDB does not count.
            "memory_limit": f"{memory_mib // 2}MiB",
            "temp_directory": str(scratch / "spill"),
            "threads": 2,
        }
    )
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def load(
    database: duckdb.DuckDBPyConnection,
    tables: Tables,
    conventions: Conventions,
    scratch: Path,
    *,
    for_questions: bool = False,
    is_wanted: Callable[[str], bool] = lambda _: False,
    file: Path | None = None,
) -> Contents:
    """`for_questions` adds a table for each further sheet or nested list, and tidies values.

    Otherwise the sheets that are wanted become tables too. With a `file`, the tables are saved there, and the database
    then has it open for reading only.
    """
    from planloop_workspace.tables.loading.load import Loader

    if file:
        database.execute(f"ATTACH {literal(str(file))} AS saved; USE saved")
        # Compressing text would take nearly as long as reading the file.
        database.execute("SET disabled_compression_methods = 'dict_fsst,dictionary,fsst,rle,zstd'")
    loader = Loader(database, conventions, scratch)
    for name, files in tables.items():
        if for_questions:
            loader.load_for_questions(name, files, tables)
        else:
            loader.load(name, files, is_wanted)
    if file:
        database.execute("USE memory; DETACH saved")
        open_saved(database, file)
    return loader.contents


def open_saved(database: duckdb.DuckDBPyConnection, file: Path) -> None:
    database.execute(f"ATTACH {literal(str(file))} AS saved (READ_ONLY); USE saved")
