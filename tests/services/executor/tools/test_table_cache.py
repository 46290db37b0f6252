import os

import pytest

from planloop_contracts.base import PlanloopError
from planloop_executor.tools.tables import sql as sql_tool
from planloop_executor.tools.tables import table_cache
from planloop_executor.tools.tables.sql import sql
from planloop_executor.tools.tables.table_cache import DATABASE, CachedTables
from planloop_workspace.tables.model import Contents, Conventions
from tests.support.documents import workbook
from tests.support.steps import call, make_step

FILES = {"t.xlsx": workbook(Sales=[["city", "n"], ["Ulm", 5], ["Hof", 7], ["Total", 12]], Costs=[["n"], [3]])}


async def test_a_later_query_needs_only_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(sql_tool, "LEAST_BYTES", 0)
    first, later = make_step(tmp_path, FILES), make_step(tmp_path, FILES)
    with pytest.raises(PlanloopError, match="one SELECT"):
        await call(sql, first, path="t.xlsx", query="DELETE FROM t")
    (entry,) = (tmp_path / "cache" / "tables").iterdir()
    assert entry.stat().st_mode & 0o077 == 0
    assert await call(sql, first, path="t.xlsx", query="SELECT sum(t.n * c.n) FROM t, Costs c") == b"36"

    saved = (entry / DATABASE).read_bytes()
    (entry / DATABASE).write_bytes(saved[:100])
    assert await call(sql, first, path="t.xlsx", query="SELECT sum(n) FROM t") == b"12"

    for blob in (tmp_path / "blobs").iterdir():
        blob.unlink()
    assert await call(sql, later, path="t.xlsx", query="PIVOT t ON city USING sum(n)") == b"Hof,Ulm\n7,5"
    assert "as a total" in later.evidence[-1].notes[0]


def test_the_cache_is_by_content_and_conventions_and_drops_the_least_used(tmp_path, monkeypatch):
    monkeypatch.setattr(table_cache, "MAX_BYTES", 2500)
    settings = make_step(tmp_path).settings
    keys = [("a", Conventions()), ("b", Conventions()), ("a", Conventions(decimal_mark=","))]
    entries = [CachedTables(settings, {"t": {"t.csv": digest}}, conventions, False) for digest, conventions in keys]
    for age, entry in enumerate(entries):
        (tmp_path / DATABASE).write_bytes(bytes(1000))
        entry.keep(tmp_path / DATABASE, Contents(), "task")
        os.utime(entry.folder, (age, age))
        assert entries[0].contents()
    assert [entry.folder.exists() for entry in entries] == [True, False, True]
