"""Reads tables in the test's own process."""

import tempfile
from pathlib import Path

from planloop_contracts.limits import Limits
from planloop_contracts.references import bind, look_up
from planloop_workspace.tables import database
from planloop_workspace.tables.engine import Engine
from planloop_workspace.tables.model import Conventions


def engine_for(tables, scratch, conventions=None, **options):
    connection = database.connect(scratch)
    return Engine(connection, database.load(connection, tables, conventions or Conventions(), scratch, **options))


def load(files, *parts, **conventions):
    """An engine with `t` loaded from a CSV's content, or from names and their contents. `parts` are other tables."""
    files = files if isinstance(files, dict) else {"t.csv": files}
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"input{number}") for number, name in enumerate(files)}
        for name, data in files.items():
            paths[name].write_bytes(data.encode() if isinstance(data, str) else data)
        return engine_for({"t": paths}, Path(folder), Conventions(**conventions), is_wanted=parts.__contains__)


def ask(engine, sql="SELECT * FROM t", **values):
    """Columns, rows, and the warnings and notes."""
    result = engine.query(bind(sql, lambda reference: look_up(reference, values)), Limits())
    return result.columns, result.rows, result.warnings + result.notes
